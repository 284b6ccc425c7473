---
- name: Build the node groups
  eks_nodegroup_set:
    options: "{{ __eks.nodegroups }}"
    subnets: "{{ __eks_subnets.node_subnet_ids | default(__eks.node_subnets) }}"
  register: __eks_nodegroups
  tags: [nodes]
