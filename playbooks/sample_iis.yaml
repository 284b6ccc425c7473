---
- name: Run IIS on the Windows nodes
  hosts: eks_clusters
  connection: local
  gather_facts: false
  tasks:
    - name: Run the sample
      ansible.builtin.import_role:
        name: eks
        tasks_from: sample
        rolespec_validate: false # eks_preflight does that
