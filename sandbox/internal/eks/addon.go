package eks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"

	"github.com/windlass-eks/windlass/sandbox/internal/addons"
	"github.com/windlass-eks/windlass/sandbox/internal/world"
)

var errNoReplicas = codedError{"InsufficientNumberOfReplicas", errors.New("The add-on is unhealthy because it does not have the desired number of replicas.")}

type addon struct {
	types.Addon
	kind    addons.Addon
	updates updates
	created chan struct{}
}

func (a *addon) fail(status types.AddonStatus, err error) {
	a.Status = status
	a.Health = &types.AddonHealth{Issues: []types.AddonIssue{{Code: types.AddonIssueCode(codeOf(err, "InternalFailure")), Message: new(err.Error())}}}
}

func (c *cluster) addon(name string) (*addon, error) {
	if installed := c.addons[name]; installed != nil {
		return installed, nil
	}
	return nil, notFound("No addon: %s found in cluster: %s", name, *c.Name)
}

func (c *cluster) installation(kind addons.Addon, version, values string) addons.Installation {
	return addons.Installation{Addon: kind, Version: version, Values: values, Region: c.Region, DNSAddress: c.dnsAddress()}
}

func (c *cluster) install(ctx context.Context, wanted addon, resolve types.ResolveConflicts) error {
	installation := c.installation(wanted.kind, *wanted.AddonVersion, aws.ToString(wanted.ConfigurationValues))
	err := c.plane.WhenRunning(ctx, func(ctx context.Context, client kubernetes.Interface) error {
		return installation.Apply(ctx, client, resolve)
	})
	if apierrors.IsConflict(err) {
		return codedError{"ConfigurationConflict", fmt.Errorf("Conflicts found when trying to apply. Will not continue due to resolve conflicts mode. Conflicts: %w", err)}
	}
	return err
}

func (c *cluster) checkAddon(ctx context.Context, wanted *addon, resolve types.ResolveConflicts, identities []types.AddonPodIdentityAssociations) error {
	if !wanted.kind.Supports(*wanted.AddonVersion, minorOf(*c.Version)) {
		return invalidParameter("Addon version specified is not supported")
	}
	if !known(resolve) {
		return invalidParameter("The resolveConflicts value %s is not valid.", resolve)
	}
	if err := wanted.kind.Validate(aws.ToString(wanted.ConfigurationValues)); err != nil {
		return invalidParameter("ConfigurationValue provided in request is not supported: Json schema validation failed with error: [%v]", err)
	}
	if arn := aws.ToString(wanted.ServiceAccountRoleArn); arn != "" {
		if role, err := c.findRole(ctx, arn); err != nil || role == nil || !c.world.RoleUsable(c.Account, arn) {
			return cmp.Or(err, invalidParameter("The role %s does not exist.", arn))
		}
	}
	for _, identity := range identities {
		if account := aws.ToString(identity.ServiceAccount); account == "" || account != wanted.kind.ServiceAccount {
			return invalidParameter("Service account %s in pod identity configuration is not supported for addon %s.", account, wanted.kind.Name)
		}
		if err := c.checkPodRole(ctx, aws.ToString(identity.RoleArn)); err != nil {
			return err
		}
		if taken := c.associationOf("kube-system", *identity.ServiceAccount); taken != nil && aws.ToString(taken.OwnerArn) != *wanted.AddonArn {
			return inUse("Association already exists: %s", *taken.AssociationId)
		}
	}
	return nil
}

// ownIdentities replaces the pod identity associations that belong to the add-on.
func (c *cluster) ownIdentities(owner *addon, identities []types.AddonPodIdentityAssociations) {
	for id, association := range c.associations {
		if aws.ToString(association.OwnerArn) == *owner.AddonArn {
			delete(c.associations, id)
		}
	}
	owner.PodIdentityAssociations = nil
	for _, identity := range identities {
		association := c.addAssociation("kube-system", *identity.ServiceAccount, *identity.RoleArn)
		association.OwnerArn = owner.AddonArn
		owner.PodIdentityAssociations = append(owner.PodIdentityAssociations, *association.AssociationArn)
	}
}

func (c *cluster) createAddon(call *call, in *sdk.CreateAddonInput) (*sdk.CreateAddonOutput, error) {
	kind, exists := addons.Find(aws.ToString(in.AddonName))
	if !exists {
		return nil, invalidParameter("Addon %s specified is not supported in %s kubernetes version", aws.ToString(in.AddonName), *c.Version)
	}
	if c.addons[kind.Name] != nil {
		return nil, inUse("Addon already exists.")
	}
	tags, err := checkedTags(in.Tags)
	now := time.Now()
	created := &addon{kind: kind, created: make(chan struct{}), Addon: types.Addon{
		AddonName: in.AddonName, AddonArn: c.childARN("addon", kind.Name, world.UUID()), ClusterName: c.Name, Status: types.AddonStatusCreating,
		AddonVersion: cmp.Or(in.AddonVersion, new(kind.DefaultVersion(minorOf(*c.Version)))), ConfigurationValues: in.ConfigurationValues,
		ServiceAccountRoleArn: in.ServiceAccountRoleArn, CreatedAt: &now, ModifiedAt: &now, Tags: tags, Health: &types.AddonHealth{Issues: []types.AddonIssue{}},
	}}
	if err := cmp.Or(c.requireActive(), err, c.checkAddon(call.ctx, created, in.ResolveConflicts, in.PodIdentityAssociations)); err != nil {
		return nil, err
	}
	c.addons[kind.Name] = created
	c.ownIdentities(created, in.PodIdentityAssociations)
	go c.buildAddon(created, *created, in.ResolveConflicts, c.account.habits.takeFailure(addonCreation))
	return &sdk.CreateAddonOutput{Addon: &created.Addon}, nil
}

