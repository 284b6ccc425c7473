package occupant

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/windlass-eks/windlass/modules/internal/balancer"
	"github.com/windlass-eks/windlass/modules/internal/cloud"
)

// launcherTags start the keys that a controller puts on the instances which it launches. The cluster's tag alone
// is no licence to terminate: a host that a person joined to the cluster has that too.
var launcherTags = []string{"karpenter.sh/node", "karpenter.sh/provisioner-name", "karpenter.k8s.aws/", "eks:eks-cluster-name", "spotinst:", "cast:"}

func (s survey) judge() (occupants []Occupant) {
	if s.cluster != nil {
		occupants = append(occupants, Occupant{Kind: "cluster", ID: s.Cluster, Owner: string(s.cluster.Status), Tie: s.withControlPlane()})
	}
	// An interface is listed only if what it belongs to is not.
	loose := slices.DeleteFunc(slices.Clone(s.interfaces), func(item types.NetworkInterface) bool { return OfNAT(item, s.nats) })
	add := func(occupant Occupant, holds func(types.NetworkInterface) bool) {
		loose = slices.DeleteFunc(loose, func(item types.NetworkInterface) bool {
			if holds(item) {
				occupant.Groups = append(occupant.Groups, groupsOf(item)...)
			}
			return holds(item)
		})
		occupants = append(occupants, occupant)
	}
	for _, instance := range s.instances {
		if instance.State.Name != types.InstanceStateNameTerminated {
			add(s.judgeInstance(instance), func(item types.NetworkInterface) bool { return cloud.InstanceOf(item) == *instance.InstanceId })
		}
	}
	for _, one := range s.balancers {
		add(Occupant{Kind: Kind(one.Kind), ID: one.Name, Owner: one.Tags.Owner(), Tie: leftoverIf(one.Tags.MadeFor(s.Cluster)), Balancer: &one}, one.Holds)
	}
	for _, endpoint := range s.endpoints {
		if !strings.EqualFold(string(endpoint.State), "deleted") {
			add(s.judgeEndpoint(endpoint), func(item types.NetworkInterface) bool {
				return slices.Contains(endpoint.NetworkInterfaceIds, *item.NetworkInterfaceId)
			})
		}
	}
	for _, item := range loose {
		occupants = append(occupants, Occupant{Kind: Interface, ID: *item.NetworkInterfaceId, Owner: InterfaceOwner(item), Tie: s.judgeInterface(item), Groups: groupsOf(item)})
	}
	for _, group := range s.groups {
		if !s.isPart(group.Tags) && !IsDefault(group) {
			occupants = append(occupants, s.judgeGroup(group))
		}
	}
	if s.cluster != nil && !cloud.Tags(s.cluster.Tags).OwnedBy(s.Cluster) { // borrowed, and so is all that carries its name
		for i := range occupants {
			occupants[i].Tie = Foreign
		}
	}
	return occupants
}

func leftoverIf(madeForCluster bool) Tie {
	if madeForCluster {
		return Leftover
	}
	return Foreign
}

// withControlPlane is the tie of what EKS removes as it deletes a cluster.
func (s survey) withControlPlane() Tie {
	if s.cluster == nil || s.cluster.Status == ekstypes.ClusterStatusDeleting {
		return Leaving
	}
	return OfCluster
}

// InstanceTie says what will end an instance.
func InstanceTie(instance types.Instance, cluster string) Tie {
	tags := cloud.EC2Tags(instance.Tags)
	launched := slices.ContainsFunc(instance.Tags, func(tag types.Tag) bool {
		return slices.ContainsFunc(launcherTags, func(start string) bool { return strings.HasPrefix(*tag.Key, start) })
	})
	switch {
	case instance.State.Name == types.InstanceStateNameShuttingDown || instance.State.Name == types.InstanceStateNameTerminated:
		return Leaving
	case tags[cloud.TagHostOf] != "":
		return Foreign
	case tags["aws:autoscaling:groupName"] != "" && (tags.OwnedBy(cluster) || tags["eks:cluster-name"] == cluster):
		return OfCluster
	}
	return leftoverIf(launched && tags.MadeFor(cluster))
}

func (s survey) judgeInstance(instance types.Instance) Occupant {
	tags := cloud.EC2Tags(instance.Tags)
	occupant := Occupant{Kind: Instance, ID: *instance.InstanceId, Owner: tags.Owner(), Tie: InstanceTie(instance, s.Cluster)}
	if occupant.Joined = occupant.Tie == Foreign && tags[cloud.NodeTagPrefix+s.Cluster] != ""; occupant.Joined {
		occupant.Owner += "; a node that Windlass did not launch and never terminates: take it out of the cluster, then move or terminate it"
	}
	return occupant
}

