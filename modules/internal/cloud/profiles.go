package cloud

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
)

// InstancesOfRole lists the cluster's instances that hold a role and have not terminated.
func (s *Session) InstancesOfRole(ctx context.Context, cluster, roleARN string) ([]ec2types.Instance, error) {
	pages := iam.NewListInstanceProfilesForRolePaginator(s.IAM, &iam.ListInstanceProfilesForRoleInput{RoleName: new(NameInARN(roleARN))})
	profiles, err := AllPages(ctx, pages, func(page *iam.ListInstanceProfilesForRoleOutput) []types.InstanceProfile {
		return page.InstanceProfiles
	})
	if IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("looking for the instances of role %s: %w", roleARN, err)
	}
	if len(profiles) == 0 {
		return nil, nil
	}
	instances, err := s.ClusterInstances(ctx, cluster)
	return slices.DeleteFunc(instances, func(instance ec2types.Instance) bool {
		held := instance.IamInstanceProfile
		return held == nil || !slices.ContainsFunc(profiles, func(profile types.InstanceProfile) bool { return aws.ToString(profile.Arn) == aws.ToString(held.Arn) })
	}), err
}
