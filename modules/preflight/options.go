package preflight

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/windlass-eks/windlass/modules/internal/ansible"
)

// options are a module's arguments as the user wrote them. They are passed on in that form, so that the
// module stays the one reader of its options.
type options map[string]any

var dictionary = ansible.Convert(ansible.MapOf(ansible.Raw), func(entries map[string]any) (options, error) {
	maps.DeleteFunc(entries, func(_ string, value any) bool { return value == nil })
	return entries, nil
})

// with returns a copy with further options, of which later ones win.
func (o options) with(more ...options) options {
	merged := options{}
	maps.Copy(merged, o)
	for _, further := range more {
		maps.Copy(merged, further)
	}
	return merged
}

// decode reads a variable into a module's options, beside those that the playbook sets and the variable may not.
func (o options) decode(variable string, fixed options, into ansible.Declarer) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(fixed)) {
		if _, given := o[name]; given {
			errs = append(errs, fmt.Errorf("%s.%s: the playbook sets this option%s", variable, name, setBy(name)))
		}
	}
	passed := o.with(fixed)
	maps.DeleteFunc(passed, func(_ string, value any) bool { return value == nil })
	return errors.Join(append(errs, ansible.Decode(variable, passed, into))...)
}

func setBy(option string) string {
	variable := map[string]string{
		"name": "eks_name", "cluster_name": "eks_name", "version": "eks_version", "role_arn": "eks_iam.cluster.arn", "subnets": "eks_vpc or eks_subnets",
	}[option]
	if variable == "" {
		return ""
	}
	return ", from " + variable
}
