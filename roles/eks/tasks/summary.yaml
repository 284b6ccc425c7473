---
- name: Show the cluster
  ansible.builtin.debug:
    msg: "{{ lookup('ansible.builtin.template', 'summary.j2') }}"
  tags: [always]
