// Package balancer gives one view of the load balancers that Elastic Load Balancing keeps in two APIs.
package balancer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
)

// tagBatch is the most resources that DescribeTags takes, in both APIs.
const tagBatch = 20

// TargetGroup is the Kind of a target group.
const TargetGroup = "target group"

// A Balancer is a classic, network or application load balancer, or a target group.
type Balancer struct {
	Kind, Name string
	ARN        string // empty for a classic one
	Tags       cloud.Tags
	UsedBy     []string // the load balancers that forward to a target group
}

// IsInterface tells whether an interface is described as a load balancer's.
func IsInterface(item ec2types.NetworkInterface) bool {
	return strings.HasPrefix(aws.ToString(item.Description), "ELB ")
}

// Holds tells whether an interface is this balancer's, which only its description shows.
func (b Balancer) Holds(item ec2types.NetworkInterface) bool {
	name := b.Name
	if _, path, found := strings.Cut(b.ARN, ":loadbalancer/"); found {
		name = path
	}
	return aws.ToString(item.Description) == "ELB "+name
}

// List returns the load balancers of a VPC.
func List(ctx context.Context, session *cloud.Session, vpcID string) ([]Balancer, error) {
	var classic, modern []Balancer
	err := converge.Together(
		func() (err error) {
			classic, err = listClassic(ctx, elb.NewFromConfig(session.Config), vpcID)
			return err
		},
		func() (err error) {
			modern, err = listModern(ctx, elbv2.NewFromConfig(session.Config), vpcID)
			return err
		},
	)
	return slices.Concat(classic, modern), err
}

func listClassic(ctx context.Context, client *elb.Client, vpcID string) ([]Balancer, error) {
	pages := elb.NewDescribeLoadBalancersPaginator(client, &elb.DescribeLoadBalancersInput{})
	balancers, err := cloud.List(ctx, "classic load balancers", pages, func(page *elb.DescribeLoadBalancersOutput) (balancers []Balancer) {
		for _, one := range page.LoadBalancerDescriptions {
			if aws.ToString(one.VPCId) == vpcID {
				balancers = append(balancers, Balancer{Kind: "classic load balancer", Name: *one.LoadBalancerName})
			}
		}
		return balancers
	})
	if err != nil {
		return nil, err
	}
	return withTags(balancers, func(names []string) (map[string]cloud.Tags, error) {
		out, err := client.DescribeTags(ctx, &elb.DescribeTagsInput{LoadBalancerNames: names})
		if err != nil {
			return nil, err
		}
		tags := map[string]cloud.Tags{}
		for _, one := range out.TagDescriptions {
			tags[*one.LoadBalancerName] = cloud.TagsFrom(one.Tags, func(tag elbtypes.Tag) (*string, *string) { return tag.Key, tag.Value })
		}
		return tags, nil
	})
}

func listModern(ctx context.Context, client *elbv2.Client, vpcID string) ([]Balancer, error) {
	pages := elbv2.NewDescribeLoadBalancersPaginator(client, &elbv2.DescribeLoadBalancersInput{})
	balancers, err := cloud.List(ctx, "load balancers", pages, func(page *elbv2.DescribeLoadBalancersOutput) (balancers []Balancer) {
		for _, one := range page.LoadBalancers {
			if aws.ToString(one.VpcId) == vpcID {
				balancers = append(balancers, Balancer{Kind: string(one.Type) + " load balancer", Name: *one.LoadBalancerName, ARN: *one.LoadBalancerArn})
			}
		}
		return balancers
	})
	if err != nil {
		return nil, err
	}
	return withTags(balancers, modernTags(ctx, client))
}

// A tagReader reads the tags of resources by their keys.
type tagReader func(keys []string) (map[string]cloud.Tags, error)

