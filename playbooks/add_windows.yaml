---
- name: Add Windows nodes to existing EKS clusters
  hosts: eks_clusters
  connection: local
  gather_facts: false
  tasks:
    - name: Add Windows nodes
      ansible.builtin.import_role:
        name: eks
        tasks_from: add_windows
        rolespec_validate: false # eks_preflight does that
