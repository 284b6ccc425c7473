package preflight

import (
	"slices"

	"github.com/windlass-eks/windlass/modules/addon"
)

// daemonAddons run on every node and are healthy with none, so they go first: a node needs vpc-cni to be Ready.
// Any other add-on would be DEGRADED until there are nodes.
var daemonAddons = []string{"vpc-cni", "kube-proxy", "eks-pod-identity-agent"}

// addonTasks returns the options of eks_addon_set before and after the nodes; either is nil if it has nothing to do.
func (t *target) addonTasks(hostCoreDNS bool) (before, after options) {
	var early, late []options
	add := func(name string, entry options) {
		if slices.Contains(daemonAddons, name) {
			early = append(early, entry)
		} else {
			late = append(late, entry)
		}
	}
	for n, spec := range t.parsed.addons {
		add(spec.Name, t.tagged(t.Addons[n], spec.Tags))
	}
	for _, name := range []string{"vpc-cni", "kube-proxy", "coredns"} {
		listed := slices.ContainsFunc(t.parsed.addons, func(spec addon.Spec) bool { return spec.Name == name })
		if !listed && !t.borrowed() && (name != "coredns" || hostCoreDNS) {
			add(name, t.tagged(options{"name": name}, nil))
		}
	}
	task := func(addons []options) options {
		if addons == nil {
			return nil
		}
		return t.task(options{"cluster_name": t.Name, "addons": addons})
	}
	return task(early), task(late)
}
