package nodegroup

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/windlass-eks/windlass/modules/internal/converge"
)

// checkAttachments refuses a successor that would lack what someone has attached to the old Auto Scaling group:
// a load balancer would be left with no targets.
func (f *Fleet) checkAttachments(ctx context.Context, r *Renewal) error {
	attached, err := converge.Map([]Group{r.Old, r.Next}, func(group Group) ([]string, error) { return f.readAttachments(ctx, group) })
	if err != nil {
		return err
	}
	lost := converge.Missing(attached[0], attached[1])
	if len(lost) == 0 {
		return nil
	}
	remedy := "set upgrade_strategy to rolling, which keeps that group, or detach them"
	if fixed := r.fixedInPlace(); len(fixed) > 0 {
		remedy = fmt.Sprintf("detach them and attach them to the successor, since no roll can change %s", fixed[0].Option)
	}
	return fmt.Errorf("a successor would lack what is attached to Auto Scaling group %s (%s): %s", r.Old.AutoScalingGroup, strings.Join(lost, ", "), remedy)
}

func (f *Fleet) readAttachments(ctx context.Context, group Group) ([]string, error) {
	scaler, err := describeScaler(ctx, f.session, group.AutoScalingGroup)
	if scaler == nil {
		return nil, err
	}
	out, err := f.session.AutoScaling.DescribeLifecycleHooks(ctx, &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: scaler.AutoScalingGroupName})
	if err != nil {
		return attachments(scaler, nil, group.Managed), f.optional(fmt.Errorf("listing the lifecycle hooks of %s: %w", group, err))
	}
	return attachments(scaler, out.LifecycleHooks, group.Managed), nil
}

// attachments leaves out the two hooks that EKS gives every managed group.
func attachments(scaler *astypes.AutoScalingGroup, hooks []astypes.LifecycleHook, managed bool) (names []string) {
	for _, arn := range scaler.TargetGroupARNs {
		names = append(names, "target group "+arn)
	}
	for _, name := range scaler.LoadBalancerNames {
		names = append(names, "load balancer "+name)
	}
	for _, hook := range hooks {
		if name := aws.ToString(hook.LifecycleHookName); !managed || name != "Launch-LC-Hook" && name != "Terminate-LC-Hook" {
			names = append(names, "lifecycle hook "+name)
		}
	}
	return names
}
