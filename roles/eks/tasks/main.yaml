---
- name: Build the cluster
  ansible.builtin.import_tasks: build.yaml
