---
# AWX keeps only the statistics of the whole run, so the hosts share one key, and Ansible merges them.
- name: Publish the result
  ansible.builtin.set_stats:
    data:
      windlass: "{{ {inventory_hostname: __eks_identity | combine(__eks_outcome)} }}"
  vars:
    __eks_identity:
      name: "{{ __eks.name }}"
      account: "{{ __eks.account }}"
      region: "{{ __eks.region }}"
      check_mode: "{{ ansible_check_mode }}"
  tags: [always]
