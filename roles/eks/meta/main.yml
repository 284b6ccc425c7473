---
galaxy_info:
  author: The Windlass project
  description: Builds, checks, upgrades and destroys Amazon EKS clusters with Linux and Windows nodes
  license: Apache-2.0
  min_ansible_version: "2.14"
dependencies: []
