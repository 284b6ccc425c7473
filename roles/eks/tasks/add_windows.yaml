---
- name: Prepare the addition
  ansible.builtin.import_tasks: preflight.yaml
  vars:
    __eks_playbook: add_windows

- name: Make the roles
  ansible.builtin.import_tasks: roles.yaml

- name: Prepare for Windows
  ansible.builtin.import_tasks: windows.yaml

- name: Add the nodes
  ansible.builtin.import_tasks: nodes.yaml

- name: Sum up
  ansible.builtin.import_tasks: summary.yaml

- name: Examine the cluster
  ansible.builtin.import_tasks: examine.yaml
  when: not ansible_check_mode
