package occupant

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
)

// findAttached lists what keeps a VPC in use without having an interface in it.
func (h Home) findAttached(ctx context.Context, session *cloud.Session) ([]Occupant, error) {
	vpcID := h.VPC
	foreign := func(kind Kind, id *string, tags []types.Tag, about ...string) Occupant {
		return Occupant{Kind: kind, ID: *id, Owner: cloud.EC2Tags(tags).Owner(about...)}
	}
	peerings := func(side string) func() ([]Occupant, error) {
		return func() ([]Occupant, error) {
			pages := ec2.NewDescribeVpcPeeringConnectionsPaginator(session.EC2, &ec2.DescribeVpcPeeringConnectionsInput{
				Filters: []types.Filter{cloud.Filter(side+"-vpc-info.vpc-id", vpcID), cloud.Filter("status-code", "active")},
			})
			return cloud.List(ctx, "peering connections", pages, func(page *ec2.DescribeVpcPeeringConnectionsOutput) (occupants []Occupant) {
				for _, peering := range page.VpcPeeringConnections {
					ends := aws.ToString(peering.RequesterVpcInfo.VpcId) + " to " + aws.ToString(peering.AccepterVpcInfo.VpcId)
					occupants = append(occupants, foreign("peering connection", peering.VpcPeeringConnectionId, peering.Tags, ends))
				}
				return occupants
			})
		}
	}
	lists, err := converge.Map([]func() ([]Occupant, error){
		peerings("requester"), peerings("accepter"),
		func() (occupants []Occupant, err error) {
			subnets, err := session.SubnetsWhere(ctx, cloud.Filter("vpc-id", vpcID))
			for _, subnet := range slices.DeleteFunc(subnets, func(subnet types.Subnet) bool { return h.isPart(subnet.Tags) }) {
				occupants = append(occupants, foreign("subnet", subnet.SubnetId, subnet.Tags, aws.ToString(subnet.CidrBlock)))
			}
			return occupants, err
		},
		func() (occupants []Occupant, err error) {
			tables, err := session.RouteTables(ctx, cloud.Filter("vpc-id", vpcID))
			for _, table := range slices.DeleteFunc(tables, func(table types.RouteTable) bool { return h.isPart(table.Tags) || isMain(table) }) {
				occupants = append(occupants, foreign("route table", table.RouteTableId, table.Tags))
			}
			return occupants, err
		},
		func() (occupants []Occupant, err error) {
			gateways, err := session.InternetGateways(ctx, cloud.Filter("attachment.vpc-id", vpcID))
			for _, gateway := range slices.DeleteFunc(gateways, func(gateway types.InternetGateway) bool { return h.isPart(gateway.Tags) }) {
				occupants = append(occupants, foreign("internet gateway", gateway.InternetGatewayId, gateway.Tags))
			}
			return occupants, err
		},
		func() (occupants []Occupant, err error) {
			out, err := session.EC2.DescribeVpnGateways(ctx, &ec2.DescribeVpnGatewaysInput{
				Filters: []types.Filter{cloud.Filter("attachment.vpc-id", vpcID), cloud.Filter("attachment.state", "attached")},
			})
			for _, gateway := range cmp.Or(out, &ec2.DescribeVpnGatewaysOutput{}).VpnGateways {
				occupants = append(occupants, foreign("VPN gateway", gateway.VpnGatewayId, gateway.Tags))
			}
			return occupants, err
		},
		func() ([]Occupant, error) {
			pages := ec2.NewDescribeNetworkAclsPaginator(session.EC2, &ec2.DescribeNetworkAclsInput{Filters: []types.Filter{cloud.Filter("vpc-id", vpcID)}})
			return cloud.List(ctx, "network ACLs", pages, func(page *ec2.DescribeNetworkAclsOutput) (occupants []Occupant) {
				for _, acl := range slices.DeleteFunc(page.NetworkAcls, func(acl types.NetworkAcl) bool { return aws.ToBool(acl.IsDefault) }) {
					occupants = append(occupants, foreign("network ACL", acl.NetworkAclId, acl.Tags))
				}
				return occupants
			})
		},
	}, func(list func() ([]Occupant, error)) ([]Occupant, error) { return list() })
	return slices.Concat(lists...), err
}

func isMain(table types.RouteTable) bool {
	return slices.ContainsFunc(table.Associations, func(association types.RouteTableAssociation) bool { return aws.ToBool(association.Main) })
}
