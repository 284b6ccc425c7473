package network

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/windlass-eks/windlass/modules/internal/balancer"
	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
)

// An Occupant is something in the VPC that is no part of the network, and keeps it from being deleted.
type Occupant struct {
	Kind, ID, Owner string
	Tie             Tie
}

func (o Occupant) String() string { return fmt.Sprintf("%s %s (%s)", o.Kind, o.ID, o.Owner) }

// A Tie says what will take an occupant away.
type Tie int

// The ties.
const (
	Foreign   Tie = iota // only its owner
	OfCluster            // deleting the cluster and sweeping up after it
	Leaving              // AWS, which is already releasing it
)

// A survey is what the VPC holds beside the kinds of resource that a network is made of.
type survey struct {
	*found
	live       *ekstypes.Cluster // nil unless the cluster of that name is in this VPC
	interfaces []types.NetworkInterface
	instances  []types.Instance
	endpoints  []types.VpcEndpoint
	balancers  []balancer.Balancer
	attached   []Occupant
}

func findOccupants(ctx context.Context, session *cloud.Session, found *found) ([]Occupant, error) {
	s, vpcID := survey{found: found}, *found.vpc.VpcId
	inVPC := cloud.Filter("vpc-id", vpcID)
	err := converge.Together(
		func() (err error) { s.instances, err = session.InstancesWhere(ctx, inVPC); return err },
		func() (err error) { s.endpoints, err = session.VPCEndpoints(ctx, inVPC); return err },
		func() (err error) { s.attached, err = found.findAttached(ctx, session); return err },
		func() error {
			cluster, err := session.FindCluster(ctx, found.cluster)
			if cluster != nil && cluster.ResourcesVpcConfig != nil && aws.ToString(cluster.ResourcesVpcConfig.VpcId) == vpcID {
				s.live = cluster
			}
			return err
		},
		func() (err error) {
			if s.interfaces, err = session.NetworkInterfaces(ctx, inVPC); slices.ContainsFunc(s.interfaces, balancer.IsInterface) {
				s.balancers, err = balancer.List(ctx, session, vpcID)
			}
			return err
		},
	)
	if err != nil {
		return nil, err
	}
	occupants := slices.Concat(s.workloads(), s.looseInterfaces(), s.otherParts(), s.attached)
	for i, occupant := range occupants {
		// EKS takes its own group and interfaces away as it deletes a cluster.
		if occupant.Tie == OfCluster && s.live != nil && s.live.Status == ekstypes.ClusterStatusDeleting {
			occupants[i].Tie = Leaving
		}
	}
	return occupants, nil
}

// tagged judges a resource by its tags. about is what it says of itself, and may be empty.
func (f *found) tagged(kind, id, about string, tags cloud.Tags) Occupant {
	if tags.MadeFor(f.cluster) {
		return Occupant{kind, id, "cluster " + f.cluster + "'s; destroy_eks.yaml removes it", OfCluster}
	}
	return Occupant{kind, id, tags.Owner(about), Foreign}
}

func (s survey) workloads() (occupants []Occupant) {
	if s.live != nil {
		occupants = append(occupants, Occupant{"cluster", s.cluster, string(s.live.Status), OfCluster})
	}
	for _, instance := range s.instances {
		occupant := s.tagged("instance", *instance.InstanceId, "", cloud.EC2Tags(instance.Tags))
		if instance.State.Name == types.InstanceStateNameShuttingDown {
			occupant.Owner, occupant.Tie = "shutting down", Leaving
		}
		if instance.State.Name != types.InstanceStateNameTerminated {
			occupants = append(occupants, occupant)
		}
	}
	for _, one := range s.balancers {
		occupants = append(occupants, s.tagged(one.Kind, one.Name, "", one.Tags))
	}
	for _, endpoint := range s.endpoints {
		occupant := s.tagged("VPC endpoint", *endpoint.VpcEndpointId, aws.ToString(endpoint.ServiceName), cloud.EC2Tags(endpoint.Tags))
		switch state := strings.ToLower(string(endpoint.State)); {
		case state == "deleted":
			continue
		case state == "deleting":
			occupant.Tie = Leaving
		case IsGuardDutyEndpoint(endpoint):
			occupant.Tie = OfCluster
		}
		occupants = append(occupants, occupant)
	}
	return occupants
}

// IsGuardDutyEndpoint tells whether GuardDuty made an endpoint, as it does in each VPC whose nodes it monitors.
func IsGuardDutyEndpoint(endpoint types.VpcEndpoint) bool {
	return strings.Contains(aws.ToString(endpoint.ServiceName), ".guardduty-data")
}

// IsGuardDutyGroup tells whether a security group is that of GuardDuty's endpoint.
func IsGuardDutyGroup(group types.SecurityGroup) bool {
	return strings.HasPrefix(aws.ToString(group.GroupName), "GuardDutyManagedSecurityGroup-")
}

