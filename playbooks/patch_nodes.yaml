---
- name: Patch the nodes of EKS clusters
  hosts: eks_clusters
  connection: local
  gather_facts: false
  tasks:
    - name: Replace the groups whose image is outdated
      ansible.builtin.import_role:
        name: eks
        tasks_from: patch
        rolespec_validate: false # eks_preflight does that
