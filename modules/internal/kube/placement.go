package kube

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// AnyName stands for the name of a node that is known only by its labels.
const AnyName = "*"

// A Placement is the part of a pod's spec that says which nodes it accepts.
type Placement struct {
	NodeSelector map[string]string
	Tolerations  []corev1.Toleration
	Affinity     struct {
		NodeAffinity struct {
			Required *corev1.NodeSelector `json:"requiredDuringSchedulingIgnoredDuringExecution"`
		}
	}
}

// Selects tells whether a node satisfies the selector and the required affinity.
func (p *Placement) Selects(name string, labels map[string]string) bool {
	for key, wanted := range p.NodeSelector {
		if value, ok := labels[key]; !ok || value != wanted {
			return false
		}
	}
	return Matches(p.Affinity.NodeAffinity.Required, name, labels)
}

// Tolerates tells whether the taint lets the pod in.
func (p *Placement) Tolerates(taint corev1.Taint) bool {
	return slices.ContainsFunc(p.Tolerations, func(t corev1.Toleration) bool {
		return (t.Effect == "" || t.Effect == taint.Effect) && (t.Key == "" || t.Key == taint.Key) &&
			(t.Operator == corev1.TolerationOpExists || t.Value == taint.Value)
	})
}

// Expressions lists what the required affinity asks of labels, in any of its terms.
func (p *Placement) Expressions() (all []corev1.NodeSelectorRequirement) {
	if required := p.Affinity.NodeAffinity.Required; required != nil {
		for _, term := range required.NodeSelectorTerms {
			all = append(all, term.MatchExpressions...)
		}
	}
	return all
}

// Matches tells whether a node meets any term of a selector. nil matches every node, and an empty term none.
func Matches(selector *corev1.NodeSelector, name string, labels map[string]string) bool {
	return selector == nil || slices.ContainsFunc(selector.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return len(term.MatchExpressions)+len(term.MatchFields) > 0 && holdAll(term.MatchExpressions, labels) &&
			(name == AnyName || holdAll(term.MatchFields, map[string]string{"metadata.name": name}))
	})
}

func holdAll(requirements []corev1.NodeSelectorRequirement, values map[string]string) bool {
	return !slices.ContainsFunc(requirements, func(r corev1.NodeSelectorRequirement) bool { return !satisfies(values, r) })
}

func satisfies(values map[string]string, requirement corev1.NodeSelectorRequirement) bool {
	value, present := values[requirement.Key]
	switch requirement.Operator {
	case corev1.NodeSelectorOpIn:
		return present && slices.Contains(requirement.Values, value)
	case corev1.NodeSelectorOpNotIn:
		return !present || !slices.Contains(requirement.Values, value)
	case corev1.NodeSelectorOpExists:
		return present
	case corev1.NodeSelectorOpDoesNotExist:
		return !present
	}
	number, err := strconv.Atoi(value)
	bound, _ := strconv.Atoi(strings.Join(requirement.Values, "")) // the apiserver admits only one, a number
	if requirement.Operator == corev1.NodeSelectorOpGt {
		return err == nil && number > bound
	}
	return err == nil && number < bound
}
