---
- name: Upgrade EKS clusters
  hosts: eks_clusters
  connection: local
  gather_facts: false
  tasks:
    - name: Upgrade the cluster
      ansible.builtin.import_role:
        name: eks
        tasks_from: upgrade
        rolespec_validate: false # eks_preflight does that
