package bench_test

import (
	"fmt"

	. "github.com/windlass-eks/windlass/tests/harness"
)

// likeThePeers is the cluster of testdata/peer_build.yaml: no NAT gateway, and two managed groups of two nodes.
func likeThePeers() Args {
	size := Args{"min_size": 1, "desired_size": 2, "max_size": 4}
	return Args{
		"eks_version": "1.33",
		"eks_vpc":     Args{"cidr": "10.42.0.0/16", "zones": 3, "nat": "none"},
		"eks_nodegroups": []Args{
			linuxGroup("linux", 2).With(Args{"scaling_config": size}),
			windowsGroup("windows", 2).With(Args{"scaling_config": size}),
		},
	}
}

func linuxGroup(name string, nodes int) Args {
	return Args{"name": name, "instance_types": []string{"t3.medium"}, "scaling_config": Args{"min_size": nodes, "max_size": nodes}}
}

func windowsGroup(name string, nodes int) Args {
	return linuxGroup(name, nodes).With(Args{"ami_type": "WINDOWS_CORE_2022_x86_64", "instance_types": []string{"m5.large"}})
}

// withGroups is the mixed example with so many groups of one size, of which every third is Windows.
func withGroups(count, nodes int) Args {
	var groups []Args
	for i := range count {
		group := linuxGroup
		if i%3 == 2 {
			group = windowsGroup
		}
		groups = append(groups, group(fmt.Sprint("group-", i), nodes))
	}
	_, variables := ExampleVariables("mixed")
	return variables.With(Args{"eks_nodegroups": groups})
}

func (r rig) inventory(variables Args) string {
	return Inventory(r.b, map[string]Args{"shop": variables})
}
