package nodegroup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/windlass-eks/windlass/modules/awsauth"
	"github.com/windlass-eks/windlass/modules/iamrole"
	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
)

// A roleUse is one group's need of its role.
type roleUse struct {
	group, role string
	windows     bool
}

func (g Group) roleUse() roleUse { return roleUse{g.Name, g.RoleARN, g.Windows} }

// sameRole goes by name, which IAM keeps unique in any letter case and under any path.
func sameRole(a, b string) bool {
	return a != "" && a != converge.Unknown && strings.EqualFold(cloud.NameInARN(a), cloud.NameInARN(b))
}

// checkShared refuses a role that a group of the other operating system uses.
func (u roleUse) checkShared(others []roleUse) error {
	for _, other := range others {
		if linux, windows := other, u; other.group != u.group && other.windows != u.windows && sameRole(u.role, other.role) {
			if other.windows {
				linux, windows = u, other
			}
			return fmt.Errorf("Linux node group %s and Windows node group %s cannot share role %s, because a cluster admits a role as one kind of node "+
				"and Services would fail on Windows: give one of them a second role", linux.group, windows.group, cloud.NameInARN(u.role))
		}
	}
	return nil
}

func (f *Fleet) usesConfigMap() bool {
	return f.cluster != nil && cloud.AuthenticationMode(f.cluster) == ekstypes.AuthenticationModeConfigMap
}

// planMapping admits the role's instances as nodes.
func (f *Fleet) planMapping(ctx context.Context, use roleUse) (converge.Plan, error) {
	os := awsauth.Linux
	if use.windows {
		os = awsauth.Windows
	}
	if f.cluster == nil || use.role == converge.Unknown {
		return converge.Plan{{Verb: "map", Resource: "role " + cloud.NameInARN(use.role), After: converge.Fields{"node": os}, Do: func(context.Context) error {
			return errors.New("the cluster or the role does not exist")
		}}}, nil
	}
	access, err := f.access()
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(f.Groups, func(group Group) bool { return group.Managed && group.Windows && sameRole(group.RoleARN, use.role) }) && use.windows {
		return access.PlanNodeCorrection(ctx, use.role, os) // a Linux entry is then EKS's mistake
	}
	return access.PlanNode(ctx, use.role, os)
}

// remap puts a mapping back that EKS has rewritten or dropped since the run was planned.
func (f *Fleet) remap(ctx context.Context, use roleUse) error {
	plan, err := f.planMapping(ctx, use)
	if err != nil {
		return err
	}
	return f.session.Apply(ctx, plan)
}

// mappedByEKS tells whether EKS gets a group's mapping right by itself. It takes a custom image for Linux, and has been
// known to strip the Windows group from aws-auth.
func (b *blueprint) mappedByEKS() bool { return b.IsManaged() && !b.windows() }

// planRole maps a group's role where that is ours to do, and lets Session Manager in. current is nil for a new group.
func (f *Fleet) planRole(ctx context.Context, spec Spec, b blueprint, current *Group) (plan converge.Plan, err error) {
	use := roleUse{spec.Name, b.NodeRole, b.windows()}
	switch {
	case !b.mappedByEKS(), current != nil && current.Status == ekstypes.NodegroupStatusDegraded:
		plan, err = f.planMapping(ctx, use)
	case f.usesConfigMap():
	case current == nil:
		_, err = f.planMapping(ctx, use) // only to learn of an entry of the wrong type
		err = f.optional(err)
	case current.Ours && current.Status == ekstypes.NodegroupStatusActive:
		plan, err = f.planMapping(ctx, use)
	}
	if err != nil || !spec.SSM {
		return plan, err
	}
	attach, err := f.planSessionManager(ctx, cloud.NameInARN(b.NodeRole))
	return append(plan, attach...), err
}

func (f *Fleet) planSessionManager(ctx context.Context, name string) (converge.Plan, error) {
	policy := f.session.Partition.ManagedPolicy(iamrole.SessionManagerPolicy)
	attach := converge.Plan{iamrole.Attach(f.session, name, policy)}
	if name == converge.Unknown {
		return attach, nil
	}
	attached, err := iamrole.AttachedPolicies(ctx, f.session, name)
	if cloud.IsNotFound(err) && f.session.CheckMode() { // an earlier task would have made it
		return attach, nil
	}
	if err != nil || slices.Contains(attached, policy) {
		return nil, err
	}
	if ours, err := f.ownsRole(ctx, name); err != nil || ours {
		return attach, err
	}
	return nil, fmt.Errorf("ssm needs policy %s on role %s, which Windlass did not make and so leaves alone: attach it, or leave ssm out", iamrole.SessionManagerPolicy, name)
}

func (f *Fleet) ownsRole(ctx context.Context, name string) (bool, error) {
	role, err := iamrole.Find(ctx, f.session, name)
	return role != nil && iamrole.Owned(role, f.name, f.session.Region), err
}

// hasStrayInstances tells whether the role serves instances of the cluster beyond those of the given groups, such as
// another tool's nodes.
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
