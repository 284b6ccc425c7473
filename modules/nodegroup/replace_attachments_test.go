package nodegroup

import (
	"slices"
	"testing"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

func TestAttachmentsAreAllButTheHooksOfEKS(t *testing.T) {
	t.Parallel()
	scaler := &astypes.AutoScalingGroup{TargetGroupARNs: []string{"arn:web"}, LoadBalancerNames: []string{"classic"}}
	hooks := []astypes.LifecycleHook{{LifecycleHookName: new("backup")}, {LifecycleHookName: new("Launch-LC-Hook")}, {LifecycleHookName: new("Terminate-LC-Hook")}}
	all := []string{"target group arn:web", "load balancer classic", "lifecycle hook backup", "lifecycle hook Launch-LC-Hook", "lifecycle hook Terminate-LC-Hook"}
	for managed, want := range map[bool][]string{true: all[:3], false: all} {
		if got := attachments(scaler, hooks, managed); !slices.Equal(got, want) {
			t.Errorf("managed %t: got %q, want %q", managed, got, want)
		}
	}
}
