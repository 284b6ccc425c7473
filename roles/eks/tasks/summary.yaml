---
- name: Show the cluster
  ansible.builtin.debug:
    msg: "{{ lookup('ansible.builtin.template', 'summary.j2') }}"
  tags: [always]

- name: Publish the cluster
  ansible.builtin.import_tasks: publish.yaml
  vars:
    __eks_outcome:
      endpoint: "{{ __eks_cluster.endpoint | default('') }}"
      changes: "{{ __eks_drift }}"
      desired_nodes: "{{ __eks_nodegroups.nodegroups | default([]) | items2dict(key_name='name', value_name='desired_size') }}"
