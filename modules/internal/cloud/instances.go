package cloud

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// ClusterInstances lists the instances that are tagged as a cluster's nodes, whoever made them, and have not terminated.
func (s *Session) ClusterInstances(ctx context.Context, cluster string) ([]types.Instance, error) {
	pages := ec2.NewDescribeInstancesPaginator(s.EC2, &ec2.DescribeInstancesInput{MaxResults: aws.Int32(1000), Filters: []types.Filter{
		Filter("tag-key", "kubernetes.io/cluster/"+cluster),
		Filter("instance-state-name", "pending", "running", "shutting-down", "stopping", "stopped"),
	}})
	instances, err := AllPages(ctx, pages, func(page *ec2.DescribeInstancesOutput) (instances []types.Instance) {
		for _, reservation := range page.Reservations {
			instances = append(instances, reservation.Instances...)
		}
		return instances
	})
	if err != nil {
		return nil, fmt.Errorf("listing the instances of cluster %s: %w", cluster, err)
	}
	return instances, nil
}

// RunsWindows tells an instance's OS. EC2 sends the platform in lower case, unlike the SDK's constant.
func RunsWindows(instance types.Instance) bool {
	return strings.EqualFold(string(instance.Platform), string(types.PlatformValuesWindows))
}