func modernTags(ctx context.Context, client *elbv2.Client) tagReader {
	return func(arns []string) (map[string]cloud.Tags, error) {
		out, err := client.DescribeTags(ctx, &elbv2.DescribeTagsInput{ResourceArns: arns})
		if err != nil {
			return nil, err
		}
		tags := map[string]cloud.Tags{}
		for _, one := range out.TagDescriptions {
			tags[*one.ResourceArn] = cloud.TagsFrom(one.Tags, func(tag elbv2types.Tag) (*string, *string) { return tag.Key, tag.Value })
		}
		return tags, nil
	}
}

func (b Balancer) key() string {
	if b.ARN == "" {
		return b.Name
	}
	return b.ARN
}

// withTags drops what has been deleted since it was listed. One such fails its whole batch, which is then read singly.
func withTags(listed []Balancer, read tagReader) (tagged []Balancer, err error) {
	for queue := slices.Collect(slices.Chunk(listed, tagBatch)); len(queue) > 0; queue = queue[1:] {
		var keys []string
		for _, one := range queue[0] {
			keys = append(keys, one.key())
		}
		switch tags, err := read(keys); {
		case err == nil:
			for _, one := range queue[0] {
				one.Tags = tags[one.key()]
				tagged = append(tagged, one)
			}
		case !cloud.IsNotFound(err):
			return nil, fmt.Errorf("reading the tags of load balancers: %w", err)
		case len(keys) > 1:
			queue = slices.AppendSeq(queue, slices.Chunk(queue[0], 1))
		}
	}
	return tagged, nil
}

// TargetGroups lists a VPC's target groups.
func TargetGroups(ctx context.Context, session *cloud.Session, vpcID string) ([]Balancer, error) {
	client := elbv2.NewFromConfig(session.Config)
	pages := elbv2.NewDescribeTargetGroupsPaginator(client, &elbv2.DescribeTargetGroupsInput{})
	groups, err := cloud.List(ctx, "target groups", pages, func(page *elbv2.DescribeTargetGroupsOutput) (groups []Balancer) {
		for _, one := range page.TargetGroups {
			if aws.ToString(one.VpcId) == vpcID {
				groups = append(groups, Balancer{Kind: TargetGroup, Name: *one.TargetGroupName, ARN: *one.TargetGroupArn, UsedBy: one.LoadBalancerArns})
			}
		}
		return groups
	})
	if err != nil {
		return nil, err
	}
	return withTags(groups, modernTags(ctx, client))
}

// Protected tells whether a load balancer has deletion protection, which classic ones lack.
func (b Balancer) Protected(ctx context.Context, session *cloud.Session) (bool, error) {
	if b.ARN == "" || b.Kind == TargetGroup {
		return false, nil
	}
	out, err := elbv2.NewFromConfig(session.Config).DescribeLoadBalancerAttributes(ctx, &elbv2.DescribeLoadBalancerAttributesInput{LoadBalancerArn: &b.ARN})
	if err != nil {
		return false, cloud.IgnoreNotFound(err)
	}
	return slices.ContainsFunc(out.Attributes, func(attribute elbv2types.LoadBalancerAttribute) bool {
		return aws.ToString(attribute.Key) == "deletion_protection.enabled" && aws.ToString(attribute.Value) == "true"
	}), nil
}

// Delete removes a load balancer or a target group.
func (b Balancer) Delete(ctx context.Context, session *cloud.Session) (err error) {
	switch {
	case b.ARN == "":
		_, err = elb.NewFromConfig(session.Config).DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerName: &b.Name})
	case b.Kind == TargetGroup:
		_, err = elbv2.NewFromConfig(session.Config).DeleteTargetGroup(ctx, &elbv2.DeleteTargetGroupInput{TargetGroupArn: &b.ARN})
	default:
		_, err = elbv2.NewFromConfig(session.Config).DeleteLoadBalancer(ctx, &elbv2.DeleteLoadBalancerInput{LoadBalancerArn: &b.ARN})
	}
	return err
}
