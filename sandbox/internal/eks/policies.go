package eks

import (
	"cmp"
	"path"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/windlass-eks/windlass/sandbox/internal/world"
)

type permission = authorizationv1.ResourceAttributes

// accessPolicies keep to the outlines of EKS's own, which follow Kubernetes' admin, edit and view roles.
var accessPolicies = map[string]func(permission) bool{
	"AmazonEKSClusterAdminPolicy":    func(permission) bool { return true },
	"AmazonEKSAdminViewPolicy":       reads,
	"AmazonEKSClusterInsightsPolicy": reads,
	"AmazonEKSAdminPolicy":           func(p permission) bool { return views(p) || edits(p) || grants(p) },
	"AmazonEKSEditPolicy":            func(p permission) bool { return views(p) || edits(p) },
	"AmazonEKSViewPolicy":            views,
}

var workloadGroups = []string{"", "apps", "batch", "autoscaling", "policy", "networking.k8s.io", "discovery.k8s.io"}

func reads(p permission) bool { return slices.Contains([]string{"get", "list", "watch"}, p.Verb) }

func ofWorkloads(p permission, except ...string) bool {
	return slices.Contains(workloadGroups, p.Group) && !slices.Contains(append(except, "nodes", "persistentvolumes"), p.Resource)
}

func views(p permission) bool { return reads(p) && ofWorkloads(p, "secrets") }

func edits(p permission) bool { return ofWorkloads(p, "namespaces", "resourcequotas", "limitranges") }

func grants(p permission) bool {
	return (p.Resource == "roles" || p.Resource == "rolebindings") && p.Verb != "escalate" && p.Verb != "bind"
}

// allows judges a request for a resource or, where asked is nil, for a plain path.
func allows(associated types.AssociatedAccessPolicy, asked *permission) bool {
	name, everywhere := path.Base(*associated.PolicyArn), associated.AccessScope.Type == types.AccessScopeTypeCluster
	if asked == nil {
		return everywhere && name == "AmazonEKSClusterAdminPolicy"
	}
	inScope := everywhere || slices.ContainsFunc(associated.AccessScope.Namespaces, func(pattern string) bool {
		matched, _ := path.Match(pattern, asked.Namespace)
		return matched && asked.Namespace != ""
	})
	return inScope && accessPolicies[name](*asked)
}

func policyARN(scope world.Scope, name string) string {
	return "arn:" + scope.Partition() + ":eks::aws:cluster-access-policy/" + name
}

func (e *accessEntry) associate(arn string, scope *types.AccessScope) types.AssociatedAccessPolicy {
	now := time.Now()
	e.policies[arn] = types.AssociatedAccessPolicy{
		PolicyArn: &arn, AssociatedAt: cmp.Or(e.policies[arn].AssociatedAt, &now), ModifiedAt: &now,
		AccessScope: &types.AccessScope{Type: scope.Type, Namespaces: orEmpty(scope.Namespaces)},
	}
	return e.policies[arn]
}

func (c *call) listAccessPolicies(in *sdk.ListAccessPoliciesInput) (*sdk.ListAccessPoliciesOutput, error) {
	names, next, err := pageOfNames(c, sortedKeys(accessPolicies), in.MaxResults, in.NextToken)
	out := &sdk.ListAccessPoliciesOutput{NextToken: next}
	for _, name := range names {
		out.AccessPolicies = append(out.AccessPolicies, types.AccessPolicy{Name: &name, Arn: new(policyARN(c.Scope, name))})
	}
	return out, err
}

func (c *cluster) associateAccessPolicy(_ *call, in *sdk.AssociateAccessPolicyInput) (*sdk.AssociateAccessPolicyOutput, error) {
	entry, err := c.entry(*in.PrincipalArn)
	arn, scope := aws.ToString(in.PolicyArn), orZero(in.AccessScope)
	switch {
	case err != nil:
		return nil, err
	case *entry.Type != standardEntry && *entry.Type != "EC2":
		return nil, invalidParameter(`This operation can only be performed on Access Entries with a type of "STANDARD".`)
	case accessPolicies[path.Base(arn)] == nil || arn != policyARN(c.Scope, path.Base(arn)):
		return nil, notFound("The specified policyArn could not be found.")
	case scope.Type == "" || !known(scope.Type) || (scope.Type == types.AccessScopeTypeNamespace) != (len(scope.Namespaces) > 0):
		return nil, invalidParameter("The access scope must be of type cluster with no namespaces, or of type namespace with some.")
	}
	return &sdk.AssociateAccessPolicyOutput{ClusterName: c.Name, PrincipalArn: in.PrincipalArn, AssociatedAccessPolicy: new(entry.associate(arn, &scope))}, nil
}

func (c *cluster) listAssociatedAccessPolicies(call *call, in *sdk.ListAssociatedAccessPoliciesInput) (*sdk.ListAssociatedAccessPoliciesOutput, error) {
	entry, err := c.entry(*in.PrincipalArn)
	if err != nil {
		return nil, err
	}
	arns, next, err := pageOfNames(call, sortedKeys(entry.policies), in.MaxResults, in.NextToken)
	policies := make([]types.AssociatedAccessPolicy, len(arns))
	for i, arn := range arns {
		policies[i] = entry.policies[arn]
	}
	return &sdk.ListAssociatedAccessPoliciesOutput{ClusterName: c.Name, PrincipalArn: in.PrincipalArn, AssociatedAccessPolicies: policies, NextToken: next}, err
}

func (c *cluster) disassociateAccessPolicy(_ *call, in *sdk.DisassociateAccessPolicyInput) (*sdk.DisassociateAccessPolicyOutput, error) {
	entry, err := c.entry(*in.PrincipalArn)
	if err != nil {
		return nil, err
	}
	if _, associated := entry.policies[*in.PolicyArn]; !associated {
		return nil, notFound("The specified policyArn is not associated with the access entry.")
	}
	delete(entry.policies, *in.PolicyArn)
	return &sdk.DisassociateAccessPolicyOutput{}, nil
}
