package nodegroup

import (
	"slices"
	"testing"
)

func TestSurplusIsWhatDoesNotServeThenTheCrowdedZoneThenTheFewestPods(t *testing.T) {
	t.Parallel()
	surplus := chooseSurplus([]candidate{
		{id: "busy", zone: "a", serving: true, pods: 9},
		{id: "quiet", zone: "a", serving: true, pods: 2},
		{id: "alone", zone: "b", serving: true},
		{id: "cordoned", zone: "c", pods: 20},
	}, 2)
	if want := []string{"cordoned", "quiet"}; !slices.Equal(surplus, want) {
		t.Errorf("gave up %v, want %v", surplus, want)
	}
}