func (c *cluster) buildAddon(created *addon, wanted addon, resolve types.ResolveConflicts, doomed bool) {
	err := errInternal
	if resolve == types.ResolveConflictsPreserve {
		resolve = types.ResolveConflictsNone // Only an update preserves.
	}
	if !doomed {
		err = c.install(c.lifetime, wanted, resolve)
	}
	close(created.created)
	err = cmp.Or(c.linger(c.lifetime, addonCreation, *wanted.CreatedAt, addonTime), err)
	c.locked(func() {
		switch {
		case created.Status != types.AddonStatusCreating:
		case err != nil:
			created.fail(types.AddonStatusCreateFailed, err)
		default:
			created.Status = types.AddonStatusActive
		}
	})
}

func (c *cluster) listAddons(call *call, in *sdk.ListAddonsInput) (*sdk.ListAddonsOutput, error) {
	names, next, err := pageOfNames(call, sortedKeys(c.addons), in.MaxResults, in.NextToken)
	return &sdk.ListAddonsOutput{Addons: names, NextToken: next}, err
}

func (c *cluster) describeAddon(_ *call, in *sdk.DescribeAddonInput) (*sdk.DescribeAddonOutput, error) {
	installed, err := c.addon(*in.AddonName)
	if err != nil {
		return nil, err
	}
	shown := *installed
	if shown.Status == types.AddonStatusActive && shown.kind.NeedsNodes() && !c.hasLinuxNode() {
		shown.fail(types.AddonStatusDegraded, errNoReplicas)
	}
	return &sdk.DescribeAddonOutput{Addon: &shown.Addon}, nil
}

func (c *cluster) updateAddon(call *call, in *sdk.UpdateAddonInput) (*sdk.UpdateAddonOutput, error) {
	installed, err := c.addon(*in.AddonName)
	if err != nil {
		return nil, err
	}
	if running := installed.updates.running(); running != nil {
		return nil, inUse("Addon %s currently has update %s in progress", *in.AddonName, *running.Id)
	}
	if installed.Status != types.AddonStatusActive && installed.Status != types.AddonStatusUpdateFailed {
		return nil, inUse("Addon %s cannot be updated as it is currently in %s state", *in.AddonName, installed.Status)
	}
	wanted := *installed
	wanted.AddonVersion = cmp.Or(in.AddonVersion, installed.AddonVersion)
	wanted.ConfigurationValues = cmp.Or(in.ConfigurationValues, installed.ConfigurationValues)
	wanted.ServiceAccountRoleArn = cmp.Or(in.ServiceAccountRoleArn, installed.ServiceAccountRoleArn)
	if err := c.checkAddon(call.ctx, &wanted, in.ResolveConflicts, in.PodIdentityAssociations); err != nil {
		return nil, err
	}
	ch := change{kind: types.UpdateTypeAddonUpdate, realSeconds: addonTime}
	ch.work = func(ctx context.Context) error { return c.install(ctx, wanted, in.ResolveConflicts) }
	ch.commit = func() {
		installed.AddonVersion, installed.ConfigurationValues = wanted.AddonVersion, wanted.ConfigurationValues
		installed.ServiceAccountRoleArn = wanted.ServiceAccountRoleArn
		if in.PodIdentityAssociations != nil {
			c.ownIdentities(installed, in.PodIdentityAssociations)
		}
	}
	ch.param(types.UpdateParamTypeAddonVersion, *wanted.AddonVersion)
	ch.param(types.UpdateParamTypeResolveConflicts, string(cmp.Or(in.ResolveConflicts, types.ResolveConflictsNone)))
	return &sdk.UpdateAddonOutput{Update: c.start(&installed.updates, ch, installed.showBusy)}, nil
}

func (a *addon) showBusy(busy bool) {
	a.Status, a.ModifiedAt, a.Health = types.AddonStatusActive, new(time.Now()), &types.AddonHealth{Issues: []types.AddonIssue{}}
	if failures := a.updates[len(a.updates)-1].Errors; busy {
		a.Status = types.AddonStatusUpdating
	} else if len(failures) > 0 {
		a.fail(types.AddonStatusUpdateFailed, codedError{string(failures[0].ErrorCode), errors.New(*failures[0].ErrorMessage)})
	}
}

func (c *cluster) deleteAddon(_ *call, in *sdk.DeleteAddonInput) (*sdk.DeleteAddonOutput, error) {
	installed, err := c.addon(*in.AddonName)
	if err != nil {
		return nil, err
	}
	if running := installed.updates.running(); running != nil {
		return nil, inUse("Addon %s currently has update %s in progress", *in.AddonName, *running.Id)
	}
	if installed.Status != types.AddonStatusDeleting {
		installed.Status = types.AddonStatusDeleting
		go c.dismantleAddon(installed, time.Now(), in.Preserve)
	}
	return &sdk.DeleteAddonOutput{Addon: &installed.Addon}, nil
}

func (c *cluster) dismantleAddon(installed *addon, start time.Time, preserve bool) {
	<-installed.created
	err := c.linger(c.lifetime, addonDeletion, start, addonTime)
	if err == nil && !preserve {
		err = c.plane.WhenRunning(c.lifetime, c.installation(installed.kind, *installed.AddonVersion, "").Remove)
	}
	c.locked(func() {
		if err != nil {
			installed.fail(types.AddonStatusDeleteFailed, err)
			return
		}
		c.ownIdentities(installed, nil)
		delete(c.addons, installed.kind.Name)
	})
}
