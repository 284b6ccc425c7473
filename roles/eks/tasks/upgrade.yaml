---
- name: Prepare the upgrade
  ansible.builtin.import_tasks: preflight.yaml
  vars:
    __eks_playbook: upgrade

- name: Carry out the upgrade
  ansible.builtin.import_tasks: hops.yaml
