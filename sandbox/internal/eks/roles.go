package eks

import (
	"cmp"
	"context"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/tidwall/gjson"

	"github.com/windlass-eks/windlass/sandbox/internal/awsauth"
	"github.com/windlass-eks/windlass/sandbox/internal/wire"
	"github.com/windlass-eks/windlass/sandbox/internal/world"
)

var principalARN = regexp.MustCompile(`^arn:[\w-]+:iam::\d{12}:(root|(user|role)/.+)$`)

// principal is an IAM user or role. The id tells it from a later one of the same name.
type principal struct{ arn, id string }

// findRole returns nil if the cluster's account has no such role.
func (c *cluster) findRole(ctx context.Context, arn string) (*iamtypes.Role, error) {
	if !strings.HasPrefix(arn, c.GlobalARN("iam", "role/")) {
		return nil, nil
	}
	reply, err := c.iam.GetRole(ctx, &iam.GetRoleInput{RoleName: new(path.Base(arn))})
	if err != nil {
		return nil, wire.IgnoreAbsent(reply, err)
	}
	return reply.Role, nil
}

// requireRole finds a role that the service may assume.
func (c *cluster) requireRole(ctx context.Context, arn, service string) (*iamtypes.Role, error) {
	role, err := c.findRole(ctx, arn)
	switch {
	case err != nil:
		return nil, err
	case role == nil:
		return nil, invalidParameter("Role with arn: %s, could not be assumed because it does not exist or the trusted entity is not correct", arn)
	case !trusts(role, service):
		return nil, invalidParameter("Role could not be assumed because the trusted entity is not correct: %s must trust %s", arn, service)
	}
	return role, nil
}

func trusts(role *iamtypes.Role, service string) bool {
	document := aws.ToString(role.AssumeRolePolicyDocument)
	if decoded, err := url.PathUnescape(document); err == nil {
		document = decoded
	}
	return slices.ContainsFunc(gjson.Get(document, "Statement").Array(), func(statement gjson.Result) bool {
		return statement.Get("Effect").Str == "Allow" && slices.ContainsFunc(statement.Get("Principal.Service").Array(), func(named gjson.Result) bool {
			return strings.TrimSuffix(named.Str, ".cn") == service
		})
	})
}

func (c *cluster) checkClusterRole(ctx context.Context) error {
	role, err := c.requireRole(ctx, *c.RoleArn, "eks.amazonaws.com")
	if err != nil {
		return err
	}
	if !c.world.RoleUsable(c.Account, *c.RoleArn) {
		return invalidParameter("Error in role params")
	}
	attached, err := c.iam.ListAttachedRolePolicies(ctx, &iam.ListAttachedRolePoliciesInput{RoleName: role.RoleName})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(attached.AttachedPolicies, func(p iamtypes.AttachedPolicy) bool { return *p.PolicyName == "AmazonEKSClusterPolicy" }) {
		return invalidParameter("The provided role doesn't have the Amazon EKS Managed Policies associated with it. Please ensure the following policy is attached: AmazonEKSClusterPolicy")
	}
	return nil
}

// principalOf names the caller as an access entry would: a session by its role, path included.
func (c *cluster) principalOf(ctx context.Context, caller world.Caller) principal {
	id, _, _ := strings.Cut(caller.UserID, ":")
	found := principal{arn: awsauth.Canonical(caller.ARN), id: id}
	if role, _ := c.findRole(ctx, found.arn); role != nil {
		found.arn = *role.Arn
	}
	return found
}

// findPrincipal checks the subject of a new access entry. Another account's cannot be looked up, and is taken on trust.
func (c *cluster) findPrincipal(ctx context.Context, arn string) (principal, error) {
	invalid := invalidParameter("The specified principalArn is invalid: invalid principal.")
	switch {
	case !principalARN.MatchString(arn):
		return principal{}, invalidParameter("The principalArn parameter format is not valid")
	case strings.Contains(arn, ":role/aws-service-role/"):
		return principal{}, invalidParameter("The caller is not allowed to modify access entries with a principalArn value of a Service Linked Role")
	case !strings.HasPrefix(arn, "arn:"+c.Partition()+":"):
		return principal{}, invalid
	case strings.HasPrefix(arn, c.GlobalARN("iam", "role/")):
		role, err := c.findRole(ctx, arn)
		if err != nil || role == nil || *role.Arn != arn || !c.world.RoleUsable(c.Account, arn) {
			return principal{}, cmp.Or(err, invalid)
		}
		return principal{arn: arn, id: *role.RoleId}, nil
	case strings.HasPrefix(arn, c.GlobalARN("iam", "user/")):
		reply, err := c.iam.GetUser(ctx, &iam.GetUserInput{UserName: new(path.Base(arn))})
		if err != nil {
			return principal{}, cmp.Or(wire.IgnoreAbsent(reply, err), invalid)
		}
		return principal{arn: arn, id: *reply.User.UserId}, nil
	default:
		return principal{arn: arn}, nil
	}
}

// is reports whether p, as recorded, is the one that now asks.
func (p principal) is(asking principal) bool {
	return awsauth.Canonical(p.arn) == awsauth.Canonical(asking.arn) && (p.id == "" || p.id == asking.id)
}
