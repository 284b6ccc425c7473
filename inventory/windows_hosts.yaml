---
# Windows servers of your own that are to become nodes: see docs/windows-hosts.md.
eks_windows_hosts:
  hosts: {}
openshift_windows_hosts:
  hosts: {}
