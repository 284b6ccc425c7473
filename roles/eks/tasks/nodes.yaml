---
- name: Enable Windows pods
  eks_windows_enable:
    options: "{{ __eks.windows }}"
  when: __eks.windows is defined
  register: __eks_windows
  tags: [windows, nodes]

- name: Build the node groups
  eks_nodegroup_set:
    options: "{{ __eks.nodegroups }}"
    subnets: "{{ __eks_subnets.node_subnet_ids | default(__eks.node_subnets) }}"
  register: __eks_nodegroups
  tags: [nodes]
