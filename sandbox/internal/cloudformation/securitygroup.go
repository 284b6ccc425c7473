package cloudformation

import (
	"reflect"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

type securityGroupProperties struct {
	GroupName, GroupDescription, VpcId        *string //nolint:staticcheck // the template's spelling
	SecurityGroupIngress, SecurityGroupEgress []rule
	Tags                                      []types.Tag
}

//nolint:staticcheck // the fields have the template's spelling
type rule struct {
	GroupId, IpProtocol, Description                  *string
	FromPort, ToPort                                  *int32
	CidrIp, CidrIpv6                                  *string
	SourceSecurityGroupId, DestinationSecurityGroupId *string
}

// egress is what a group has: everything, until the template names a rule.
func (p *securityGroupProperties) egress() []rule {
	if len(p.SecurityGroupEgress) == 0 {
		return []rule{{IpProtocol: new("-1"), CidrIp: new("0.0.0.0/0")}}
	}
	return p.SecurityGroupEgress
}

func (r rule) permissions() []types.IpPermission {
	permission := types.IpPermission{IpProtocol: r.IpProtocol, FromPort: r.FromPort, ToPort: r.ToPort}
	switch {
	case r.CidrIp != nil:
		permission.IpRanges = []types.IpRange{{CidrIp: r.CidrIp, Description: r.Description}}
	case r.CidrIpv6 != nil:
		permission.Ipv6Ranges = []types.Ipv6Range{{CidrIpv6: r.CidrIpv6, Description: r.Description}}
	case r.SourceSecurityGroupId != nil:
		permission.UserIdGroupPairs = []types.UserIdGroupPair{{GroupId: r.SourceSecurityGroupId, Description: r.Description}}
	default:
		permission.UserIdGroupPairs = []types.UserIdGroupPair{{GroupId: r.DestinationSecurityGroupId, Description: r.Description}}
	}
	return []types.IpPermission{permission}
}

// without returns the permissions of the rules that others lacks.
func without(rules, others []rule) []types.IpPermission {
	var permissions []types.IpPermission
	for _, r := range rules {
		if !slices.ContainsFunc(others, func(other rule) bool { return reflect.DeepEqual(r, other) }) {
			permissions = append(permissions, r.permissions()...)
		}
	}
	return permissions
}

func (c *cloud) createSecurityGroup(res *resource) error {
	p, err := read[securityGroupProperties](res)
	if err != nil {
		return err
	}
	created, err := c.ec2.CreateSecurityGroup(c.ctx, &ec2.CreateSecurityGroupInput{GroupName: c.nameOr(p.GroupName, res), Description: p.GroupDescription, VpcId: p.VpcId})
	if err != nil {
		return err
	}
	vpc, _ := res.properties["VpcId"].(string)
	res.id, res.attributes = *created.GroupId, map[string]string{"GroupId": *created.GroupId, "VpcId": vpc}
	return c.updateSecurityGroup(&resource{}, res)
}

func (c *cloud) updateSecurityGroup(old, res *resource) error {
	p, err := read[securityGroupProperties](res)
	before, _ := read[securityGroupProperties](old) // properties that were refused made no rules
	if gone := without(before.SecurityGroupIngress, p.SecurityGroupIngress); err == nil && len(gone) > 0 {
		_, err = c.ec2.RevokeSecurityGroupIngress(c.ctx, &ec2.RevokeSecurityGroupIngressInput{GroupId: &res.id, IpPermissions: gone})
	}
	if gone := without(before.egress(), p.egress()); ignoreMissing(err) == nil && len(gone) > 0 {
		_, err = c.ec2.RevokeSecurityGroupEgress(c.ctx, &ec2.RevokeSecurityGroupEgressInput{GroupId: &res.id, IpPermissions: gone})
	}
	err = ignoreMissing(err) // a rollback revokes rules that the failed update never made
	if added := without(p.SecurityGroupIngress, before.SecurityGroupIngress); err == nil && len(added) > 0 {
		_, err = c.ec2.AuthorizeSecurityGroupIngress(c.ctx, &ec2.AuthorizeSecurityGroupIngressInput{GroupId: &res.id, IpPermissions: added})
	}
	if added := without(p.egress(), before.egress()); err == nil && len(added) > 0 {
		_, err = c.ec2.AuthorizeSecurityGroupEgress(c.ctx, &ec2.AuthorizeSecurityGroupEgressInput{GroupId: &res.id, IpPermissions: added})
	}
	if err != nil {
		return err
	}
	return c.retag(old, before.Tags, res, p.Tags)
}

// removeSecurityGroup fails at once on a group in use, where CloudFormation would first retry for a quarter of an hour.
func (c *cloud) removeSecurityGroup(res *resource) error {
	_, err := c.ec2.DeleteSecurityGroup(c.ctx, &ec2.DeleteSecurityGroupInput{GroupId: &res.id})
	return err
}

func (c *cloud) createIngress(res *resource) error {
	r, err := read[rule](res)
	if err != nil {
		return err
	}
	created, err := c.ec2.AuthorizeSecurityGroupIngress(c.ctx, &ec2.AuthorizeSecurityGroupIngressInput{GroupId: r.GroupId, IpPermissions: r.permissions()})
	if err != nil {
		return err
	}
	res.id = *created.SecurityGroupRules[0].SecurityGroupRuleId
	res.attributes = map[string]string{"Id": res.id}
	return nil
}

// updateIngress has only the description to change.
func (c *cloud) updateIngress(_, res *resource) error {
	r, err := read[rule](res)
	if err != nil {
		return err
	}
	_, err = c.ec2.UpdateSecurityGroupRuleDescriptionsIngress(c.ctx, &ec2.UpdateSecurityGroupRuleDescriptionsIngressInput{GroupId: r.GroupId, IpPermissions: r.permissions()})
	return err
}

func (c *cloud) removeIngress(res *resource) error {
	r, err := read[rule](res)
	if err != nil {
		return err
	}
	_, err = c.ec2.RevokeSecurityGroupIngress(c.ctx, &ec2.RevokeSecurityGroupIngressInput{GroupId: r.GroupId, IpPermissions: r.permissions()})
	return err
}
