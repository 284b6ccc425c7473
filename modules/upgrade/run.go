package upgrade

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/windlass-eks/windlass/modules/cluster"
	"github.com/windlass-eks/windlass/modules/internal/ansible"
	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
	"github.com/windlass-eks/windlass/modules/internal/inprogress"
	"github.com/windlass-eks/windlass/modules/internal/kube"
	"github.com/windlass-eks/windlass/modules/nodegroup"
)

// An upgrade is one run.
type upgrade struct {
	*Options
	session *cloud.Session
	specs   []nodegroup.Spec
	values  ansible.Values

	cluster *types.Cluster // as last read
	client  *kube.Client
}

func (u *upgrade) current() string { return aws.ToString(u.cluster.Version) }

func (u *upgrade) goal() inprogress.Goal {
	if u.Patch {
		return inprogress.Images
	}
	return inprogress.Goal(u.Version)
}

func (u *upgrade) resumed() bool { return inprogress.Unfinished(u.cluster) != "" }

func (u *upgrade) readCluster(ctx context.Context) error {
	found, err := u.session.AwaitCluster(ctx, u.ClusterName, u.WaitTimeout)
	if found != nil {
		u.cluster, u.values["version"] = found, aws.ToString(found.Version)
	}
	return err
}

func (u *upgrade) openFleet(ctx context.Context) (*nodegroup.Fleet, error) {
	return nodegroup.Open(ctx, u.session, u.ClusterName, u.cluster, u.WaitTimeout)
}

func (u *upgrade) run(ctx context.Context) (err error) {
	if err = u.readCluster(ctx); err != nil || u.cluster == nil {
		return err
	}
	if u.client, err = kube.ForCluster(u.session, u.cluster); err != nil {
		return err
	}
	// Taking the Lease is a write, so a run that is refused, or has nothing to do, must find that out first.
	if !u.resumed() && !u.session.CheckMode() {
		if outline, _, err := u.prepare(ctx); err != nil || len(outline) == 0 {
			return err
		}
	}
	return inprogress.Exclusively(ctx, u.session, u.cluster, u.client, func(ctx context.Context) error {
		if err := u.settle(ctx); err != nil {
			return err
		}
		outline, act, err := u.prepare(ctx)
		switch {
		case err != nil || len(outline) == 0 && !u.resumed():
			return err
		case u.session.CheckMode():
			return u.session.Apply(ctx, outline)
		}
		return act(ctx)
	})
}

// settle waits out an update of the control plane, which may be that of a run that was killed.
func (u *upgrade) settle(ctx context.Context) error {
	if u.session.CheckMode() {
		return nil
	}
	if err := cluster.AwaitUpdates(ctx, u.session, u.ClusterName, u.WaitTimeout); err != nil {
		return err
	}
	return u.readCluster(ctx)
}

// prepare returns all that the run would do, and the function that does it.
func (u *upgrade) prepare(ctx context.Context) (outline converge.Plan, act func(context.Context) error, err error) {
	if u.Abort {
		return u.prepareAbort(ctx)
	}
	if u.resumed() && inprogress.Unfinished(u.cluster) != u.goal() {
		return nil, nil, inprogress.ErrUnfinished(u.cluster)
	}
	route, err := u.planRoute(ctx)
	if err != nil {
		return nil, nil, err
	}
	outline = u.present(route)
	if len(route.blockers) > 0 {
		return nil, nil, u.blocked(route.blockers)
	}
	if len(route.postponed) > 0 && u.session.CheckMode() && u.values["stopped_at"] == "" { // as the real run will, once the groups are level
		return nil, nil, u.blocked(route.postponed)
	}
	for _, later := range route.postponed {
		u.session.Warn("the next hop will be blocked: %s", later)
	}
	if u.resumed() && u.values["stopped_at"] == "" {
		outline = append(outline, inprogress.End(u.session, u.cluster)...)
	}
	return outline, func(ctx context.Context) error { return u.travel(ctx, route.hops) }, nil
}

