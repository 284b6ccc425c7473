package nodegroup

import "github.com/windlass-eks/windlass/modules/internal/ansible"

// Kinds of value that a kubelet takes, whether or not its node is in a group.
var (
	Labels           = ansible.MapOf(ansible.String).Where(checkLabels)
	Taints           = ansible.ListOf(ansible.Dict[Taint]()).Where(checkTaints)
	KubeletArguments = kubeletArguments
)
