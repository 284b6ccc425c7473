package nodegroup

import (
	"context"
	"slices"

	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
)

// A removal is groups to delete, and where to look for what an interrupted deletion may have left.
type removal struct {
	groups []Group
	// leftover picks, by their tags, the launch templates and security groups of groups that are gone already.
	leftover func(cloud.Tags) bool
	// roles may have served such groups. They are unmapped only if we made them.
	roles []string
	// kept are roles that groups of this task go on using.
	kept []string
}

// Delete removes groups side by side, with what we made for them, and unmaps each role that nothing else uses.
func (f *Fleet) Delete(ctx context.Context, groups ...Group) error {
	return f.remove(ctx, removal{groups: groups})
}

func (f *Fleet) planDeletion(group Group) converge.Plan {
	if group.Managed {
		return f.planManagedDeletion(group)
	}
	return f.planStackDeletion(group)
}

func (f *Fleet) remove(ctx context.Context, r removal) error {
	// Whether or not the task waits, what follows the deletion of some groups cannot be done before they are gone.
	strands, err := f.warnOfStranding(ctx, r)
	if err != nil {
		return err
	}
	wait := f.Wait || strands || slices.ContainsFunc(r.groups, func(group Group) bool { return group.template != nil || group.Ours && !group.held.mappedByEKS() })
	var plans []converge.Plan
	for _, group := range r.groups {
		plan := f.planDeletion(group)
		if !wait {
			plan[len(plan)-1].Wait = nil
		}
		plans = append(plans, plan)
	}
	if err := f.session.ApplyTogether(ctx, plans...); err != nil || !wait && len(r.groups) > 0 {
		return err
	}
	return converge.Join(f.removeLaunchResources(ctx, r), f.settleRoles(ctx, r))
}

func (r removal) takes(group Group) bool {
	return slices.ContainsFunc(r.groups, func(doomed Group) bool { return doomed.Name == group.Name && doomed.Managed == group.Managed })
}

func (f *Fleet) removeLaunchResources(ctx context.Context, r removal) error {
	if r.leftover == nil && !slices.ContainsFunc(r.groups, func(group Group) bool { return group.Ours && group.Managed }) {
		return nil
	}
	doomed := func(tags cloud.Tags) bool {
		group := Group{Name: tags[tagName], Managed: true}
		exists := slices.ContainsFunc(f.Groups, func(listed Group) bool { return listed.Name == group.Name && listed.Managed })
		return r.takes(group) || !exists && r.leftover != nil && r.leftover(tags)
	}
	var templates, doors converge.Plan
	err := converge.Together(
		func() (err error) { templates, err = f.planTemplateRemoval(ctx, doomed); return f.optional(err) },
		func() (err error) { doors, err = f.planDoorRemoval(ctx, doomed); return f.optional(err) },
	)
	return converge.Join(err, f.session.ApplyTogether(ctx, templates, doors))
}
