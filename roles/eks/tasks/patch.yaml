---
- name: Prepare the patch
  ansible.builtin.import_tasks: preflight.yaml
  vars:
    __eks_playbook: patch

- name: Carry out the patch
  ansible.builtin.import_tasks: hops.yaml