// judgeEndpoint knows the one that GuardDuty adds to each VPC whose nodes it monitors.
func (s survey) judgeEndpoint(endpoint types.VpcEndpoint) Occupant {
	service := aws.ToString(endpoint.ServiceName)
	guardDuty := strings.Contains(service, ".guardduty-data")
	occupant := Occupant{Kind: Endpoint, ID: *endpoint.VpcEndpointId, Owner: cloud.EC2Tags(endpoint.Tags).Owner(service), Tie: leftoverIf(guardDuty && s.Ours), GuardDuty: guardDuty}
	if strings.EqualFold(string(endpoint.State), "deleting") {
		occupant.Tie = Leaving
	}
	return occupant
}

func (s survey) judgeInterface(item types.NetworkInterface) Tie {
	tags, free := cloud.EC2Tags(item.TagSet), item.Status == types.NetworkInterfaceStatusAvailable
	ofControlPlane := aws.ToString(item.Description) == "Amazon EKS "+s.Cluster
	// A CNI that was not told its cluster's name tags only the node. In a shared VPC, that could be any cluster's.
	ofSomeNode := tags["cluster.k8s.amazonaws.com/name"] == "" && tags["node.k8s.amazonaws.com/instance_id"]+tags["eks:eni:owner"] != ""
	switch {
	case ofControlPlane && (s.cluster != nil || !free):
		return s.withControlPlane()
	case balancer.IsInterface(item): // its balancer is gone, and AWS detaches it some time before it deletes it
		return Leaving
	case free:
		return leftoverIf(ofControlPlane || tags.MadeFor(s.Cluster) || ofSomeNode && s.Ours)
	case cloud.InstanceOf(item) != "", item.InterfaceType == types.NetworkInterfaceTypeVpcEndpoint:
		return Leaving // what it belonged to is gone
	case tags.MadeFor(s.Cluster): // a pod's, on a node's trunk
		return s.withControlPlane()
	}
	return Foreign
}

func (s survey) judgeGroup(group types.SecurityGroup) Occupant {
	name, tags := aws.ToString(group.GroupName), cloud.EC2Tags(group.Tags)
	occupant := Occupant{Kind: Group, ID: *group.GroupId, Owner: tags.Owner(name), GuardDuty: strings.HasPrefix(name, "GuardDutyManagedSecurityGroup-")}
	ofEKS := tags["aws:eks:cluster-name"] == s.Cluster
	switch {
	case ofEKS && s.cluster != nil:
		occupant.Tie = s.withControlPlane()
	case s.Ours:
		occupant.Tie = leftoverIf(occupant.GuardDuty || tags.MadeFor(s.Cluster))
	default: // People put the cluster's tag on groups of their own, to tell Kubernetes where its rules go.
		byController := strings.HasPrefix(name, "k8s-") || tags["elbv2.k8s.aws/cluster"] != ""
		occupant.Tie = leftoverIf(tags.MadeFor(s.Cluster) && (ofEKS || byController || tags.OwnedBy(s.Cluster)))
	}
	return occupant
}

// IsDefault tells whether a group is the one that comes and goes with its VPC.
func IsDefault(group types.SecurityGroup) bool { return aws.ToString(group.GroupName) == "default" }

// OfNAT tells whether an interface belongs to one of the NAT gateways.
func OfNAT(item types.NetworkInterface, nats []types.NatGateway) bool {
	return slices.ContainsFunc(nats, func(nat types.NatGateway) bool {
		return strings.HasSuffix(aws.ToString(item.Description), " "+*nat.NatGatewayId)
	})
}

// InterfaceOwner gathers the clues to whose an interface is.
func InterfaceOwner(item types.NetworkInterface) string {
	about := []string{aws.ToString(item.Description), cloud.InstanceOf(item)}
	if item.RequesterId != nil {
		about = append(about, "requested by "+*item.RequesterId)
	} else if item.OwnerId != nil {
		about = append(about, "account "+*item.OwnerId)
	}
	return cloud.EC2Tags(item.TagSet).Owner(about...)
}

func groupsOf(item types.NetworkInterface) (ids []string) {
	for _, group := range item.Groups {
		ids = append(ids, aws.ToString(group.GroupId))
	}
	return ids
}
