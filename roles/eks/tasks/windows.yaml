---
- name: Enable Windows pods
  eks_windows_enable:
    options: "{{ __eks.windows }}"
  when: __eks.windows is defined
  register: __eks_windows
  tags: [windows, nodes]
