package preflight

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/windlass-eks/windlass/modules/internal/ansible"
	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
	"github.com/windlass-eks/windlass/modules/internal/kube"
	"github.com/windlass-eks/windlass/modules/nodegroup"
)

// mostFilterValues stays within the 200 that EC2 takes in one request.
const mostFilterValues = 190

// A neighbourhood is where a cluster's Linux nodes live. Windows nodes placed there have the same way out,
// and can reach CoreDNS.
type neighbourhood struct {
	subnets []string
	// dnsGroups are the security groups of CoreDNS's nodes, if those lack the cluster's own, as Terraform's do.
	dnsGroups []string
	// linuxGroups are the security groups of all the Linux nodes.
	linuxGroups []string
}

func (t *target) prepareAddition(ctx context.Context) (ansible.Values, error) {
	if err := t.requireCluster(); err != nil {
		return nil, err
	}
	if err := t.checkVersionSettled(ctx); err != nil {
		return nil, err
	}
	var listed groups
	var near neighbourhood
	var existing []nodegroup.Group
	err := converge.Together(
		func() (err error) { listed, err = t.checkGroups(ctx); return err },
		func() (err error) { near, err = t.findNeighbourhood(ctx); return err },
		func() (err error) { existing, err = nodegroup.List(ctx, t.session, t.Name); return err },
		func() error {
			return nodegroup.Precheck(ctx, t.session, aws.ToString(t.cluster.Version), t.parsed.groups)
		},
	)
	if err != nil {
		return nil, err
	}
	if !listed.anyWindows() {
		return nil, errors.New("eks_nodegroups has no Windows group: give one an ami_type such as WINDOWS_CORE_2022_x86_64")
	}
	for n, g := range listed {
		if listed[n].given, err = t.place(g, near, existing); err != nil {
			return nil, err
		}
	}
	arns, roles, err := t.prepareRoles(ctx, listed.purposes())
	if err != nil {
		return nil, err
	}
	values := t.nodeTasks(listed, arns)
	values["roles"], values["node_subnets"], values["doctor"] = roles, near.subnets, t.task(options{"cluster_name": t.Name})
	if t.Subnets != nil {
		values["node_subnets"] = t.Subnets
	}
	return values, nil
}

// place gives a new group the security groups that let it reach CoreDNS. A live one keeps those that it shares
// with the Linux nodes, wherever CoreDNS has moved since.
func (t *target) place(g group, near neighbourhood, existing []nodegroup.Group) (options, error) {
	borrowed := near.dnsGroups
	for _, live := range nodegroup.Named(existing, g.Name) {
		if !live.Ours {
			return nil, fmt.Errorf("cluster %s has a node group %s that Windlass did not make: choose another name", t.Name, g.Name)
		}
		if live.Status != types.NodegroupStatusCreateFailed {
			if g.SecurityGroups == nil {
				return g.given, nil
			}
			borrowed = slices.DeleteFunc(slices.Clone(live.Spec().SecurityGroups), func(id string) bool { return !slices.Contains(near.linuxGroups, id) })
		}
	}
	if len(borrowed) == 0 || g.LaunchTemplate != nil {
		return g.given, nil
	}
	return g.given.with(options{"security_groups": slices.Concat(g.SecurityGroups, converge.Missing(borrowed, g.SecurityGroups))}), nil
}

func (t *target) findNeighbourhood(ctx context.Context) (near neighbourhood, err error) {
	instances, hostsDNS, err := t.linuxInstances(ctx)
	if err != nil {
		return near, err
	}
	clusterGroup := aws.ToString(t.cluster.ResourcesVpcConfig.ClusterSecurityGroupId)
	for _, instance := range instances {
		near.subnets = append(near.subnets, aws.ToString(instance.SubnetId))
		var own []string
		for _, group := range instance.SecurityGroups {
			own = append(own, aws.ToString(group.GroupId))
		}
		near.linuxGroups = append(near.linuxGroups, converge.Missing(own, near.linuxGroups)...)
		if hostsDNS[*instance.InstanceId] && !slices.Contains(own, clusterGroup) {
			near.dnsGroups = append(near.dnsGroups, converge.Missing(own, near.dnsGroups)...)
		}
	}
	if len(near.subnets) == 0 { // all on Fargate
		near.subnets = slices.Clone(t.cluster.ResourcesVpcConfig.SubnetIds)
	}
	slices.Sort(near.subnets)
	near.subnets = slices.Compact(near.subnets)
	tagged, err := nodegroup.TaggedForCluster(ctx, t.session, t.Name, near.dnsGroups)
	if len(tagged) > 1 { // a node may have only one; the doctor tells whether that reaches every CoreDNS pod
		near.dnsGroups = converge.Missing(near.dnsGroups, tagged[1:])
	}
	return near, err
}

// linuxInstances describes the instances of the Linux nodes, and says by id which of them run CoreDNS.
func (t *target) linuxInstances(ctx context.Context) ([]ec2types.Instance, map[string]bool, error) {
	nodes, err := t.nodes(ctx, "linux")
	if err != nil {
		return nil, nil, err
	}
	client, err := t.kube()
	if err != nil {
		return nil, nil, err
	}
	pods, err := client.Pods(kube.SystemNamespace).List(ctx, kube.Selector{Labels: "k8s-app=kube-dns"})
	if err != nil {
		return nil, nil, err
	}
	hostsDNS := map[string]bool{}
	for _, node := range nodes {
		if id := kube.InstanceID(&node); id != "" {
			hostsDNS[id] = slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node.Name })
		}
	}
	var instances []ec2types.Instance
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(hostsDNS)), mostFilterValues) {
		running, err := t.session.InstancesWhere(ctx, cloud.Filter("instance-id", ids...), cloud.Filter("instance-state-name", "running"))
		if err != nil {
			return nil, nil, err
		}
		instances = append(instances, running...)
	}
	return instances, hostsDNS, nil
}
