package cluster

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/windlass-eks/windlass/modules/awsauth"
	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
	"github.com/windlass-eks/windlass/modules/nodegroup"
)

// found is a live cluster, with what else a plan needs to know. Each of the rest is read only when the
// option that it concerns is to change.
type found struct {
	*types.Cluster
	wantedGroupIDs     []string
	oldZones, newZones []string
	groups             []nodegroup.Group
	nodeSources        []nodeSource
	carryOver          converge.Plan // the access entries that stand in for aws-auth
}

// A nodeSource is where a node's requests to the public endpoint come from.
type nodeSource struct {
	instanceID string
	addresses  []netip.Addr // none if we cannot tell
}

func (c controlPlane) survey(ctx context.Context, cluster *types.Cluster) (*found, error) {
	f, wanted, vpc := &found{Cluster: cluster}, c.wanted, cluster.ResourcesVpcConfig
	var reads []func() error
	read := func(needed bool, job func() error) {
		if needed {
			reads = append(reads, job)
		}
	}
	read(wanted.SecurityGroups != nil, func() (err error) {
		f.wantedGroupIDs, err = c.session.SecurityGroupIDs(ctx, aws.ToString(vpc.VpcId), wanted.SecurityGroups)
		return err
	})
	read(wanted.Subnets != nil && !converge.SameSet(wanted.Subnets, vpc.SubnetIds), func() error { return c.readZones(ctx, f) })
	read(wanted.Version != "" && wanted.Version != aws.ToString(cluster.Version), func() (err error) {
		f.groups, err = nodegroup.List(ctx, c.session, wanted.Name)
		return err
	})
	before, after := c.endpoints(cluster)
	read(!after.equal(before) && after.selective(), func() (err error) {
		f.nodeSources, err = c.nodeSources(ctx, aws.ToString(vpc.VpcId))
		return err
	})
	// While aws-auth is in force it needs no stand-in, and an entry would override later edits to it.
	read(wanted.AuthenticationMode == types.AuthenticationModeApi && cloud.AuthenticationMode(cluster) != types.AuthenticationModeApi && cloud.Usable(cluster), func() error {
		access, err := awsauth.Open(ctx, c.session, cluster)
		if err == nil {
			f.carryOver, err = access.PlanMigration(ctx)
		}
		return err
	})
	return f, converge.Together(reads...)
}

func (c controlPlane) readZones(ctx context.Context, f *found) error {
	after, err := c.session.Subnets(ctx, c.wanted.Subnets)
	if len(after) == 0 {
		return err
	}
	if from, to := aws.ToString(f.ResourcesVpcConfig.VpcId), aws.ToString(after[0].VpcId); from != to {
		return converge.Refuse(c.String(), "the VPC of subnets", from, to, rebuild)
	}
	before, err := c.session.Subnets(ctx, f.ResourcesVpcConfig.SubnetIds)
	if err == nil { // a subnet that has been deleted leaves the judgement to EKS
		f.oldZones, f.newZones = cloud.Zones(before), cloud.Zones(after)
	}
	return nil
}

func (c controlPlane) nodeSources(ctx context.Context, vpcID string) ([]nodeSource, error) {
	inVPC := cloud.Filter("vpc-id", vpcID)
	gatewayPages := ec2.NewDescribeNatGatewaysPaginator(c.session.EC2, &ec2.DescribeNatGatewaysInput{Filter: []ec2types.Filter{inVPC, cloud.Filter("state", "available")}})
	gateways, err := cloud.AllPages(ctx, gatewayPages, func(page *ec2.DescribeNatGatewaysOutput) []ec2types.NatGateway { return page.NatGateways })
	if err != nil {
		return nil, fmt.Errorf("listing the NAT gateways: %w", err)
	}
	var translated []netip.Addr
	for _, gateway := range gateways {
		for _, address := range gateway.NatGatewayAddresses {
			translated = appendAddress(translated, address.PublicIp)
		}
	}
	instancePages := ec2.NewDescribeInstancesPaginator(c.session.EC2, &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{
		inVPC, cloud.Filter("tag-key", "kubernetes.io/cluster/"+c.wanted.Name), cloud.Filter("instance-state-name", "pending", "running"),
	}})
	sources, err := cloud.AllPages(ctx, instancePages, func(page *ec2.DescribeInstancesOutput) (sources []nodeSource) {
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				source := nodeSource{aws.ToString(instance.InstanceId), appendAddress(nil, instance.PublicIpAddress)}
				if source.addresses == nil {
					source.addresses = slices.Clone(translated)
				}
				sources = append(sources, source)
			}
		}
		return sources
	})
	if err != nil {
		return nil, fmt.Errorf("listing the nodes' instances: %w", err)
	}
	return sources, nil
}

func appendAddress(addresses []netip.Addr, text *string) []netip.Addr {
	if address, err := netip.ParseAddr(aws.ToString(text)); err == nil {
		return append(addresses, address)
	}
	return addresses
}
