// Package awsauth is eks_aws_auth: who may enter a cluster, by the aws-auth ConfigMap or by access entries.
package awsauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/windlass-eks/windlass/modules/internal/ansible"
	"github.com/windlass-eks/windlass/modules/internal/cloud"
)

// Module is eks_aws_auth.
var Module = ansible.Module{
	Name:    "eks_aws_auth",
	Summary: "Manage who may enter an EKS cluster",
	Description: []string{
		"Admits IAM roles and users through access entries or, on a cluster in mode C(CONFIG_MAP), through the aws-auth ConfigMap.",
		"Identities that the task does not name stay as they are, and so do the comments and other keys of the ConfigMap.",
		"A change that takes rights from the caller, or from nodes that are running, is refused unless O(allow_lockout) is set.",
	},
	Examples: `
- name: Admit the operators, and a team to its own namespace
  eks_aws_auth:
    cluster_name: shop
    roles:
      - arn: arn:aws:iam::111122223333:role/operators
        groups: [system:masters]
      - arn: arn:aws:iam::111122223333:role/storefront
        policies:
          - {name: AmazonEKSEditPolicy, namespaces: [storefront]}

- name: Admit Windows nodes that something else launches
  eks_aws_auth:
    cluster_name: shop
    roles:
      - {arn: "arn:aws:iam::111122223333:role/karpenter-windows", node: windows}`,
	Returns: []ansible.Return{
		{Name: "backend", Type: "str", Doc: "Where identities are admitted: C(access_entries) or C(config_map)."},
		{Name: "previous", Type: "dict", Doc: "After a change, what it replaced: the ConfigMap's data as C(config_map), and the entries changed or deleted as C(access_entries)."},
	},
	New: cloud.Connected[Options],
}

// A Backend is where identities are admitted.
type Backend string

// The backends.
const (
	Auto          Backend = "auto"
	ConfigMap     Backend = "config_map"
	AccessEntries Backend = "access_entries"
)

// Options are those of eks_aws_auth.
type Options struct {
	ClusterName  string
	State        ansible.State
	Backend      Backend
	Roles, Users []Identity
	Accounts     []string
	Purge        bool
	AllowLockout bool
	WaitTimeout  time.Duration
}

// Declare implements ansible.Declarer.
func (o *Options) Declare() []ansible.Option {
	identities := ansible.ListOf(ansible.Dict[Identity]().Shorthand("arn"))
	return []ansible.Option{
		ansible.Bind("cluster_name", &o.ClusterName, cloud.ClusterName, "The cluster.").Required(),
		ansible.BindState(&o.State, "Whether the identities that are listed may enter."),
		ansible.Bind("backend", &o.Backend, ansible.Choice(Auto, ConfigMap, AccessEntries),
			"Where to admit them. V(auto) uses access entries if the cluster allows them, and removes identities from both places.").Default(string(Auto)),
		ansible.Bind("roles", &o.Roles, identities, "IAM roles."),
		ansible.Bind("users", &o.Users, identities, "IAM users."),
		ansible.Bind("accounts", &o.Accounts, ansible.SetOf(cloud.AccountID), "Accounts whose every principal is admitted, with no groups. Only the ConfigMap can hold these."),
		ansible.Bind("purge", &o.Purge, ansible.Bool,
			"Whether identities that a given O(roles), O(users) or O(accounts) leaves out are removed. Nodes, Fargate and service-linked roles stay.").Default(false),
		ansible.Bind("allow_lockout", &o.AllowLockout, ansible.Bool, "Whether rights may be taken from the caller, or from nodes that are running.").Default(false),
		ansible.Bind("wait_timeout", &o.WaitTimeout, ansible.Seconds, "How many seconds to wait for a cluster that is still being created.").Default(1200),
	}
}

