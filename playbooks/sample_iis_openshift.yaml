---
- name: Run IIS on the Windows nodes of OpenShift
  hosts: openshift_windows_hosts
  gather_facts: false
  tasks:
    - name: Run the sample
      ansible.builtin.import_role:
        name: windows_host
        tasks_from: openshift_sample
