package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// A fleet holds, for each host of the play, the variables that say which cluster it is.
type fleet map[string]map[string]any

// refuseTwins stops two hosts from building, or undoing, the same cluster at once.
func (f fleet) refuseTwins(host string) error {
	if _, listed := f[host]; !listed {
		return nil
	}
	for _, other := range slices.Sorted(maps.Keys(f)) {
		if other != host && f.sameCluster(host, other) {
			pair := []string{host, other}
			slices.Sort(pair)
			return fmt.Errorf("hosts %s and %s are both cluster %s, in the same account and region: give each its own eks_name or eks_region",
				pair[0], pair[1], f.value(host, "eks_name", host))
		}
	}
	return nil
}

func (f fleet) sameCluster(a, b string) bool {
	same := func(variable, fallback string) bool {
		return strings.EqualFold(f.value(a, variable, fallback), f.value(b, variable, fallback))
	}
	if f.value(a, "eks_name", a) != f.value(b, "eks_name", b) || !same("eks_region", cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))) {
		return false
	}
	if f.value(a, "eks_account_id", "") != "" && f.value(b, "eks_account_id", "") != "" {
		return same("eks_account_id", "")
	}
	return same("eks_profile", os.Getenv("AWS_PROFILE")) && same("eks_assume_role", "")
}

func (f fleet) value(host, variable, fallback string) string {
	if value := f[host][variable]; value != nil {
		return cmp.Or(strings.TrimSpace(fmt.Sprint(value)), fallback)
	}
	return fallback
}
