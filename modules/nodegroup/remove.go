package nodegroup

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
	"github.com/windlass-eks/windlass/modules/internal/kube"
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
	wait := f.Wait
	for _, group := range r.groups {
		stranded := r.strands(group, f.Groups)
		if stranded != nil {
			f.session.Warn("EKS drops the mapping of role %s with %s. Windlass restores it for %s, whose nodes may be refused for a moment.",
				cloud.NameInARN(group.RoleARN), group, stranded)
		}
		wait = wait || stranded != nil || group.template != nil || group.Ours && !group.held.mappedByEKS()
	}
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

// staying lists the groups that go on using a role.
func (r removal) staying(role string, all []Group) []Group {
	return slices.DeleteFunc(slices.Clone(all), func(group Group) bool { return r.takes(group) || !sameRole(group.RoleARN, role) })
}

// strands finds a self-managed group whose mapping EKS will drop with the last managed group of their role.
func (r removal) strands(doomed Group, all []Group) *Group {
	staying := r.staying(doomed.RoleARN, all)
	if !doomed.Managed || len(staying) == 0 || slices.ContainsFunc(staying, func(group Group) bool { return group.Managed }) {
		return nil
	}
	return &staying[0]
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

// settleRoles leaves each role of the deleted groups mapped if, and only if, something still uses it.
func (f *Fleet) settleRoles(ctx context.Context, r removal) (err error) {
	if f.cluster == nil || !cloud.Usable(f.cluster) || f.stacksUnseen { // a stack may still use the role
		return nil
	}
	all, roles := f.Groups, slices.Clone(r.roles)
	if len(r.groups) > 0 && !f.session.CheckMode() { // other tasks may have come and gone during the wait
		if all, err = List(ctx, f.session, f.name); err != nil {
			return err
		}
	}
	for _, group := range r.groups {
		roles = append(roles, group.RoleARN)
	}
	var errs []error
	for i, role := range roles {
		if role == "" || role == converge.Unknown || slices.ContainsFunc(roles[:i], func(earlier string) bool { return sameRole(earlier, role) }) {
			continue
		}
		err := f.settleRole(ctx, r, role, all)
		if len(r.staying(role, all)) == 0 && (errors.Is(err, kube.ErrUnreachable) || apierrors.IsUnauthorized(err)) {
			f.session.Warn("Role %s may still be in aws-auth: %s", cloud.NameInARN(role), err)
			continue
		}
		errs = append(errs, err)
	}
	return converge.Join(errs...)
}

func (f *Fleet) settleRole(ctx context.Context, r removal, role string, all []Group) error {
	deleted := slices.DeleteFunc(slices.Clone(r.groups), func(group Group) bool { return !sameRole(group.RoleARN, role) })
	lastManaged := slices.IndexFunc(deleted, func(group Group) bool { return group.Managed })
	if staying := r.staying(role, all); len(staying) > 0 || slices.ContainsFunc(r.kept, func(kept string) bool { return sameRole(kept, role) }) {
		if lastManaged >= 0 && r.strands(deleted[lastManaged], all) != nil {
			return f.remap(ctx, staying[0].roleUse())
		}
		return nil
	}
	if ours, err := f.mayUnmap(ctx, role, deleted); !ours {
		return f.optional(err)
	}
	access, err := f.access()
	if err != nil {
		return err
	}
	switch inUse, err := f.hasStrayInstances(ctx, access, role, deleted); {
	case err != nil:
		return f.optional(err)
	case inUse && lastManaged >= 0:
		return f.remap(ctx, deleted[lastManaged].roleUse())
	case inUse, f.usesConfigMap() && lastManaged >= 0: // EKS has dropped the row
		return nil
	}
	plan, err := access.PlanNodeRemoval(ctx, role)
	return converge.Join(err, f.session.Apply(ctx, plan))
}

func (f *Fleet) mayUnmap(ctx context.Context, role string, deleted []Group) (bool, error) {
	if len(deleted) == 0 {
		return f.ownsRole(ctx, cloud.NameInARN(role))
	}
	return slices.ContainsFunc(deleted, func(group Group) bool { return group.Ours }), nil
}
