package addon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/windlass-eks/windlass/modules/iamrole"
	"github.com/windlass-eks/windlass/modules/internal/ansible"
	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
	"github.com/windlass-eks/windlass/modules/internal/kube"
)

// iamLag is how long a role that an earlier task made may stay unknown to IAM's reads.
const iamLag = 10 * time.Second

// A setup is what EKS can be told about an add-on. nil identities are those that it has.
type setup struct {
	version    string
	values     Values
	roleARN    string
	identities []PodIdentity
}

func (s setup) equals(other setup) bool {
	return s.version == other.version && s.values.String() == other.values.String() && s.roleARN == other.roleARN &&
		len(converge.Missing(s.identities, other.identities))+len(converge.Missing(other.identities, s.identities)) == 0
}

func (s setup) fields() converge.Fields {
	fields := converge.Fields{"version": s.version}
	if len(s.values) > 0 {
		fields["configuration_values"] = s.values
	}
	if s.roleARN != "" {
		fields["role_arn"] = s.roleARN
	}
	if len(s.identities) > 0 {
		fields["pod_identity"] = s.identities
	}
	return fields
}

func (s setup) roles() []string {
	roles := []string{s.roleARN}
	for _, identity := range s.identities {
		roles = append(roles, identity.RoleARN)
	}
	return roles
}

func (a *addon) findAndPlan(ctx context.Context) (plan converge.Plan, err error) {
	if a.cluster != nil {
		if a.found, err = Find(ctx, a.session, a.ClusterName, a.wanted.Name); err != nil {
			return nil, err
		}
	}
	if plan, err = a.plan(ctx); err != nil || !isBusy(a.found) || len(plan) == 0 && !a.Wait || a.session.CheckMode() {
		return plan, err
	}
	// What is in progress may be this very change, from a run that was killed.
	if a.found, err = FindSettled(ctx, a.session, a.ClusterName, a.wanted.Name, a.WaitTimeout); err != nil {
		return nil, err
	}
	return a.plan(ctx)
}

func (a *addon) plan(ctx context.Context) (converge.Plan, error) {
	gone := a.found == nil || a.found.Status == types.AddonStatusDeleting
	switch {
	case a.wanted.State == ansible.Absent && gone:
		return nil, nil
	case a.wanted.State == ansible.Absent:
		return converge.Plan{a.delete(a.wanted.Preserve, a.Wait)}, nil
	case gone:
		return a.planCreation(ctx)
	case a.found.Status == types.AddonStatusCreateFailed || a.found.Status == types.AddonStatusDeleteFailed:
		// EKS updates neither. Whatever of it runs in the cluster stays there meanwhile.
		creation, err := a.planCreation(ctx)
		return append(converge.Plan{a.delete(true, true)}, creation...), err
	}
	return a.planUpdate(ctx)
}

func (a *addon) wantedValues() Values {
	if a.wanted.Name == CNI {
		return a.wanted.Values.quotedForCNI()
	}
	return a.wanted.Values
}

func (a *addon) planCreation(ctx context.Context) (plan converge.Plan, err error) {
	after := setup{cmp.Or(a.wanted.Version, Default), a.wantedValues(), a.wanted.RoleARN, a.wanted.PodIdentity}
	if a.cluster == nil {
		return converge.Plan{a.create(after)}, nil
	}
	if after.version, err = a.resolveVersion(ctx); err != nil {
		return nil, err
	}
	inherited, err := a.inheritedValues(ctx, after.version)
	if err != nil {
		return nil, err
	}
	after.values = inherited.With(after.values)
	return converge.Plan{a.create(after)}, a.check(ctx, setup{}, after)
}

// inheritedValues are the Windows settings of the CNI that vpc-cni takes over, and would otherwise reset.
func (a *addon) inheritedValues(ctx context.Context, version string) (Values, error) {
	if a.wanted.Name != CNI {
		return nil, nil
	}
	client, err := kube.ForCluster(a.session, a.cluster)
	if err != nil {
		return nil, err
	}
	settings, err := client.ConfigMaps(kube.SystemNamespace).Get(ctx, CNIConfigMap)
	if err != nil && a.conflictsAtCreation() == types.ResolveConflictsOverwrite {
		return nil, fmt.Errorf("%s might switch off Windows pods, since its present settings are unknown; resolve_conflicts NONE installs it without looking: %w", a, err)
	}
	if settings == nil || !IsOn(settings.Data[IPAM.Key]) {
		return nil, nil
	}
	values := windowsValuesIn(settings.Data)
	known, err := SettingsOf(ctx, a.session, CNI, version)
	maps.DeleteFunc(values, func(key string, _ any) bool { return !known.Take(key) })
	return values, err
}

