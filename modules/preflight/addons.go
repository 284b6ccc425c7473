package preflight

import (
	"slices"

	"github.com/windlass-eks/windlass/modules/iamrole"
)

// daemonAddons run on every node and are healthy with none, so they go first: a node needs vpc-cni to be Ready.
// Any other add-on would be DEGRADED until there are nodes.
var daemonAddons = []string{"vpc-cni", "kube-proxy", "eks-pod-identity-agent"}

// addonTasks returns the options of eks_addon_set before and after the nodes; either is nil if it has nothing to do.
func (t *target) addonTasks(hostCoreDNS bool, roles map[string]string) (before, after options) {
	var early, late []options
	add := func(name string, entry options) {
		if slices.Contains(daemonAddons, name) {
			early = append(early, entry)
		} else {
			late = append(late, entry)
		}
	}
	for n, spec := range t.parsed.addons {
		add(spec.Name, t.tagged(spec.withRole(t.Addons[n], roles), spec.Tags))
	}
	for _, name := range t.impliedAddons(hostCoreDNS) {
		if !slices.ContainsFunc(t.parsed.addons, func(entry addonEntry) bool { return entry.Name == name }) {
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

func (t *target) impliedAddons(hostCoreDNS bool) (names []string) {
	if !t.borrowed() {
		names = append(names, "vpc-cni", "kube-proxy")
	}
	if !t.borrowed() && hostCoreDNS {
		names = append(names, "coredns")
	}
	if t.usesMethod(iamrole.PodIdentity) {
		names = append(names, "eks-pod-identity-agent")
	}
	return names
}