func (u *upgrade) travel(ctx context.Context, hops []hop) error {
	u.values["stopped_at"] = ""
	if err := converge.Join(u.tidy(ctx), u.session.Apply(ctx, inprogress.Begin(u.session, u.cluster, u.goal()))); err != nil {
		return err
	}
	stale := false
	for _, planned := range hops {
		if stale {
			if err := u.recheck(ctx); err != nil {
				return u.unfinished(err)
			}
		}
		if stopped, err := u.takeHop(ctx, planned); stopped || err != nil {
			return u.unfinished(err)
		}
		stale = planned.moves() || len(planned.renewals) > 0
	}
	return u.session.Apply(ctx, inprogress.End(u.session, u.cluster))
}

// recheck looks for blockers again before the control plane takes a step that cannot be undone: hours may have passed,
// and EKS has insights only for the next version.
func (u *upgrade) recheck(ctx context.Context) error {
	route, err := u.planRoute(ctx)
	if blockers := slices.Concat(route.blockers, route.postponed); len(blockers) > 0 {
		return u.blocked(blockers)
	}
	return err
}

func (u *upgrade) unfinished(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w\nThe control plane is at %s, and the work is unfinished: run again to carry on, or with abort (eks_upgrade_abort=true) to give it up", err, u.current())
}

func (u *upgrade) tidy(ctx context.Context) error {
	if !u.resumed() {
		return nil
	}
	fleet, err := u.openFleet(ctx)
	if err != nil {
		return err
	}
	return fleet.Tidy(ctx, u.specs)
}

// takeHop looks at the groups afresh, since hours may have passed since the plan.
func (u *upgrade) takeHop(ctx context.Context, planned hop) (stopped bool, err error) {
	if planned.moves() {
		if err := u.moveControlPlane(ctx, planned); err != nil {
			return false, err
		}
	}
	if planned.stopsAt(u.Until) {
		u.values["stopped_at"] = u.Until
		if stopped = true; u.Until == ControlPlane {
			return true, nil
		}
	}
	if len(planned.renewals) > 0 {
		if err := u.renewGroups(ctx, planned.to); err != nil {
			u.values["stopped_at"] = ""
			return false, err
		}
	}
	if stopped {
		return true, nil
	}
	return false, u.raiseAddons(ctx, planned.after)
}

func (u *upgrade) moveControlPlane(ctx context.Context, planned hop) error {
	err := u.raiseAddons(ctx, planned.first)
	if err == nil {
		err = u.session.Apply(ctx, converge.Plan{u.versionStep(planned)})
	}
	if err != nil {
		return err
	}
	return u.session.Wait(ctx, "cluster "+u.ClusterName+" to be at "+planned.to, u.WaitTimeout, func(ctx context.Context) (string, bool, error) {
		err := u.readCluster(ctx)
		return u.current() + ", " + string(u.cluster.Status), u.current() == planned.to && u.cluster.Status == types.ClusterStatusActive, err
	})
}

func (u *upgrade) versionStep(planned hop) converge.Step {
	return cluster.VersionStep(u.session, u.ClusterName, planned.from, planned.to, u.WaitTimeout)
}

func (u *upgrade) renewGroups(ctx context.Context, version string) error {
	fleet, err := u.openFleet(ctx)
	if err != nil {
		return err
	}
	members, _, err := u.members(ctx, fleet)
	if err != nil {
		return err
	}
	renewals, blockers, err := u.planGroups(ctx, fleet, members, version, false)
	if len(blockers) > 0 {
		err = u.blocked(blockers)
	}
	if u.Patch { // a group keeps its own version
		version = ""
	}
	if err == nil {
		err = fleet.Renew(ctx, renewals, version, u.Until.stage())
	}
	if err != nil || u.Until == "" {
		return err
	}
	selectors := map[string]string{}
	for _, renewal := range renewals {
		if renewal.Next.Name != renewal.Old.Name && err == nil {
			selectors[renewal.Old.InventoryName], err = fleet.Selector(ctx, renewal.Next)
		}
	}
	u.values["selectors"] = selectors
	return err
}
