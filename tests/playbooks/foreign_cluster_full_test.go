//go:build full

package playbooks_test

func init() {
	for _, covered := range foreignClusters {
		foreignClusters = append(foreignClusters, foreignCluster{covered.mode, !covered.cniAddon})
	}
}
