package nodegroup

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

func TestARollLeavesTheZonesLevel(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		scaler, crowd, zones, launched := &astypes.AutoScalingGroup{}, make([]int, 2+random.IntN(2)), map[string]int{}, 0
		launch := func() string { // as Auto Scaling does: into any of the emptiest zones
			zone := slices.MinFunc(random.Perm(len(crowd)), func(a, b int) int { return crowd[a] - crowd[b] })
			launched++
			id := fmt.Sprint("i-", launched)
			crowd[zone]++
			zones[id] = zone
			scaler.Instances = append(scaler.Instances, astypes.Instance{InstanceId: &id, AvailabilityZone: new(fmt.Sprint(zone)), LifecycleState: astypes.LifecycleStateInService})
			return id
		}
		var outdated []string
		for range 1 + random.IntN(9) {
			outdated = append(outdated, launch())
		}
		for len(outdated) > 0 {
			launch()
			next := nextToRoll(scaler, outdated)
			crowd[zones[next]]--
			outdated = slices.DeleteFunc(outdated, func(id string) bool { return id == next })
			scaler.Instances = slices.DeleteFunc(scaler.Instances, func(instance astypes.Instance) bool { return *instance.InstanceId == next })
		}
		if slices.Max(crowd)-slices.Min(crowd) > 1 {
			t.Fatalf("the zones end with %v instances", crowd)
		}
	}
}
