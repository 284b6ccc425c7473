package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
)

// repair applies the remedies, and examines the cluster until their effect shows. It returns what is wrong then,
// and what is wrong no longer. A remedy that fails does not keep the others from being applied.
func (o *Options) repair(ctx context.Context, session *cloud.Session, cluster *types.Cluster, before []Finding) (after, repaired []Finding, err error) {
	var remedies []*remedy
	for _, finding := range before {
		if finding.remedy != nil && !slices.Contains(remedies, finding.remedy) {
			remedies = append(remedies, finding.remedy)
		}
	}
	applied := map[*remedy]bool{}
	for _, r := range remedies {
		plan, failure := r.plan(ctx)
		if failure == nil {
			failure = session.Apply(ctx, plan)
		}
		applied[r], err = failure == nil, converge.Join(err, failure)
	}
	repaired = slices.DeleteFunc(slices.Clone(before), func(f Finding) bool { return !applied[f.remedy] })
	if len(repaired) == 0 || session.CheckMode() {
		return before, repaired, err
	}
	after = before
	waitErr := session.Wait(ctx, "the repairs to take effect", o.WaitTimeout, func(ctx context.Context) (string, bool, error) {
		after = o.examine(ctx, session, cluster)
		lingering := slices.IndexFunc(after, func(f Finding) bool {
			return f.clearedBy(repaired)
		})
		if lingering < 0 {
			return "", true, nil
		}
		return fmt.Sprintf("%s of %s", after[lingering].ID, after[lingering].Resource), false, nil
	})
	if !errors.Is(waitErr, converge.ErrTimeout) { // what lingers is among the findings
		err = converge.Join(err, waitErr)
	}
	return after, slices.DeleteFunc(repaired, func(f Finding) bool { return slices.ContainsFunc(after, f.sameAs) }), err
}

func (f Finding) sameAs(other Finding) bool { return f.ID == other.ID && f.Resource == other.Resource }

func (f Finding) clearedBy(repaired []Finding) bool {
	return slices.ContainsFunc(repaired, func(r Finding) bool { return f.sameAs(r) || slices.Contains(r.remedy.symptoms, f.ID) })
}
