//go:build full

package playbooks_test

func init() { convergeSeeds, convergeRounds = []uint64{1, 2}, 6 }
