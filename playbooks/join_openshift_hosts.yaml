---
- name: Join Windows hosts to OpenShift, or take them out
  hosts: openshift_windows_hosts
  gather_facts: false
  tasks:
    - name: Bring the host to the wanted state
      ansible.builtin.import_role:
        name: windows_host
        tasks_from: openshift
