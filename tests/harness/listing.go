package harness

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
)

// Listing returns one sorted line, "kind id", for each live resource that Windlass or EKS could leave behind.
// A new account is not empty: it has a default VPC, as on AWS.
func (a *Account) Listing() []string {
	var lines listing
	ctx := context.Background() // the test's own has ended by the time that its clean-ups run
	a.listNetwork(ctx, &lines)
	a.listCompute(ctx, &lines)
	a.listIAM(ctx, &lines)
	a.listClusters(ctx, &lines)
	slices.Sort(lines)
	return lines
}

type listing []string

func (l *listing) add(kind string, id *string) { *l = append(*l, kind+" "+aws.ToString(id)) }

func (a *Account) listNetwork(ctx context.Context, lines *listing) {
	for _, vpc := range Must(a.EC2.DescribeVpcs(ctx, nil)).Vpcs {
		lines.add("vpc", vpc.VpcId)
	}
	for _, subnet := range Must(a.EC2.DescribeSubnets(ctx, nil)).Subnets {
		lines.add("subnet", subnet.SubnetId)
	}
	for _, gateway := range Must(a.EC2.DescribeInternetGateways(ctx, nil)).InternetGateways {
		lines.add("internet-gateway", gateway.InternetGatewayId)
	}
	for _, gateway := range Must(a.EC2.DescribeNatGateways(ctx, nil)).NatGateways {
		if gateway.State != types.NatGatewayStateDeleted && gateway.State != types.NatGatewayStateFailed {
			lines.add("nat-gateway", gateway.NatGatewayId)
		}
	}
	for _, address := range Must(a.EC2.DescribeAddresses(ctx, nil)).Addresses {
		lines.add("address", address.AllocationId)
	}
	for _, table := range Must(a.EC2.DescribeRouteTables(ctx, nil)).RouteTables {
		lines.add("route-table", table.RouteTableId)
	}
	for _, group := range Must(a.EC2.DescribeSecurityGroups(ctx, nil)).SecurityGroups {
		lines.add("security-group", group.GroupId)
	}
	for _, item := range Must(a.EC2.DescribeNetworkInterfaces(ctx, nil)).NetworkInterfaces {
		lines.add("network-interface", item.NetworkInterfaceId)
	}
	for _, endpoint := range Must(a.EC2.DescribeVpcEndpoints(ctx, nil)).VpcEndpoints {
		if endpoint.State != "deleted" { // the SDK's constant has a capital that AWS does not send
			lines.add("vpc-endpoint", endpoint.VpcEndpointId)
		}
	}
	for _, balancer := range Must(a.ELB.DescribeLoadBalancers(ctx, nil)).LoadBalancerDescriptions {
		lines.add("classic-load-balancer", balancer.LoadBalancerName)
	}
	for _, balancer := range Must(a.ELBv2.DescribeLoadBalancers(ctx, nil)).LoadBalancers {
		lines.add("load-balancer", balancer.LoadBalancerName)
	}
	for _, group := range Must(a.ELBv2.DescribeTargetGroups(ctx, nil)).TargetGroups {
		lines.add("target-group", group.TargetGroupName)
	}
}

func (a *Account) listCompute(ctx context.Context, lines *listing) {
	for _, reservation := range Must(a.EC2.DescribeInstances(ctx, nil)).Reservations {
		for _, instance := range reservation.Instances {
			if instance.State.Name != types.InstanceStateNameTerminated {
				lines.add("instance", instance.InstanceId)
			}
		}
	}
	for _, volume := range Must(a.EC2.DescribeVolumes(ctx, nil)).Volumes {
		lines.add("volume", volume.VolumeId)
	}
	for _, key := range Must(a.EC2.DescribeKeyPairs(ctx, nil)).KeyPairs {
		lines.add("key-pair", key.KeyName)
	}
	for _, template := range Must(a.EC2.DescribeLaunchTemplates(ctx, nil)).LaunchTemplates {
		lines.add("launch-template", template.LaunchTemplateName)
	}
	for _, group := range Must(a.AutoScaling.DescribeAutoScalingGroups(ctx, nil)).AutoScalingGroups {
		lines.add("auto-scaling-group", group.AutoScalingGroupName)
	}
	for _, stack := range Must(a.CloudFormation.DescribeStacks(ctx, nil)).Stacks {
		lines.add("stack", stack.StackName)
	}
}

func (a *Account) listIAM(ctx context.Context, lines *listing) {
	for _, role := range Must(a.IAM.ListRoles(ctx, nil)).Roles {
		lines.add("role", role.RoleName)
	}
	for _, profile := range Must(a.IAM.ListInstanceProfiles(ctx, nil)).InstanceProfiles {
		lines.add("instance-profile", profile.InstanceProfileName)
	}
	for _, policy := range Must(a.IAM.ListPolicies(ctx, &iam.ListPoliciesInput{Scope: "Local"})).Policies {
		lines.add("policy", policy.PolicyName)
	}
	for _, provider := range Must(a.IAM.ListOpenIDConnectProviders(ctx, nil)).OpenIDConnectProviderList {
		lines.add("oidc-provider", provider.Arn)
	}
}

func (a *Account) listClusters(ctx context.Context, lines *listing) {
	for _, group := range Must(a.Logs.DescribeLogGroups(ctx, nil)).LogGroups {
		lines.add("log-group", group.LogGroupName)
	}
	for _, cluster := range Must(a.EKS.ListClusters(ctx, nil)).Clusters {
		lines.add("cluster", &cluster)
		groups, err := a.EKS.ListNodegroups(ctx, &eks.ListNodegroupsInput{ClusterName: &cluster})
		if ErrorCode(err) == "ResourceNotFoundException" { // its deletion ended between the two calls
			continue
		}
		for _, group := range Must(groups, err).Nodegroups {
			lines.add("nodegroup", new(cluster+"/"+group))
		}
	}
}

// Beyond returns the lines of a fresh Listing that an earlier one lacks, and fails the test if any of those has gone.
func (a *Account) Beyond(earlier []string) []string {
	a.t.Helper()
	now := a.Listing()
	for _, line := range earlier {
		if !slices.Contains(now, line) {
			a.t.Errorf("%s has been deleted", line)
		}
	}
	return slices.DeleteFunc(now, func(line string) bool { return slices.Contains(earlier, line) })
}

// HoldsOnly fails the test unless the account holds what an earlier Listing did, and just these lines more.
func (a *Account) HoldsOnly(earlier []string, more ...string) {
	a.t.Helper()
	if got, want := a.Beyond(earlier), slices.Sorted(slices.Values(more)); !slices.Equal(got, want) {
		a.t.Errorf("the account has gained %q, want %q", got, want)
	}
}
