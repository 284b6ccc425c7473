package cloud

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// clusterNameTags hold a cluster's name on what EKS and the usual controllers make for it.
var clusterNameTags = []string{
	TagCluster,
	"aws:eks:cluster-name",
	"eks:cluster-name",
	"eks:eks-cluster-name",           // Karpenter and Auto Mode
	"elbv2.k8s.aws/cluster",          // the AWS Load Balancer Controller
	"cluster.k8s.amazonaws.com/name", // the VPC CNI and the VPC resource controller
	"ebs.csi.aws.com/cluster-name",
}

// MadeFor tells whether a resource was made for a cluster, by us, by EKS or by a controller in it.
// One that is marked as shared with the cluster was not.
func (t Tags) MadeFor(cluster string) bool {
	if relation, marked := t["kubernetes.io/cluster/"+cluster]; marked {
		return relation == "owned"
	}
	return slices.ContainsFunc(clusterNameTags, func(key string) bool { return t[key] == cluster })
}

// Owner gathers the clues to whose a resource is: what it says about itself, and its telling tags.
func (t Tags) Owner(about ...string) string {
	clues := slices.DeleteFunc(slices.Clone(about), func(clue string) bool { return clue == "" })
	for _, key := range slices.Concat([]string{"Name", "Owner", "owner", "aws:cloudformation:stack-name", "kubernetes.io/service-name"}, clusterNameTags) {
		if t[key] != "" {
			clues = append(clues, key+"="+t[key])
		}
	}
	return cmp.Or(strings.Join(clues, ", "), "no tag names its owner")
}

// OfControlPlane tells whether EKS made an interface for a cluster's control plane.
func OfControlPlane(item types.NetworkInterface, cluster string) bool {
	return aws.ToString(item.Description) == "Amazon EKS "+cluster
}

// InterfaceMadeFor is MadeFor for an interface. The control plane's have no tags.
func InterfaceMadeFor(item types.NetworkInterface, cluster string) bool {
	return OfControlPlane(item, cluster) || EC2Tags(item.TagSet).MadeFor(cluster)
}
