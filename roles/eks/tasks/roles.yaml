---
- name: Make the IAM roles
  eks_iam_role:
    options: "{{ __eks_role }}"
  loop: "{{ __eks.roles }}"
  loop_control:
    loop_var: __eks_role
    label: "{{ __eks_role.purpose }}"
  register: __eks_roles
  tags: [iam]