// Validate holds the rules that span several options.
func (o *Options) Validate() error {
	var errs []error
	seen := map[principal]bool{}
	for i, identity := range o.identities() {
		switch inRoles := i < len(o.Roles); {
		case inRoles && !isRole(identity.ARN):
			errs = append(errs, fmt.Errorf("roles: %s is not a role; list it under users", identity.ARN))
		case !inRoles && isRole(identity.ARN):
			errs = append(errs, fmt.Errorf("users: %s is a role; list it under roles", identity.ARN))
		case seen[principalOf(identity.ARN)]:
			errs = append(errs, fmt.Errorf("%s is listed twice", identity.ARN))
		}
		seen[principalOf(identity.ARN)] = true
	}
	switch {
	case o.Purge && o.State == ansible.Absent:
		errs = append(errs, errors.New("purge does not go with state absent: list those who stay, with state present"))
	case o.Purge && o.Roles == nil && o.Users == nil && o.Accounts == nil:
		errs = append(errs, errors.New("purge needs roles, users or accounts; an empty list removes all of its kind"))
	}
	if o.Backend != Auto {
		errs = append(errs, o.fit(o.Backend))
	}
	return errors.Join(errs...)
}

// ValidateFor refuses, offline, what a cluster in the given mode cannot hold.
func (o *Options) ValidateFor(mode types.AuthenticationMode) error {
	switch {
	case o.Backend == ConfigMap && mode == types.AuthenticationModeApi:
		return errors.New("backend: a cluster in mode API ignores aws-auth; use access_entries")
	case o.Backend == AccessEntries && mode == types.AuthenticationModeConfigMap:
		return errors.New("backend: a cluster in mode CONFIG_MAP has no access entries; set its authentication_mode to API_AND_CONFIG_MAP first")
	case len(o.Accounts) > 0 && o.State == ansible.Present && mode == types.AuthenticationModeApi:
		return errors.New("accounts: only aws-auth can admit a whole account, and a cluster in mode API ignores it; list the roles and users")
	}
	return o.fit(o.backendFor(mode))
}

func (o *Options) backendFor(mode types.AuthenticationMode) Backend {
	switch {
	case o.Backend != Auto:
		return o.Backend
	case mode == types.AuthenticationModeConfigMap:
		return ConfigMap
	}
	return AccessEntries
}

func (o *Options) fit(backend Backend) error {
	if o.State == ansible.Absent {
		return nil
	}
	var errs []error
	if o.Backend == AccessEntries && len(o.Accounts) > 0 {
		errs = append(errs, errors.New("accounts: an access entry cannot admit a whole account; list the roles and users"))
	}
	for _, identity := range o.identities() {
		if err := identity.fit(backend); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", identity.ARN, err))
		}
	}
	return errors.Join(errs...)
}

func (o *Options) identities() []Identity { return slices.Concat(o.Roles, o.Users) }

// Run implements cloud.Task.
func (o *Options) Run(ctx context.Context, session *cloud.Session) (ansible.Values, error) {
	if o.State == ansible.Absent {
		if cluster, err := session.FindCluster(ctx, o.ClusterName); cluster == nil {
			return nil, err
		}
	}
	cluster, err := session.AwaitCluster(ctx, o.ClusterName, o.WaitTimeout)
	if err != nil {
		return nil, err
	}
	access, err := Open(ctx, session, cluster)
	if err != nil {
		return nil, err
	}
	access.cluster = cmp.Or(access.cluster, o.ClusterName)
	// The mode of a cluster that is yet to be made is unknown, so nothing can be refused for it.
	if err := o.ValidateFor(access.mode); err != nil && !access.unborn {
		return nil, err
	}
	change := &change{Access: access, wanted: o, backend: o.backendFor(access.mode), previous: ansible.Values{}}
	plan, err := change.plan(ctx)
	if err != nil {
		return nil, err
	}
	values := ansible.Values{"backend": change.backend}
	if len(plan) > 0 {
		values["previous"] = change.previous
	}
	return values, session.Apply(ctx, plan)
}
