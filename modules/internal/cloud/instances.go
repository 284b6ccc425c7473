package cloud

import (
	"cmp"
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// ClusterInstances lists the instances that are tagged as a cluster's nodes, whoever made them, and have not terminated.
func (s *Session) ClusterInstances(ctx context.Context, cluster string) ([]types.Instance, error) {
	return s.InstancesWhere(ctx, Filter("tag-key", NodeTagPrefix+cluster), Filter("instance-state-name", "pending", "running", "shutting-down", "stopping", "stopped"))
}

// RunsWindows tells an instance's OS. EC2 sends the platform in lower case, unlike the SDK's constant.
func RunsWindows(instance types.Instance) bool {
	return strings.EqualFold(string(instance.Platform), string(types.PlatformValuesWindows))
}

// GroupOf names the managed group, or the group of ours, that an instance belongs to, or is "".
func GroupOf(instance types.Instance) string {
	tags := EC2Tags(instance.Tags)
	return cmp.Or(tags["eks:nodegroup-name"], tags[TagNodegroup])
}
