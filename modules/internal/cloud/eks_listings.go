package cloud

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
)

// NodegroupNames lists a cluster's managed groups. A cluster that does not exist has none.
func (s *Session) NodegroupNames(ctx context.Context, cluster string) ([]string, error) {
	pages := eks.NewListNodegroupsPaginator(s.EKS, &eks.ListNodegroupsInput{ClusterName: &cluster})
	names, err := List(ctx, "the node groups of cluster "+cluster, pages, func(page *eks.ListNodegroupsOutput) []string { return page.Nodegroups })
	return names, IgnoreNotFound(err)
}

// FindNodegroup returns nil if there is no such managed group.
func (s *Session) FindNodegroup(ctx context.Context, cluster, name string) (*types.Nodegroup, error) {
	out, err := s.EKS.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &cluster, NodegroupName: &name})
	switch {
	case IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("looking for node group %s: %w", name, err)
	}
	return out.Nodegroup, nil
}

// ClusterVersions lists the versions of Kubernetes that EKS knows.
func (s *Session) ClusterVersions(ctx context.Context, query eks.DescribeClusterVersionsInput) ([]types.ClusterVersionInformation, error) {
	pages := eks.NewDescribeClusterVersionsPaginator(s.EKS, &query)
	return List(ctx, "EKS's versions", pages, func(page *eks.DescribeClusterVersionsOutput) []types.ClusterVersionInformation {
		return page.ClusterVersions
	})
}
