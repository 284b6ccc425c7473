---
DOCUMENTATION:
  module: windows_eks_node
  short_description: Bootstrap a Windows host as a node of EKS, or remove its services
  description:
    - The host's side of joining EKS, which role C(windows_host) runs between calls of C(eks_windows_host).
    - Checks the build of Windows and the kubelet's version against the cluster, and runs C(Start-EKSBootstrap.ps1) once.
    - Removes only services that it set up.
  author: The Windlass project
  options:
    state:
      description: Whether the kubelet and kube-proxy should be set up.
      type: str
      choices: [present, absent]
      default: present
    cluster_name:
      description: The cluster.
      type: str
      required: true
    cluster_version:
      description: Its minor version. Required with O(state=present).
      type: str
    private_ip:
      description: The instance's private address. A host that lacks it is some other machine, and is refused.
      type: str
      required: true
    bootstrap:
      description: The script's parameters, as C(eks_windows_host) returns them. Required with O(state=present).
      type: dict
EXAMPLES: |
  - name: Bootstrap the host
    windlass.eks.windows_eks_node:
      cluster_name: shop
      cluster_version: "{{ admitted.cluster_version }}"
      private_ip: "{{ admitted.private_ip }}"
      bootstrap: "{{ admitted.bootstrap }}"
RETURN:
  changes:
    description: What was changed or, in check mode, would be.
    returned: success
    type: list
  bootstrap_output:
    description: The lines that the script printed.
    returned: when the script fails
    type: list
