---
- name: Restart the host
  ansible.windows.win_reboot:
    msg: Restarting to join OpenShift under a new host name
