---
- name: Prepare the examination
  ansible.builtin.import_tasks: preflight.yaml
  vars:
    __eks_playbook: doctor

- name: Examine the cluster
  ansible.builtin.import_tasks: examine.yaml
