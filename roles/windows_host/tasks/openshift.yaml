---
- name: Join the cluster
  ansible.builtin.import_tasks: openshift_join.yaml
  when: windows_host_state == 'present'

- name: Leave the cluster
  ansible.builtin.import_tasks: openshift_leave.yaml
  when: windows_host_state == 'absent'

- name: Publish the result
  ansible.builtin.import_tasks: publish.yaml
