package nodegroup

import (
	"context"
	"slices"

	"github.com/windlass-eks/windlass/modules/internal/converge"
)

// converge brings groups to their Specs side by side. Nothing is written unless all of them can be.
func (f *Fleet) converge(ctx context.Context, specs []Spec) ([]Report, error) {
	changes, err := converge.Map(specs, func(spec Spec) (*change, error) {
		c, err := f.planWithCare(ctx, spec)
		if err == nil && len(c.fixed) > 0 {
			return c, c.refusal()
		}
		return c, about(spec.Name, err)
	})
	// A shared role is the cause of the wrong mapping that planning may have met, and the better explanation.
	if shared := f.checkNewRoles(ctx, slices.DeleteFunc(slices.Clone(changes), func(c *change) bool { return c == nil })); shared != nil {
		return nil, shared
	}
	if err != nil {
		return nil, err
	}
	if err := f.session.Apply(ctx, rolePlans(changes)); err != nil {
		return nil, err
	}
	if f.session.CheckMode() { // in order, so that the diff reads the same each time
		for _, c := range changes {
			if err := f.session.Apply(ctx, c.plan); err != nil {
				return nil, err
			}
		}
	}
	return converge.Map(changes, func(c *change) (Report, error) { return f.carryOut(ctx, c) })
}

// rolePlans takes each step once, however many groups share the role.
func rolePlans(changes []*change) (plan converge.Plan) {
	var planned []string
	for _, c := range changes {
		for _, step := range c.rolePlan {
			if key := c.wanted.NodeRole + step.String(); !slices.Contains(planned, key) {
				plan, planned = append(plan, step), append(planned, key)
			}
		}
	}
	return plan
}

func (f *Fleet) carryOut(ctx context.Context, c *change) (report Report, err error) {
	report = Report{Group: c.foreseen(), Ready: unknownCount}
	if !f.session.CheckMode() {
		if err = f.session.Apply(ctx, c.plan); err != nil {
			return report, err
		}
		if err = f.follow(ctx, c, &report); err != nil {
			return report, err
		}
	}
	if c.current != nil && len(report.Issues) > 0 && (!f.Wait || f.session.CheckMode()) {
		f.session.Warn("%s is %s", report.Group, report.condition())
	}
	if c.current != nil {
		report.NewerImage, err = f.newerImage(ctx, report.Group)
	}
	return report, err
}

// foreseen is the group as the change should leave it.
func (c *change) foreseen() Group {
	if c.current != nil && (len(c.plan) == 0 || c.current.Managed) {
		group := *c.current
		group.Size, group.Taints = c.size, c.wanted.Taints
		return group
	}
	group := newGroup(c.id.cluster, c.id.name, c.wanted.Tags.With(c.id.tags()), c.wanted)
	group.Size, group.Status, group.Labels = c.size, converge.Unknown, c.id.labels(c.wanted.Labels)
	return group
}
