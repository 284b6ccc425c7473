package cloud

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// These listings go by filter, never by id: a filter that matches nothing is an empty list, where an id is an error.

// List is AllPages with an error that says what was being listed.
func List[Page, Options, Item any](ctx context.Context, what string, pager Pager[Page, Options], items func(Page) []Item) ([]Item, error) {
	all, err := AllPages(ctx, pager, items)
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", what, err)
	}
	return all, nil
}

// VPCs lists the VPCs that pass the filters.
func (s *Session) VPCs(ctx context.Context, filters ...types.Filter) ([]types.Vpc, error) {
	pages := ec2.NewDescribeVpcsPaginator(s.EC2, &ec2.DescribeVpcsInput{Filters: filters})
	return List(ctx, "VPCs", pages, func(page *ec2.DescribeVpcsOutput) []types.Vpc { return page.Vpcs })
}

// SubnetsWhere lists the subnets that pass the filters.
func (s *Session) SubnetsWhere(ctx context.Context, filters ...types.Filter) ([]types.Subnet, error) {
	pages := ec2.NewDescribeSubnetsPaginator(s.EC2, &ec2.DescribeSubnetsInput{Filters: filters})
	return List(ctx, "subnets", pages, func(page *ec2.DescribeSubnetsOutput) []types.Subnet { return page.Subnets })
}

// InternetGateways lists the internet gateways that pass the filters.
func (s *Session) InternetGateways(ctx context.Context, filters ...types.Filter) ([]types.InternetGateway, error) {
	pages := ec2.NewDescribeInternetGatewaysPaginator(s.EC2, &ec2.DescribeInternetGatewaysInput{Filters: filters})
	return List(ctx, "internet gateways", pages, func(page *ec2.DescribeInternetGatewaysOutput) []types.InternetGateway { return page.InternetGateways })
}

// NATGateways lists the NAT gateways that pass the filters.
func (s *Session) NATGateways(ctx context.Context, filters ...types.Filter) ([]types.NatGateway, error) {
	pages := ec2.NewDescribeNatGatewaysPaginator(s.EC2, &ec2.DescribeNatGatewaysInput{Filter: filters})
	return List(ctx, "NAT gateways", pages, func(page *ec2.DescribeNatGatewaysOutput) []types.NatGateway { return page.NatGateways })
}

// RouteTables lists the route tables that pass the filters.
func (s *Session) RouteTables(ctx context.Context, filters ...types.Filter) ([]types.RouteTable, error) {
	pages := ec2.NewDescribeRouteTablesPaginator(s.EC2, &ec2.DescribeRouteTablesInput{Filters: filters})
	return List(ctx, "route tables", pages, func(page *ec2.DescribeRouteTablesOutput) []types.RouteTable { return page.RouteTables })
}

// SecurityGroups lists the security groups that pass the filters.
func (s *Session) SecurityGroups(ctx context.Context, filters ...types.Filter) ([]types.SecurityGroup, error) {
	pages := ec2.NewDescribeSecurityGroupsPaginator(s.EC2, &ec2.DescribeSecurityGroupsInput{Filters: filters})
	return List(ctx, "security groups", pages, func(page *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return page.SecurityGroups })
}

// SecurityGroupRules lists the security group rules that pass the filters.
func (s *Session) SecurityGroupRules(ctx context.Context, filters ...types.Filter) ([]types.SecurityGroupRule, error) {
	pages := ec2.NewDescribeSecurityGroupRulesPaginator(s.EC2, &ec2.DescribeSecurityGroupRulesInput{Filters: filters})
	return List(ctx, "security group rules", pages, func(page *ec2.DescribeSecurityGroupRulesOutput) []types.SecurityGroupRule {
		return page.SecurityGroupRules
	})
}

// NetworkInterfaces lists the network interfaces that pass the filters.
func (s *Session) NetworkInterfaces(ctx context.Context, filters ...types.Filter) ([]types.NetworkInterface, error) {
	pages := ec2.NewDescribeNetworkInterfacesPaginator(s.EC2, &ec2.DescribeNetworkInterfacesInput{Filters: filters})
	return List(ctx, "network interfaces", pages, func(page *ec2.DescribeNetworkInterfacesOutput) []types.NetworkInterface {
		return page.NetworkInterfaces
	})
}

// VPCEndpoints lists the VPC endpoints that pass the filters.
func (s *Session) VPCEndpoints(ctx context.Context, filters ...types.Filter) ([]types.VpcEndpoint, error) {
	pages := ec2.NewDescribeVpcEndpointsPaginator(s.EC2, &ec2.DescribeVpcEndpointsInput{Filters: filters})
	return List(ctx, "VPC endpoints", pages, func(page *ec2.DescribeVpcEndpointsOutput) []types.VpcEndpoint { return page.VpcEndpoints })
}

// Volumes lists the volumes that pass the filters.
func (s *Session) Volumes(ctx context.Context, filters ...types.Filter) ([]types.Volume, error) {
	pages := ec2.NewDescribeVolumesPaginator(s.EC2, &ec2.DescribeVolumesInput{Filters: filters})
	return List(ctx, "volumes", pages, func(page *ec2.DescribeVolumesOutput) []types.Volume { return page.Volumes })
}

// InstancesWhere lists the instances that pass the filters.
func (s *Session) InstancesWhere(ctx context.Context, filters ...types.Filter) ([]types.Instance, error) {
	pages := ec2.NewDescribeInstancesPaginator(s.EC2, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: new(int32(1000))})
	return List(ctx, "instances", pages, func(page *ec2.DescribeInstancesOutput) (instances []types.Instance) {
		for _, reservation := range page.Reservations {
			instances = append(instances, reservation.Instances...)
		}
		return instances
	})
}

// Addresses lists the Elastic IP addresses that pass the filters.
func (s *Session) Addresses(ctx context.Context, filters ...types.Filter) ([]types.Address, error) {
	out, err := s.EC2.DescribeAddresses(ctx, &ec2.DescribeAddressesInput{Filters: filters})
	if err != nil {
		return nil, fmt.Errorf("listing Elastic IP addresses: %w", err)
	}
	return out.Addresses, nil
}
