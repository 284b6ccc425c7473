// Package occupant finds what lives in a cluster's VPC, and judges whose it is. The sweep deletes by this
// judgement and the network refuses by it, so the two cannot disagree.
package occupant

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/windlass-eks/windlass/modules/internal/balancer"
	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
)

// An Occupant is something in a VPC that is no part of our network, and keeps the VPC from being deleted.
type Occupant struct {
	Kind      Kind
	ID, Owner string
	Tie       Tie
	Groups    []string           // the security groups that its interfaces hold
	Balancer  *balancer.Balancer // if it is one
	GuardDuty bool               // it serves every instance in the VPC, not only the cluster's
	Joined    bool               // an instance that someone else made a node of the cluster
}

// Name is an occupant's kind and id.
func (o Occupant) Name() string { return fmt.Sprintf("%s %s", o.Kind, o.ID) }

func (o Occupant) String() string { return fmt.Sprintf("%s (%s)", o.Name(), o.Owner) }

// A Kind is a type of resource, in words.
type Kind string

// The kinds, beside load balancers, that a cluster leaves behind.
const (
	Instance  Kind = "instance"
	Interface Kind = "network interface"
	Group     Kind = "security group"
	Endpoint  Kind = "VPC endpoint"
)

// A Tie says what will take an occupant away.
type Tie int

// The ties.
const (
	Foreign   Tie = iota // only its owner
	OfCluster            // deleting the node groups and the cluster
	Leftover             // the sweep
	Leaving              // AWS, which is already releasing it
)

// A Home is the VPC that a cluster lives in, or lived in.
type Home struct {
	Cluster, VPC string
	Ours         bool // we made the VPC, for this cluster alone
}

func (h Home) isPart(tags []types.Tag) bool { return cloud.EC2Tags(tags).PartOfNetwork(h.Cluster) }

// A Census is a VPC's occupants, and all of its security groups with their rules.
type Census struct {
	Occupants []Occupant
	Groups    []types.SecurityGroup
}

// A survey is a VPC's listings.
type survey struct {
	Home
	cluster    *ekstypes.Cluster // nil unless the cluster of that name is in this VPC
	instances  []types.Instance
	interfaces []types.NetworkInterface
	endpoints  []types.VpcEndpoint
	groups     []types.SecurityGroup
	nats       []types.NatGateway // ours
	balancers  []balancer.Balancer
}

// Survey lists the occupants. In a VPC that is not ours it leaves out those that could block only the VPC itself.
func (h Home) Survey(ctx context.Context, session *cloud.Session) (Census, error) {
	s, inVPC := survey{Home: h}, cloud.Filter("vpc-id", h.VPC)
	var attached []Occupant
	err := converge.Together(
		func() (err error) { s.instances, err = session.InstancesWhere(ctx, inVPC); return err },
		func() (err error) { s.interfaces, err = session.NetworkInterfaces(ctx, inVPC); return err },
		func() (err error) { s.endpoints, err = session.VPCEndpoints(ctx, inVPC); return err },
		func() (err error) { s.groups, err = session.SecurityGroups(ctx, inVPC); return err },
		func() (err error) { s.balancers, err = balancer.List(ctx, session, h.VPC); return err },
		func() (err error) {
			s.nats, err = session.NATGateways(ctx, inVPC, cloud.Filter("tag:"+cloud.TagCluster, h.Cluster))
			return err
		},
		func() error {
			cluster, err := session.FindCluster(ctx, h.Cluster)
			if cluster != nil && cluster.ResourcesVpcConfig != nil && aws.ToString(cluster.ResourcesVpcConfig.VpcId) == h.VPC {
				s.cluster = cluster
			}
			return err
		},
		func() (err error) {
			if h.Ours {
				attached, err = h.findAttached(ctx, session)
			}
			return err
		},
	)
	if err != nil {
		return Census{}, err
	}
	return Census{Occupants: slices.Concat(s.judge(), attached), Groups: s.groups}, nil
}
