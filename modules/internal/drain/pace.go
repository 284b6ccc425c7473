package drain

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

var cordonTaint = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// pace decides which pods may go now. A Ready replica goes only while its workload is whole, and that is read from
// the cluster, so it holds across nodes, across drains and after a kill.
type pace struct {
	// owed are the workloads that we took a Ready replica from, and how many they wanted then.
	owed map[workload]int
	// original are the pods, by UID, that were there before we first evicted from their workload.
	original map[string]bool
	touched  map[workload]bool
}

func newPace() *pace {
	return &pace{owed: map[workload]int{}, original: map[string]bool{}, touched: map[workload]bool{}}
}

// A round is what to do now, and what else is awaited. With neither, the drain is over.
type round struct {
	evict     []move
	waits     []string
	returned  map[workload]int // the pods that each has put back on the cordoned nodes
	strengths map[workload]strength
}

func (p *pace) next(report *Report) round {
	next := round{strengths: report.strengths, returned: map[workload]int{}}
	for _, blocker := range report.Blockers {
		next.waits = append(next.waits, blocker.String())
	}
	if len(next.waits) > 0 {
		return next
	}
	short, taken := map[workload]strength{}, map[workload]bool{}
	for owner := range p.owed {
		if counted := p.strength(report, owner); !counted.whole() {
			short[owner] = counted
		}
	}
	for _, planned := range report.moves {
		if !p.touched[planned.owner] {
			p.original[planned.Metadata.UID] = true
		}
		switch counted := p.strength(report, planned.owner); {
		case !p.original[planned.Metadata.UID] && planned.Spec.Tolerates(cordonTaint): // it would come back for ever
			next.returned[planned.owner]++
		case !planned.replaced || !planned.serving():
			next.evict = append(next.evict, planned)
		case !counted.whole():
			short[planned.owner] = counted
		case !taken[planned.owner]:
			taken[planned.owner], next.evict = true, append(next.evict, planned)
		}
	}
	next.waits = shortfalls(short)
	for _, leaving := range report.leaving {
		next.waits = append(next.waits, "pod "+leaving.String()+" is terminating")
	}
	return next
}

func shortfalls(short map[workload]strength) (lines []string) {
	for _, owner := range slices.SortedFunc(maps.Keys(short), compareWorkloads) {
		lines = append(lines, fmt.Sprintf("%s has %d of %d replicas Ready", owner, short[owner].ready, short[owner].wanted))
	}
	return lines
}

// trapped fails if a workload has put several replicas back on the cordoned nodes, with which they would end together.
func (r round) trapped() error {
	for _, owner := range slices.SortedFunc(maps.Keys(r.returned), compareWorkloads) {
		if count := r.returned[owner]; count > 1 && owner.kind != "Job" {
			return fmt.Errorf("%s tolerates the cordon and has put %d replicas back on the drained nodes, where they would end together: narrow its tolerations", owner, count)
		}
	}
	return nil
}

// strength makes up for a controller whose spec we cannot read, and which may be slow to replace a pod: it still wants
// what it had. A Job does not, since its pods end.
func (p *pace) strength(report *Report, owner workload) strength {
	counted := report.strengths[owner]
	if !slices.Contains([]string{"Deployment", "StatefulSet", "ReplicaSet", "Job"}, owner.kind) {
		counted.wanted = max(counted.wanted, p.owed[owner])
	}
	return counted
}

func (p *pace) evicted(planned move, before strength) {
	if planned.owner.kind != "" {
		p.touched[planned.owner] = true
	}
	if planned.replaced && planned.serving() {
		p.owed[planned.owner] = before.wanted
	}
}
