package cluster

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
)

// A nodeSource is where a node's requests to the public endpoint come from.
type nodeSource struct {
	instanceID string
	hasWayOut  bool
	addresses  []netip.Addr // none if we cannot tell, as behind a transit gateway
}

func (s nodeSource) String() string {
	switch {
	case !s.hasWayOut:
		return "has no way to the internet"
	case len(s.addresses) == 0:
		return "comes from an address outside this VPC"
	}
	return fmt.Sprint("comes from ", s.addresses)
}

func (c controlPlane) nodeSources(ctx context.Context, vpcID string) (sources []nodeSource, err error) {
	inVPC := []types.Filter{cloud.Filter("vpc-id", vpcID)}
	var instances []types.Instance
	var tables []types.RouteTable
	var gateways []types.NatGateway
	err = converge.Together(
		func() (err error) { instances, err = c.session.ClusterInstances(ctx, c.wanted.Name); return err },
		func() (err error) {
			pages := ec2.NewDescribeRouteTablesPaginator(c.session.EC2, &ec2.DescribeRouteTablesInput{Filters: inVPC})
			tables, err = cloud.List(ctx, "route tables", pages, func(page *ec2.DescribeRouteTablesOutput) []types.RouteTable { return page.RouteTables })
			return err
		},
		func() (err error) {
			pages := ec2.NewDescribeNatGatewaysPaginator(c.session.EC2, &ec2.DescribeNatGatewaysInput{Filter: inVPC})
			gateways, err = cloud.List(ctx, "NAT gateways", pages, func(page *ec2.DescribeNatGatewaysOutput) []types.NatGateway { return page.NatGateways })
			return err
		},
	)
	for _, instance := range instances {
		if instance.State.Name == types.InstanceStateNameRunning {
			sources = append(sources, sourceOf(instance, defaultRoute(tables, aws.ToString(instance.SubnetId)), gateways))
		}
	}
	return sources, err
}

// defaultRoute is nil for a subnet that has none. A subnet with no table of its own uses the main one.
func defaultRoute(tables []types.RouteTable, subnetID string) *types.Route {
	var routes []types.Route
	for _, table := range tables {
		for _, association := range table.Associations {
			if aws.ToString(association.SubnetId) == subnetID || aws.ToBool(association.Main) && routes == nil {
				routes = table.Routes
			}
		}
	}
	at := slices.IndexFunc(routes, func(route types.Route) bool {
		return aws.ToString(route.DestinationCidrBlock) == "0.0.0.0/0" && route.State != types.RouteStateBlackhole
	})
	if at < 0 {
		return nil
	}
	return &routes[at]
}

func sourceOf(instance types.Instance, route *types.Route, gateways []types.NatGateway) nodeSource {
	source := nodeSource{instanceID: aws.ToString(instance.InstanceId), hasWayOut: route != nil}
	add := func(text *string) {
		if address, err := netip.ParseAddr(aws.ToString(text)); err == nil {
			source.addresses = append(source.addresses, address)
		}
	}
	if route != nil && strings.HasPrefix(aws.ToString(route.GatewayId), "igw-") {
		add(instance.PublicIpAddress)
		source.hasWayOut = len(source.addresses) > 0
	}
	for _, gateway := range gateways {
		for _, address := range gateway.NatGatewayAddresses {
			if route != nil && aws.ToString(route.NatGatewayId) == aws.ToString(gateway.NatGatewayId) {
				add(address.PublicIp)
			}
		}
	}
	return source
}
