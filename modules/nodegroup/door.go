package nodegroup

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
)

// A door is the security group that admits remote_access to a managed group with our launch template, beside which
// EKS will not make one.
const doorDescription = "Remote access to the nodes of one group"

func (b *blueprint) remotePort() int32 {
	if b.windows() {
		return 3389
	}
	return 22
}

func findDoor(ctx context.Context, session *cloud.Session, id identity) (*ec2types.SecurityGroup, error) {
	doors, err := session.SecurityGroups(ctx, append(ownedBy(id.cluster), cloud.Filter("group-name", id.resourceName()))...)
	if len(doors) == 0 {
		return nil, err
	}
	return &doors[0], nil
}

func doorSources(door *ec2types.SecurityGroup) (sources []string) {
	for _, permission := range door.IpPermissions {
		for _, pair := range permission.UserIdGroupPairs {
			if port := aws.ToInt32(permission.FromPort); port == 22 || port == 3389 {
				sources = append(sources, aws.ToString(pair.GroupId))
			}
		}
	}
	return sources
}

// openDoor makes the door exist and admit exactly the blueprint's sources. It returns the door's id.
func (f *Fleet) openDoor(ctx context.Context, id identity, b blueprint) (doorID string, err error) {
	var admitted []string
	notListedYet := func(err error) bool { return cloud.HasCode(err, "InvalidGroup.Duplicate", "InvalidGroup.NotFound") }
	err = f.session.Retry(ctx, "security group "+id.resourceName(), propagation, notListedYet, func(ctx context.Context) error {
		door, err := findDoor(ctx, f.session, id)
		switch {
		case err != nil:
			return err
		case door != nil:
			doorID, admitted = *door.GroupId, doorSources(door)
		case doorID == "":
			out, err := f.session.EC2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
				GroupName: new(id.resourceName()), Description: new(doorDescription), VpcId: new(f.vpcID()),
				TagSpecifications: []ec2types.TagSpecification{{ResourceType: ec2types.ResourceTypeSecurityGroup, Tags: b.Tags.With(id.tags()).EC2()}},
			})
			if err != nil {
				return err
			}
			doorID = *out.GroupId
		}
		return f.admit(ctx, doorID, b.remotePort(), admitted, b.remoteAccess().Sources)
	})
	return doorID, err
}

func (f *Fleet) admit(ctx context.Context, doorID string, port int32, admitted, wanted []string) error {
	rule := func(source string) []ec2types.IpPermission {
		return []ec2types.IpPermission{{IpProtocol: new("tcp"), FromPort: &port, ToPort: &port, UserIdGroupPairs: []ec2types.UserIdGroupPair{{GroupId: &source}}}}
	}
	for _, source := range converge.Missing(wanted, admitted) {
		_, err := f.session.EC2.AuthorizeSecurityGroupIngress(ctx, &ec2.AuthorizeSecurityGroupIngressInput{GroupId: &doorID, IpPermissions: rule(source)})
		if err != nil && !cloud.HasCode(err, "InvalidPermission.Duplicate") {
			return err
		}
	}
	for _, source := range converge.Missing(admitted, wanted) {
		_, err := f.session.EC2.RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{GroupId: &doorID, IpPermissions: rule(source)})
		if cloud.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// planDoorRemoval deletes the doors of the managed groups that doomed picks.
func (f *Fleet) planDoorRemoval(ctx context.Context, doomed func(cloud.Tags) bool) (plan converge.Plan, err error) {
	doors, err := f.session.SecurityGroups(ctx, ownedBy(f.name)...)
	for _, door := range doors {
		if tags := cloud.EC2Tags(door.Tags); !f.madeDirectly(*door.GroupName, tags) || !doomed(tags) {
			continue
		}
		resource := "security group " + *door.GroupName
		plan = append(plan, converge.Step{Verb: "delete", Resource: resource, Do: func(ctx context.Context) error {
			return f.session.Retry(ctx, "the nodes' interfaces to release "+resource, min(f.Timeout, propagation), cloud.IsInUse, func(ctx context.Context) error {
				_, err := f.session.EC2.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: door.GroupId})
				return cloud.IgnoreNotFound(err)
			})
		}})
	}
	return plan, err
}
