package nodegroup

import (
	"context"
	"fmt"
	"maps"
	"slices"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
	"github.com/windlass-eks/windlass/modules/internal/kube"
)

// nodesOf goes by instance, since labels are the same across generations and absent with the user's own bootstrap.
func (f *Fleet) nodesOf(ctx context.Context, scaler *astypes.AutoScalingGroup) ([]corev1.Node, error) {
	instances := instanceIDs(scaler)
	if len(instances) == 0 {
		return nil, nil
	}
	client, err := f.kube()
	if err != nil {
		return nil, err
	}
	all, err := converge.Share(ctx, f.session.Run, "the nodes of "+f.name, "", func(ctx context.Context, _ []string) ([]corev1.Node, error) {
		return client.Nodes().List(ctx, kube.Selector{})
	})
	var nodes []corev1.Node
	for i := range all {
		if slices.Contains(instances, kube.InstanceID(&all[i])) {
			nodes = append(nodes, all[i])
		}
	}
	return nodes, err
}

// planRelabel gives the running nodes of a self-managed group its labels and taints, as EKS does for a managed one.
func (f *Fleet) planRelabel(current *Group, wanted blueprint, nodes []corev1.Node) (plan converge.Plan) {
	if wanted.LaunchTemplate != nil {
		return nil
	}
	for _, node := range nodes {
		before, after := marksOf(&node), remark(&node, current, wanted)
		if maps.Equal(before.Labels, after.Labels) && slices.Equal(before.Taints, after.Taints) {
			continue
		}
		plan = append(plan, converge.Step{Verb: "relabel", Resource: "node " + node.Name, Before: before, After: after, Do: func(ctx context.Context) error {
			return f.session.Retry(ctx, "node "+node.Name+" to hold still", propagation, apierrors.IsConflict, func(ctx context.Context) error {
				return f.relabelNode(ctx, node.Name, current, wanted)
			})
		}})
	}
	return plan
}

type marks struct {
	Labels map[string]string `json:"labels"`
	Taints []corev1.Taint    `json:"taints"`
}

func marksOf(node *corev1.Node) marks { return marks{node.Labels, node.Spec.Taints} }

// remark is a node's labels and taints once the group's have changed. A missing label is put back, but of missing
// taints only ours: agents such as Cilium remove theirs once they have started.
func remark(node *corev1.Node, current *Group, wanted blueprint) marks {
	labels := cloud.Tags(node.Labels).With(nil)
	for key := range current.held.Labels {
		delete(labels, key)
	}
	taints := slices.Clone(node.Spec.Taints)
	for _, taint := range converge.Missing(current.Taints, wanted.Taints) {
		taints = slices.DeleteFunc(taints, func(held corev1.Taint) bool { return held.ToString() == taint.String() })
	}
	for _, taint := range wanted.Taints {
		due := taint == osTaint || !slices.Contains(current.Taints, taint)
		if due && !slices.ContainsFunc(taints, func(held corev1.Taint) bool { return held.ToString() == taint.String() }) {
			added := taint.Kubernetes()
			taints = append(slices.DeleteFunc(taints, func(held corev1.Taint) bool { return held.MatchTaint(&added) }), added)
		}
	}
	return marks{labels.With(current.identity().labels(wanted.Labels)), taints}
}

func (f *Fleet) relabelNode(ctx context.Context, name string, current *Group, wanted blueprint) error {
	client, err := f.kube()
	if err != nil {
		return err
	}
	node, err := client.Nodes().Get(ctx, name)
	if node == nil {
		return err
	}
	after, labels := remark(node, current, wanted), object{}
	for key := range node.Labels {
		labels[key] = nil
	}
	for key, value := range after.Labels {
		labels[key] = value
	}
	// A patch replaces the whole list of taints, so it must fail if a controller has changed them since.
	return client.Nodes().Patch(ctx, name, object{
		"metadata": object{"resourceVersion": node.ResourceVersion, "labels": labels}, "spec": object{"taints": after.Taints},
	})
}

// planInstanceTags carries a change of tags to the instances that are running.
func (f *Fleet) planInstanceTags(id identity, scaler *astypes.AutoScalingGroup, change cloud.TagChange) converge.Plan {
	instances := instanceIDs(scaler)
	if !change.Needed() || len(instances) == 0 {
		return nil
	}
	return converge.Plan{{Verb: "tag the instances of", Resource: id.String(), Do: func(ctx context.Context) (err error) {
		if removed := change.RemovedEC2(); len(removed) > 0 {
			_, err = f.session.EC2.DeleteTags(ctx, &ec2.DeleteTagsInput{Resources: instances, Tags: removed})
		}
		if len(change.Set) > 0 && err == nil {
			_, err = f.session.EC2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: instances, Tags: change.Set.EC2()})
		}
		if err != nil {
			return fmt.Errorf("tagging %v: %w", instances, err)
		}
		return nil
	}}}
}
