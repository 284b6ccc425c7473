package upgrade

import (
	"context"
	"fmt"
	"slices"

	"github.com/windlass-eks/windlass/modules/internal/ansible"
	"github.com/windlass-eks/windlass/modules/internal/converge"
	"github.com/windlass-eks/windlass/modules/internal/inprogress"
	"github.com/windlass-eks/windlass/modules/nodegroup"
)

func (u *upgrade) prepareAbort(ctx context.Context) (converge.Plan, func(context.Context) error, error) {
	fleet, err := u.openFleet(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := u.checkListed(fleet); err != nil {
		return nil, nil, err
	}
	outline := fleet.OutlineAbort(u.specs)
	var end converge.Plan
	if u.resumed() {
		end = inprogress.End(u.session, u.cluster)
	}
	if outline = slices.Concat(outline, end); len(outline) > 0 {
		u.values["plan"] = []ansible.Values{hop{from: u.current(), to: u.current()}.summary(outline)}
	}
	for _, spec := range u.specs {
		if len(fleet.Live(spec.Name)) == 1 && fleet.Unfinished(spec.Name) {
			u.session.Warn("node group %s is partly rolled, which cannot be taken back: the next upgrade or patch finishes that", spec.Name)
		}
	}
	return outline, func(ctx context.Context) error {
		err := fleet.Abort(ctx, u.specs)
		if err == nil {
			err = u.tidy(ctx)
		}
		if err != nil {
			return err
		}
		return u.session.Apply(ctx, end)
	}, nil
}

// checkListed refuses an abort that would call the upgrade over while a group that it does not list has a successor.
func (u *upgrade) checkListed(fleet *nodegroup.Fleet) error {
	for _, group := range fleet.Groups {
		listed := slices.ContainsFunc(u.specs, func(spec nodegroup.Spec) bool { return spec.Name == group.InventoryName })
		if live := fleet.Live(group.InventoryName); u.resumed() && !listed && len(live) > 1 {
			return fmt.Errorf("node group %s has a successor, %s, but is not among the groups: list it, so that the abort takes it back too", group.InventoryName, live[1].Name)
		}
	}
	return nil
}
