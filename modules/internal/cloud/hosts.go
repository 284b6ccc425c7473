package cloud

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// TagHostOf holds the cluster that someone's own instance was joined to. Unlike TagCluster it confers no ownership:
// whatever its other tags say, such an instance is never terminated or replaced.
const TagHostOf = TagPrefix + "host-of"

// JoinedHosts are instances that eks_windows_host made nodes.
type JoinedHosts []types.Instance

// JoinedHosts lists a cluster's that have not terminated, whether or not the cluster still exists.
func (s *Session) JoinedHosts(ctx context.Context, cluster string) (JoinedHosts, error) {
	return s.InstancesWhere(ctx, Filter("tag:"+TagHostOf, cluster), Filter("instance-state-name", "pending", "running", "stopping", "stopped"))
}

// Index is the place of an instance among the hosts, or -1.
func (h JoinedHosts) Index(instanceID string) int {
	return slices.IndexFunc(h, func(host types.Instance) bool { return aws.ToString(host.InstanceId) == instanceID })
}

// String names the hosts for an operator, who knows them by address.
func (h JoinedHosts) String() string {
	names := make([]string, len(h))
	for i, host := range h {
		names[i] = fmt.Sprintf("%s (%s)", aws.ToString(host.InstanceId), aws.ToString(host.PrivateIpAddress))
	}
	slices.Sort(names)
	if len(names) == 1 {
		return "joined Windows host " + names[0]
	}
	return "joined Windows hosts " + strings.Join(names, ", ")
}

// What an operator does about a joined host.
const (
	HostRemovalAdvice = "Windlass never terminates a joined host: take it out with join_windows_hosts.yaml -e windows_host_state=absent"
	HostUpgradeAdvice = "Windlass does not upgrade a joined host: take it out with join_windows_hosts.yaml -e windows_host_state=absent, " +
		"rebuild it from an image for the new version, and join it again"
)
