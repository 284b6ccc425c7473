package cloud

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// DefaultRoute is nil for a subnet that has none that works. A subnet with no table of its own uses the main one.
func DefaultRoute(tables []types.RouteTable, subnetID string) *types.Route {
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

// IsPublic tells whether a route, which may be nil, leads to an internet gateway.
func IsPublic(route *types.Route) bool {
	return route != nil && strings.HasPrefix(aws.ToString(route.GatewayId), "igw-")
}

// SourceAddresses are those from which an instance's requests come along a route. There are none if we cannot tell, as
// behind a transit gateway.
func SourceAddresses(publicIP string, route *types.Route, gateways []types.NatGateway) (addresses []netip.Addr) {
	add := func(text string) {
		if address, err := netip.ParseAddr(text); err == nil {
			addresses = append(addresses, address)
		}
	}
	if IsPublic(route) {
		add(publicIP)
	}
	for _, gateway := range gateways {
		if route != nil && aws.ToString(route.NatGatewayId) == aws.ToString(gateway.NatGatewayId) {
			for _, address := range gateway.NatGatewayAddresses {
				add(aws.ToString(address.PublicIp))
			}
		}
	}
	return addresses
}
