---
- name: Destroy EKS clusters
  hosts: eks_clusters
  connection: local
  gather_facts: false
  tasks:
    - name: Destroy the cluster
      ansible.builtin.import_role:
        name: eks
        tasks_from: destroy
        rolespec_validate: false # eks_preflight does that
