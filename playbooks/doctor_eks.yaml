---
- name: Find out why Windows does not work
  hosts: eks_clusters
  connection: local
  gather_facts: false
  tasks:
    - name: Run the doctor
      ansible.builtin.import_role:
        name: eks
        tasks_from: doctor
        rolespec_validate: false # eks_preflight does that
