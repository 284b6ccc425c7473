---
galaxy_info:
  author: The Windlass project
  description: Makes an existing Windows host a node of Amazon EKS or OpenShift, and takes it out again
  license: Apache-2.0
  min_ansible_version: "2.14"
dependencies: []
