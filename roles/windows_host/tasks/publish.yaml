---
- name: Publish the host's state
  ansible.builtin.set_stats:
    data:
      windlass_hosts: "{{ {inventory_hostname: {'state': windows_host_state, 'check_mode': ansible_check_mode}} }}"
