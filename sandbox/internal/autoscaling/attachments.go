package autoscaling

import (
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/service/autoscaling"
)

// attachTargetGroups records them, as createGroup does. No instance is registered.
func (r *region) attachTargetGroups(in *sdk.AttachLoadBalancerTargetGroupsInput) (*sdk.AttachLoadBalancerTargetGroupsOutput, error) {
	g, err := r.find(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	g.TargetGroupARNs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.TargetGroupARNs, in.TargetGroupARNs))))
	return &sdk.AttachLoadBalancerTargetGroupsOutput{}, nil
}

// describeLifecycleHooks finds none, since every way to make one is refused.
func (r *region) describeLifecycleHooks(in *sdk.DescribeLifecycleHooksInput) (*sdk.DescribeLifecycleHooksOutput, error) {
	if _, err := r.find(in.AutoScalingGroupName); err != nil {
		return nil, err
	}
	return &sdk.DescribeLifecycleHooksOutput{}, nil
}