// conflictsAtCreation overwrites by default only where the edits can be nobody's but EKS's own, from the cluster's creation.
func (a *addon) conflictsAtCreation() types.ResolveConflicts {
	if a.cluster != nil && cloud.Tags(a.cluster.Tags).OwnedBy(a.ClusterName) {
		return cmp.Or(a.wanted.ResolveConflicts, types.ResolveConflictsOverwrite)
	}
	return cmp.Or(a.wanted.ResolveConflicts, types.ResolveConflictsNone)
}

func (a *addon) planUpdate(ctx context.Context) (plan converge.Plan, err error) {
	before := setup{version: aws.ToString(a.found.AddonVersion), roleARN: aws.ToString(a.found.ServiceAccountRoleArn)}
	if before.values, err = ValuesOf(a.found); err != nil {
		return nil, err
	}
	after := setup{before.version, before.values, cmp.Or(a.wanted.RoleARN, before.roleARN), a.wanted.PodIdentity}
	if a.wanted.PodIdentity != nil {
		if before.identities, err = a.podIdentities(ctx); err != nil {
			return nil, err
		}
	}
	if a.wanted.Version != "" && a.wanted.Version != before.version {
		if after.version, err = a.resolveVersion(ctx); err != nil {
			return nil, err
		}
	}
	if a.wanted.Values != nil {
		after.values = before.values.windowsPart().With(a.wantedValues())
	}
	plan = a.session.TagEKS(a.String(), aws.ToString(a.found.AddonArn), cloud.ChangeTags(a.found.Tags, a.wanted.Tags, a.wanted.PurgeTags))
	if len(plan) > 0 {
		plan[0].Wait = a.refresh
	}
	if after.equals(before) && a.found.Status != types.AddonStatusUpdateFailed {
		return plan, nil
	}
	// Once the add-on holds the switch itself, the rest of the ConfigMap is its defaults, which should not be pinned.
	if a.wanted.ResolveConflicts == types.ResolveConflictsOverwrite && !IsOn(before.values[IPAM.Value]) {
		inherited, err := a.inheritedValues(ctx, after.version)
		if err != nil {
			return nil, err
		}
		after.values = inherited.With(after.values)
	}
	text := aws.ToString(a.found.ConfigurationValues)
	if after.values.String() != before.values.String() {
		text = after.values.String()
	}
	return append(plan, a.update(before, after, text)), a.check(ctx, before, after)
}

func (a *addon) refresh(ctx context.Context) (err error) {
	a.found, err = Find(ctx, a.session, a.ClusterName, a.wanted.Name)
	return err
}

// check finds, before any write, what EKS would refuse only when this add-on's turn came.
func (a *addon) check(ctx context.Context, before, after setup) error {
	var errs []error
	if len(after.values) > 0 {
		known, err := SettingsOf(ctx, a.session, a.wanted.Name, after.version)
		errs = append(errs, err)
		for _, key := range slices.Sorted(maps.Keys(after.values)) {
			if !known.Take(key) {
				errs = append(errs, fmt.Errorf("configuration_values: %s %s has no setting %s%s", a, after.version, key, hint(key, known)))
			}
		}
	}
	for _, role := range converge.Missing(after.roles(), append(before.roles(), "", converge.Unknown)) {
		errs = append(errs, a.checkRole(ctx, role))
	}
	return errors.Join(errs...)
}

func (a *addon) checkRole(ctx context.Context, arn string) error {
	if a.session.CheckMode() { // an earlier task may make it
		return nil
	}
	err := a.session.Wait(ctx, "IAM to list "+arn, iamLag, func(ctx context.Context) (string, bool, error) {
		role, err := iamrole.Find(ctx, a.session, cloud.NameInARN(arn))
		return "not listed", role != nil, err
	})
	switch {
	case errors.Is(err, converge.ErrTimeout):
		return fmt.Errorf("%s: this account has no role %s", a, arn)
	case cloud.IsDenied(err): // EKS will judge it
		return nil
	}
	return err
}
