package playbooks_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/windlass-eks/windlass/tests/harness"
)

// convergeSeeds and convergeRounds grow under `make test-full`.
var convergeSeeds, convergeRounds = []uint64{1}, 2

// A facet is one setting of a cluster, which the inventory can edit and someone outside may be able to disturb.
type facet struct {
	name    string
	values  []any
	set     func(value any) // in the inventory
	holds   func() any      // in AWS or Kubernetes
	disturb func()
	current any
}

// Every round makes a few random edits and disturbances. Check mode must foresee exactly the tasks that then change,
// one run must bring every facet to the inventory, and the next must send no write.
func TestRandomEditsAndDriftConvergeInOneRun(t *testing.T) {
	t.Parallel()
	for _, seed := range convergeSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			shop := newShop(t, NewAccount(t))
			facets := shop.facets()
			for _, facet := range facets {
				facet.current = facet.values[0]
				facet.set(facet.current)
			}
			shop.Playbook("build_eks", shop.inventory()).Succeed()

			for round := range convergeRounds {
				var story []string
				for range 5 {
					facet := facets[random.IntN(len(facets))]
					if facet.disturb != nil && random.IntN(2) == 0 {
						facet.disturb()
						story = append(story, "disturb "+facet.name)
					} else {
						facet.current = facet.values[random.IntN(len(facet.values))]
						facet.set(facet.current)
						story = append(story, fmt.Sprint("set ", facet.name, " to ", facet.current))
					}
				}
				t.Logf("round %d: %s", round, strings.Join(story, "; "))
				shop.assertConverges(facets)
			}
		})
	}
}

func (s *shop) assertConverges(facets []*facet) {
	t, inventory := s.t, s.inventory()
	differs := false
	for _, facet := range facets {
		differs = differs || fmt.Sprint(facet.holds()) != fmt.Sprint(facet.current)
	}
	var foreseen Recap
	Equal(t, nil, s.WritesDuring(func() {
		foreseen = s.Playbook("build_eks", inventory, "--check", "--diff", "-e", "eks_fail_on_drift=true").Recap()
	}))
	Equal(t, differs, foreseen.Failed)
	Equal(t, differs, strings.Contains(strings.Join(strings.Fields(foreseen.Output), " "), "differs from the inventory"))

	Equal(t, changedTasks(foreseen), changedTasks(s.Playbook("build_eks", inventory).Succeed()))
	for _, facet := range facets {
		Equal(t, fmt.Sprint(facet.name, ": ", facet.current), fmt.Sprint(facet.name, ": ", facet.holds()))
	}
	s.PlayUnchanged("build_eks", inventory)
}
