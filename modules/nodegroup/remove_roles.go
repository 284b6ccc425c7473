package nodegroup

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/windlass-eks/windlass/modules/awsauth"
	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
	"github.com/windlass-eks/windlass/modules/internal/kube"
)

func isManaged(group Group) bool { return group.Managed }

// taken lists the groups of a role that go.
func (r removal) taken(role string) []Group {
	return slices.DeleteFunc(slices.Clone(r.groups), func(group Group) bool { return !sameRole(group.RoleARN, role) })
}

// staying lists the groups that go on using a role.
func (r removal) staying(role string, all []Group) []Group {
	return slices.DeleteFunc(slices.Clone(all), func(group Group) bool { return r.takes(group) || !sameRole(group.RoleARN, role) })
}

// distinctRoles are the roles of the groups that go, and the further ones, each once.
func (r removal) distinctRoles(further []string) (distinct []string) {
	roles := slices.Clone(further)
	for _, group := range r.groups {
		roles = append(roles, group.RoleARN)
	}
	for _, role := range roles {
		if role != "" && role != converge.Unknown && !slices.ContainsFunc(distinct, func(earlier string) bool { return sameRole(earlier, role) }) {
			distinct = append(distinct, role)
		}
	}
	return distinct
}

// stranded finds the self-managed nodes whose mapping EKS drops with the last managed group of their role, or returns nil.
func (f *Fleet) stranded(ctx context.Context, r removal, role string, all []Group) (*roleUse, error) {
	taken, staying := r.taken(role), r.staying(role, all)
	// If none is taken, an interrupted run may have deleted such a group.
	if len(taken) > 0 && !slices.ContainsFunc(taken, isManaged) || slices.ContainsFunc(staying, isManaged) {
		return nil, nil
	}
	if len(staying) > 0 {
		return new(staying[0].roleUse()), nil
	}
	outsiders, err := f.outsiders(ctx, role)
	if len(outsiders) == 0 {
		return nil, err
	}
	return &outsiders[0], nil
}

// warnOfStranding tells whether a mapping will have to be put back.
func (f *Fleet) warnOfStranding(ctx context.Context, r removal) (bool, error) {
	found, err := converge.Map(r.distinctRoles(nil), func(role string) (*roleUse, error) { return f.stranded(ctx, r, role, f.Groups) })
	found = slices.DeleteFunc(found, func(use *roleUse) bool { return use == nil })
	for _, use := range found {
		f.session.Warn("EKS drops the mapping of role %s with its last managed group. Windlass restores it for %s, which may be refused for a moment.",
			cloud.NameInARN(use.role), use.user)
	}
	return len(found) > 0, err
}

// settleRoles leaves each role of the deleted groups mapped if, and only if, something still uses it.
func (f *Fleet) settleRoles(ctx context.Context, r removal) (err error) {
	if f.cluster == nil || !cloud.Usable(f.cluster) || f.stacksUnseen { // a stack may still use the role
		return nil
	}
	all := f.Groups
	if len(r.groups) > 0 && !f.session.CheckMode() { // other tasks may have come and gone during the wait
		if all, err = List(ctx, f.session, f.name); err != nil {
			return err
		}
	}
	var errs []error
	for _, role := range r.distinctRoles(r.roles) {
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
	switch stranded, err := f.stranded(ctx, r, role, all); {
	case err != nil:
		return err
	case stranded != nil:
		return f.remap(ctx, *stranded)
	case len(r.staying(role, all)) > 0 || slices.ContainsFunc(r.kept, func(kept string) bool { return sameRole(kept, role) }):
		return nil
	}
	deleted := r.taken(role)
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
	case inUse, f.usesConfigMap() && slices.ContainsFunc(deleted, isManaged): // EKS has dropped the row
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

// hasStrayInstances tells whether the role serves instances of the cluster beyond those of the given groups, even ones
// that are shutting down.
func (f *Fleet) hasStrayInstances(ctx context.Context, access *awsauth.Access, role string, groups []Group) (bool, error) {
	live, err := access.Instances(ctx, role)
	stray := slices.Concat(live[awsauth.Linux], live[awsauth.Windows])
	for _, group := range groups {
		if len(stray) == 0 {
			break
		}
		scaler, err := describeScaler(ctx, f.session, group.AutoScalingGroup)
		if err != nil {
			return false, err
		}
		if scaler != nil { // as in check mode
			stray = converge.Missing(stray, instanceIDs(scaler))
		}
	}
	return len(stray) > 0, err
}
