package doctor

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
	"github.com/windlass-eks/windlass/modules/internal/kube"
)

// patience is short, since an apiserver that is away is itself worth reporting.
const patience = 10 * time.Second

// An exam is one look at a cluster. Each source is read once, by the first check that needs it, so one that
// cannot be read stops only those checks.
type exam struct {
	session *cloud.Session
	cluster *types.Cluster
	options *Options
	now     time.Time

	kube      func() (*kube.Client, error)
	nodes     func() ([]corev1.Node, error)
	pods      func() ([]pod, error)
	groups    func() ([]*types.Nodegroup, error)
	instances func() ([]instance, error)
	subnets   func() (map[string]ec2types.Subnet, error)
	roles     func() (map[string]string, error) // by the ARN of the instance profile
}

func newExam(ctx context.Context, session *cloud.Session, cluster *types.Cluster, options *Options) *exam {
	e := &exam{session: session, cluster: cluster, options: options, now: time.Now()}
	e.kube = sync.OnceValues(func() (*kube.Client, error) {
		client, err := kube.ForCluster(session, cluster)
		if err == nil {
			client.Patience = patience
		}
		return client, err
	})
	e.nodes, e.pods, e.groups = once(ctx, e.listNodes), once(ctx, e.listPods), once(ctx, e.listGroups)
	e.instances, e.subnets, e.roles = once(ctx, e.listInstances), once(ctx, e.listSubnets), once(ctx, e.readProfiles)
	return e
}

func once[T any](ctx context.Context, read func(context.Context) (T, error)) func() (T, error) {
	return sync.OnceValues(func() (T, error) { return read(ctx) })
}

func (e *exam) name() string { return aws.ToString(e.cluster.Name) }

func (e *exam) inVPC() ec2types.Filter {
	return cloud.Filter("vpc-id", aws.ToString(e.cluster.ResourcesVpcConfig.VpcId))
}

func (e *exam) listNodes(ctx context.Context) ([]corev1.Node, error) {
	client, err := e.kube()
	if err != nil {
		return nil, err
	}
	return client.Nodes().List(ctx, kube.Selector{})
}

func (e *exam) listPods(ctx context.Context) ([]pod, error) {
	client, err := e.kube()
	if err != nil {
		return nil, err
	}
	pods, err := kube.Objects[pod](client, "v1", "pods", kube.AllNamespaces).List(ctx, kube.Selector{Fields: "status.phase!=Succeeded,status.phase!=Failed"})
	return slices.DeleteFunc(pods, func(p pod) bool { return p.Metadata.DeletionTimestamp != nil }), err
}

func (e *exam) nodesAndPods() (nodes []corev1.Node, pods []pod, err error) {
	err = converge.Together(func() (err error) { nodes, err = e.nodes(); return err }, func() (err error) { pods, err = e.pods(); return err })
	return nodes, pods, err
}

func (e *exam) listGroups(ctx context.Context) ([]*types.Nodegroup, error) {
	names, err := e.session.NodegroupNames(ctx, e.name())
	if err != nil {
		return nil, err
	}
	groups, err := converge.Map(names, func(name string) (*types.Nodegroup, error) { return e.session.FindNodegroup(ctx, e.name(), name) })
	return slices.DeleteFunc(groups, func(group *types.Nodegroup) bool {
		return group == nil || group.Status == types.NodegroupStatusDeleting
	}), err
}

func isWindowsGroup(group *types.Nodegroup) bool {
	return strings.HasPrefix(string(group.AmiType), "WINDOWS_")
}

func (e *exam) listSubnets(ctx context.Context) (map[string]ec2types.Subnet, error) {
	listed, err := e.session.SubnetsWhere(ctx, e.inVPC())
	if err != nil {
		return nil, err
	}
	subnets := map[string]ec2types.Subnet{}
	for _, subnet := range listed {
		subnets[aws.ToString(subnet.SubnetId)] = subnet
	}
	return subnets, nil
}

// usesWindows tells whether any node, group or pod is of Windows. It is true when in doubt.
func (e *exam) usesWindows() bool {
	nodes, pods, kubeErr := e.nodesAndPods()
	instances, instancesErr := e.instances()
	groups, groupsErr := e.groups()
	return kubeErr != nil || instancesErr != nil || groupsErr != nil || slices.ContainsFunc(groups, isWindowsGroup) ||
		slices.ContainsFunc(nodes, func(node corev1.Node) bool { return kube.IsWindows(&node) }) ||
		slices.ContainsFunc(instances, func(i instance) bool { return i.windows }) ||
		slices.ContainsFunc(pods, func(p pod) bool { return p.isWindows() })
}
