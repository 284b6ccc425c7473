package autoscaling

import (
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/windlass-eks/windlass/sandbox/internal/wire"
	"github.com/windlass-eks/windlass/sandbox/internal/world"
)

// refresh replaces instances one at a time, terminating first, whatever percentages its preferences give.
type refresh struct {
	types.InstanceRefresh
	outdated []*instance
}

func (g *group) activeRefresh() *refresh {
	if len(g.refreshes) > 0 && g.refreshes[0].EndTime == nil {
		return g.refreshes[0]
	}
	return nil
}

func (f *refresh) end(status types.InstanceRefreshStatus) {
	f.Status, f.EndTime = status, new(time.Now())
}

func (r *region) startInstanceRefresh(in *sdk.StartInstanceRefreshInput) (*sdk.StartInstanceRefreshOutput, error) {
	g, err := r.find(in.AutoScalingGroupName)
	switch {
	case err != nil:
		return nil, err
	case g.activeRefresh() != nil:
		return nil, wire.Refuse("InstanceRefreshInProgress", "An Instance Refresh is already in progress and blocks the execution of this Instance Refresh.")
	case in.DesiredConfiguration != nil:
		return nil, wire.Unsupported("DesiredConfiguration in an instance refresh")
	}
	current, err := r.resolve(g.template())
	if err != nil {
		return nil, invalid("%s", wire.AsError(err).Message)
	}
	outdated := slices.DeleteFunc(g.serving(), func(i *instance) bool {
		matching := *i.LaunchTemplate.LaunchTemplateId == *current.LaunchTemplateId && *i.LaunchTemplate.Version == *current.Version
		return matching && in.Preferences != nil && aws.ToBool(in.Preferences.SkipMatching)
	})
	started := &refresh{outdated: outdated, InstanceRefresh: types.InstanceRefresh{
		InstanceRefreshId: new(world.UUID()), AutoScalingGroupName: g.AutoScalingGroupName, Preferences: in.Preferences,
		Status: types.InstanceRefreshStatusInProgress, StartTime: new(time.Now()), PercentageComplete: new(int32(0)),
	}}
	g.refreshes = slices.Insert(g.refreshes, 0, started)
	return &sdk.StartInstanceRefreshOutput{InstanceRefreshId: started.InstanceRefreshId}, nil
}

func (r *region) advanceRefresh(g *group) {
	f := g.activeRefresh()
	unsettled := func(i *instance) bool { return i.LifecycleState != types.LifecycleStateInService }
	if f == nil || len(g.instances) < int(*g.DesiredCapacity) || slices.ContainsFunc(g.instances, unsettled) {
		return
	}
	remaining := slices.DeleteFunc(slices.Clone(f.outdated), (*instance).terminating)
	f.InstancesToUpdate = new(int32(len(remaining)))
	if len(remaining) == 0 {
		f.PercentageComplete = new(int32(100))
		f.end(types.InstanceRefreshStatusSuccessful)
		r.world.Changed(r.scope.Account)
		return
	}
	f.PercentageComplete = new(int32(100 - 100*len(remaining)/len(f.outdated)))
	next := slices.IndexFunc(remaining, func(i *instance) bool { return !*i.ProtectedFromScaleIn })
	if next >= 0 && !g.suspended("InstanceRefresh") && !g.suspended("Launch") && !g.suspended("Terminate") {
		r.terminate(g, remaining[next], "an instance refresh took an instance out of service")
	}
}

func (r *region) cancelInstanceRefresh(in *sdk.CancelInstanceRefreshInput) (*sdk.CancelInstanceRefreshOutput, error) {
	g, err := r.find(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	active := g.activeRefresh()
	if active == nil {
		return nil, wire.Refuse("ActiveInstanceRefreshNotFound", "No in progress or pending Instance Refresh found for Auto Scaling group %s", g.name())
	}
	active.end(types.InstanceRefreshStatusCancelled)
	return &sdk.CancelInstanceRefreshOutput{InstanceRefreshId: active.InstanceRefreshId}, nil
}

func (r *region) describeInstanceRefreshes(in *sdk.DescribeInstanceRefreshesInput) (*sdk.DescribeInstanceRefreshesOutput, error) {
	g, err := r.find(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	out := &sdk.DescribeInstanceRefreshesOutput{}
	for _, f := range g.refreshes {
		if wanted(in.InstanceRefreshIds, *f.InstanceRefreshId) {
			out.InstanceRefreshes = append(out.InstanceRefreshes, f.InstanceRefresh)
		}
	}
	return out, nil
}