func (f *found) ofOwnNAT(item types.NetworkInterface) bool {
	return slices.ContainsFunc(f.nats, func(nat types.NatGateway) bool {
		return f.owns(nat.Tags) && strings.HasSuffix(aws.ToString(item.Description), " "+*nat.NatGatewayId)
	})
}

// accountedFor tells whether an interface goes with something that is listed in its own right.
func (s survey) accountedFor(item types.NetworkInterface) bool {
	return s.ofOwnNAT(item) ||
		slices.ContainsFunc(s.balancers, func(one balancer.Balancer) bool { return one.Holds(item) }) ||
		slices.ContainsFunc(s.endpoints, func(one types.VpcEndpoint) bool {
			return !strings.EqualFold(string(one.State), "deleted") && slices.Contains(one.NetworkInterfaceIds, *item.NetworkInterfaceId)
		}) ||
		slices.ContainsFunc(s.instances, func(one types.Instance) bool {
			return *one.InstanceId == cloud.InstanceOf(item) && one.State.Name != types.InstanceStateNameTerminated
		})
}

func (s survey) looseInterfaces() (occupants []Occupant) {
	for _, item := range s.interfaces {
		if s.accountedFor(item) {
			continue
		}
		occupant := Occupant{"network interface", *item.NetworkInterfaceId, interfaceOwner(item), Foreign}
		switch held := aws.ToBool(item.RequesterManaged); {
		case cloud.InstanceOf(item) != "", held && (balancer.IsInterface(item) || item.InterfaceType == types.NetworkInterfaceTypeVpcEndpoint):
			occupant.Tie = Leaving // what it belonged to is gone
		case cloud.OfControlPlane(item, s.cluster) && s.live == nil && item.Status != types.NetworkInterfaceStatusAvailable:
			occupant.Tie = Leaving
		case cloud.InterfaceMadeFor(item, s.cluster):
			occupant.Tie = OfCluster
		}
		occupants = append(occupants, occupant)
	}
	return occupants
}

func interfaceOwner(item types.NetworkInterface) string {
	about := []string{aws.ToString(item.Description), cloud.InstanceOf(item)}
	if item.RequesterId != nil {
		about = append(about, "requested by "+*item.RequesterId)
	} else if item.OwnerId != nil {
		about = append(about, "account "+*item.OwnerId)
	}
	return cloud.EC2Tags(item.TagSet).Owner(about...)
}

// otherParts are the subnets, tables, groups and addresses that are not the network's, or that something else holds.
func (s survey) otherParts() (occupants []Occupant) {
	for _, subnet := range s.subnets {
		if !s.owns(subnet.Tags) {
			occupants = append(occupants, Occupant{"subnet", *subnet.SubnetId, cloud.EC2Tags(subnet.Tags).Owner(aws.ToString(subnet.CidrBlock)), Foreign})
		}
	}
	for _, table := range s.tables {
		isMain := slices.ContainsFunc(table.Associations, func(association types.RouteTableAssociation) bool { return aws.ToBool(association.Main) })
		if !s.owns(table.Tags) && !isMain {
			occupants = append(occupants, Occupant{"route table", *table.RouteTableId, cloud.EC2Tags(table.Tags).Owner(), Foreign})
		}
	}
	for _, group := range s.groups {
		occupant := s.tagged("security group", *group.GroupId, aws.ToString(group.GroupName), cloud.EC2Tags(group.Tags))
		if IsGuardDutyGroup(group) {
			occupant.Tie = OfCluster
		}
		if !s.owns(group.Tags) && !isDefault(group) {
			occupants = append(occupants, occupant)
		}
	}
	return occupants
}

// findAttached lists what keeps a VPC in use without having an interface in it.
func (f *found) findAttached(ctx context.Context, session *cloud.Session) ([]Occupant, error) {
	vpcID := *f.vpc.VpcId
	foreign := func(kind string, id *string, tags []types.Tag, about ...string) Occupant {
		return Occupant{kind, *id, cloud.EC2Tags(tags).Owner(about...), Foreign}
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
			gateways, err := session.InternetGateways(ctx, cloud.Filter("attachment.vpc-id", vpcID))
			for _, gateway := range where(gateways, func(gateway types.InternetGateway) bool { return !f.owns(gateway.Tags) }) {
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
				for _, acl := range where(page.NetworkAcls, func(acl types.NetworkAcl) bool { return !aws.ToBool(acl.IsDefault) }) {
					occupants = append(occupants, foreign("network ACL", acl.NetworkAclId, acl.Tags))
				}
				return occupants
			})
		},
	}, func(list func() ([]Occupant, error)) ([]Occupant, error) { return list() })
	return slices.Concat(lists...), err
}
