# Written by `make generate` from the declarations in modules/.
# yamllint disable rule:line-length
---
DOCUMENTATION:
  module: eks_preflight
  short_description: Check a cluster's inventory entry, and prepare the tasks of role eks
  description:
    - Validates all of a host's C(eks_) variables before the first write, and returns the options for each task of a playbook. It changes nothing.
    - It serves the role, so beyond the keys listed here its result follows the role's needs from release to release.
  author: The Windlass project
  attributes:
    check_mode:
      description: Reports what would change, and sends no write.
      support: full
    diff_mode:
      description: Shows each change.
      support: full
  options:
    fleet:
      description: For each host of the play, those of its variables that say which cluster it is. Two hosts for one cluster are refused.
      type: dict
    host:
      description: The host's name in the inventory.
      type: str
      required: true
    on_bastion:
      description: Whether the task runs away from the controller, and so cannot check the kubeconfig there.
      type: bool
      default: false
    options:
      description: Further options of this module, for passing a whole variable.
      type: dict
    playbook:
      description: What is about to be done.
      type: str
      required: true
      choices:
        - build
        - add_windows
        - doctor
        - sample
        - upgrade
        - patch
        - destroy
    variables:
      description: The host's C(eks_) variables, as C(ansible-doc -t role eks) lists them.
      type: dict
EXAMPLES: |
  - name: Check an entry without building it
    windlass.eks.eks_preflight:
      playbook: build
      host: shop
      variables:
        eks_region: us-west-2
        eks_nodegroups:
          - name: linux
RETURN:
  account:
    description: The caller's account.
    type: str
  changes:
    description: One line for each change made or, in check mode, planned.
    type: list
  name:
    description: The cluster's name.
    type: str
  region:
    description: The region.
    type: str
  where:
    description: Cluster, account and region, as a phrase.
    type: str
