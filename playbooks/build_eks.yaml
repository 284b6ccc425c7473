---
- name: Build EKS clusters
  hosts: eks_clusters
  connection: local
  gather_facts: false
  tasks:
    - name: Build the cluster
      ansible.builtin.import_role:
        name: eks
        tasks_from: build
        rolespec_validate: false # eks_preflight does that
