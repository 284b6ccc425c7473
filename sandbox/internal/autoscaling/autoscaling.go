// Package autoscaling is EC2 Auto Scaling. It keeps the groups itself, and launches their instances through the front.
package autoscaling

import (
	"context"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/windlass-eks/windlass/sandbox/internal/wire"
	"github.com/windlass-eks/windlass/sandbox/internal/world"
)

type service struct {
	wire.Query
	regions world.Scoped[region]
}

// region holds one account's groups in one region. Its lock covers a request to its reply, or one pass of scaling.
type region struct {
	sync.Mutex
	world   *world.World
	scope   world.Scope
	ec2     *ec2.Client
	groups  []*group
	scaling sync.Once
}

// New returns the service.
func New(w *world.World) world.Service {
	s := &service{}
	s.regions.New = func(scope world.Scope) *region {
		return &region{world: w, scope: scope, ec2: ec2.NewFromConfig(w.AWS(scope))}
	}
	style := wire.PageStyle{Limit: "MaxRecords", Token: "NextToken", Next: "NextToken"}
	s.Query = wire.Query{Service: "autoscaling", World: w, Listings: map[string]wire.Listing{
		"DescribeAutoScalingGroups":    {Items: "AutoScalingGroups", Style: style, Size: 50},
		"DescribeAutoScalingInstances": {Items: "AutoScalingInstances", Style: style, Size: 50},
		"DescribeInstanceRefreshes":    {Items: "InstanceRefreshes", Style: style, Size: 50},
		"DescribeScalingActivities":    {Items: "Activities", Style: style, Size: 100},
		"DescribeTags":                 {Items: "Tags", Style: style, Size: 50},
	}}
	s.Answer = wire.Actions("autoscaling", map[string]wire.Handler{
		"AttachLoadBalancerTargetGroups":      handle(s, (*region).attachTargetGroups),
		"CancelInstanceRefresh":               handle(s, (*region).cancelInstanceRefresh),
		"CreateAutoScalingGroup":              handle(s, (*region).createGroup),
		"CreateOrUpdateTags":                  handle(s, (*region).createOrUpdateTags),
		"DeleteAutoScalingGroup":              handle(s, (*region).deleteGroup),
		"DeleteTags":                          handle(s, (*region).deleteTags),
		"DescribeAutoScalingGroups":           handle(s, (*region).describeGroups),
		"DescribeAutoScalingInstances":        handle(s, (*region).describeInstances),
		"DescribeInstanceRefreshes":           handle(s, (*region).describeInstanceRefreshes),
		"DescribeLifecycleHooks":              handle(s, (*region).describeLifecycleHooks),
		"DescribeScalingActivities":           handle(s, (*region).describeActivities),
		"DescribeTags":                        handle(s, (*region).describeTags),
		"ResumeProcesses":                     handle(s, (*region).resumeProcesses),
		"SetDesiredCapacity":                  handle(s, (*region).setDesiredCapacity),
		"SetInstanceProtection":               handle(s, (*region).setInstanceProtection),
		"StartInstanceRefresh":                handle(s, (*region).startInstanceRefresh),
		"SuspendProcesses":                    handle(s, (*region).suspendProcesses),
		"TerminateInstanceInAutoScalingGroup": handle(s, (*region).terminateInstance),
		"UpdateAutoScalingGroup":              handle(s, (*region).updateGroup),
	})
	return s
}

func handle[In, Out any](s *service, action func(*region, *In) (*Out, error)) wire.Handler {
	return func(request *wire.Request) (*wire.Node, error) {
		r := s.regions.Get(request.Scope)
		r.Lock()
		defer r.Unlock()
		return wire.Typed(func(_ *wire.Request, in *In) (*Out, error) { return action(r, in) })(request)
	}
}

func (s *service) Forget(account string) { s.regions.Forget(account) }

func (r *region) context() context.Context { return r.world.Context(r.scope.Account) }

// later changes the region once AWS would have taken realSeconds.
func (r *region) later(realSeconds float64, change func()) {
	r.world.After(r.scope.Account, realSeconds, func() {
		r.Lock()
		change()
		r.Unlock()
		r.world.Changed(r.scope.Account)
	})
}

func invalid(format string, args ...any) error {
	return wire.Refuse("ValidationError", format, args...)
}
