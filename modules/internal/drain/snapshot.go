package drain

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/windlass-eks/windlass/modules/internal/converge"
	"github.com/windlass-eks/windlass/modules/internal/kube"
)

// A Snapshot is what a cluster runs at one moment. It takes one listing of each kind, however many workloads there are.
type Snapshot struct {
	Nodes []Node

	taken    time.Time
	pods     []pod
	budgets  []budget
	replicas map[workload]int   // as the controllers' specs ask
	volumes  map[string]*volume // by their claims, as NAMESPACE/NAME
}

func nodesOf(client *kube.Client) kube.Collection[Node] {
	return kube.Objects[Node](client, "v1", "nodes", kube.AllNamespaces)
}

// ListNodes reads the nodes that a label selector matches; "" matches all.
func ListNodes(ctx context.Context, client *kube.Client, labels string) ([]Node, error) {
	return nodesOf(client).List(ctx, kube.Selector{Labels: labels})
}

// Read takes a snapshot.
func Read(ctx context.Context, client *kube.Client) (*Snapshot, error) {
	s := &Snapshot{taken: time.Now(), replicas: map[workload]int{}, volumes: map[string]*volume{}}
	var deployments, statefulSets, replicaSets []controller
	err := converge.Together(
		list(ctx, client, &s.pods, "v1", "pods", ""),
		list(ctx, client, &s.budgets, "policy/v1", "poddisruptionbudgets", ""),
		list(ctx, client, &deployments, "apps/v1", "deployments", ""),
		list(ctx, client, &statefulSets, "apps/v1", "statefulsets", ""),
		list(ctx, client, &replicaSets, "apps/v1", "replicasets", "!"+templateHash),
	)
	if err != nil {
		return nil, err
	}
	for kind, controllers := range map[string][]controller{"Deployment": deployments, "StatefulSet": statefulSets, "ReplicaSet": replicaSets} {
		for _, found := range controllers {
			s.replicas[workload{kind, found.Metadata.Namespace, found.Metadata.Name}] = found.Spec.Replicas
		}
	}
	// Nodes come after pods, so that no pod is on a node that the snapshot lacks.
	return s, converge.Together(list(ctx, client, &s.Nodes, "v1", "nodes", ""), func() error { return s.readVolumes(ctx, client) })
}

func list[T any](ctx context.Context, client *kube.Client, into *[]T, apiVersion, plural, labels string) func() error {
	return func() (err error) {
		*into, err = kube.Objects[T](client, apiVersion, plural, kube.AllNamespaces).List(ctx, kube.Selector{Labels: labels})
		return err
	}
}

func (s *Snapshot) readVolumes(ctx context.Context, client *kube.Client) error {
	claims := func(p pod) bool {
		return slices.ContainsFunc(p.Spec.Volumes, func(v podVolume) bool { return v.PersistentVolumeClaim != nil })
	}
	if !slices.ContainsFunc(s.pods, claims) {
		return nil
	}
	var volumes []volume
	err := list(ctx, client, &volumes, "v1", "persistentvolumes", "")()
	for i, found := range volumes {
		if found.Status.Phase != corev1.VolumeReleased { // a released one still names its last claim
			s.volumes[found.Spec.ClaimRef.Namespace+"/"+found.Spec.ClaimRef.Name] = &volumes[i]
		}
	}
	return err
}

// strength is how a workload stands, on all nodes.
type strength struct {
	wanted, ready int
}

func (s strength) whole() bool { return s.ready >= s.wanted }

// strengths counts every workload's replicas. A controller whose spec we cannot read wants as many as it has, and
// may replace a terminating pod only once that is gone.
func (s *Snapshot) strengths() map[workload]strength {
	all := map[workload]strength{}
	for i := range s.pods {
		p := &s.pods[i]
		if owed := p.terminating() && p.Metadata.DeletionTimestamp.After(s.taken) && p.workload().kind != "Job"; !p.finished() && (owed || !p.terminating()) {
			counted := all[p.workload()]
			counted.wanted++
			if p.serving() {
				counted.ready++
			}
			all[p.workload()] = counted
		}
	}
	for owner, replicas := range s.replicas {
		all[owner] = strength{wanted: replicas, ready: all[owner].ready}
	}
	return all
}

// arriving are the workloads that lack a replica and are starting one on the nodes. One with no Ready replica at all
// is left out: it may never have worked.
func (s *Snapshot) arriving(nodes []Node) map[workload]strength {
	names, strengths, short := Names(nodes), s.strengths(), map[workload]strength{}
	for i := range s.pods {
		p := &s.pods[i]
		if p.serving() || p.staysPut() || p.terminating() || !slices.Contains(names, p.Spec.NodeName) {
			continue
		}
		if owner := p.workload(); owner.kind != "" && owner.kind != "Job" && strengths[owner].ready > 0 && !strengths[owner].whole() {
			short[owner] = strengths[owner]
		}
	}
	return short
}

// Load counts, by node name, the pods that a drain would have to move.
func (s *Snapshot) Load() map[string]int {
	load := map[string]int{}
	for i := range s.pods {
		if p := &s.pods[i]; !p.staysPut() {
			load[p.Spec.NodeName]++
		}
	}
	return load
}
