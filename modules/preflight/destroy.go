package preflight

import (
	"context"
	"fmt"

	"github.com/windlass-eks/windlass/modules/cluster"
	"github.com/windlass-eks/windlass/modules/iamrole"
	"github.com/windlass-eks/windlass/modules/internal/ansible"
	"github.com/windlass-eks/windlass/modules/internal/converge"
	"github.com/windlass-eks/windlass/modules/network"
	"github.com/windlass-eks/windlass/modules/nodegroup"
)

// holdings are what we made for a cluster. They are found by tag, whatever the inventory says by now.
type holdings struct {
	groups []nodegroup.Group
	roles  []iamrole.Purpose
	vpcID  string
}

func (t *target) prepareDestroy(ctx context.Context) (ansible.Values, error) {
	ours := t.cluster != nil && !t.borrowed()
	if ours && cluster.Protected(t.cluster) {
		return nil, fmt.Errorf("%s has deletion protection, so nothing was removed: set eks_cluster_options.deletion_protection to false and run the build first", t)
	}
	held, err := t.findHoldings(ctx)
	if err != nil {
		return nil, err
	}
	absent := options{"cluster_name": t.Name, "state": "absent"}
	doomed, roles := []string{}, []options{}
	values := ansible.Values{"nodegroups": t.task(absent), "borrowed": t.borrowed()}
	for _, group := range held.groups {
		doomed = append(doomed, "node group "+group.Name)
	}
	if ours {
		doomed = append(doomed, "cluster "+t.Name)
		values["cluster"] = t.task(options{"name": t.Name, "state": "absent", "oidc_provider": false, "wait": true, "wait_timeout": clusterTimeout})
	}
	if t.borrowed() {
		values["windows"] = t.task(absent)
	} else if !t.Kubeconfig.off {
		values["kubeconfig"] = t.task(absent, options{"path": t.Kubeconfig.path})
	}
	for _, purpose := range held.roles {
		doomed = append(doomed, "role "+iamrole.Name(t.Name, t.session.Region, purpose))
		roles = append(roles, t.task(absent, options{"purpose": purpose}))
	}
	if held.vpcID != "" {
		doomed = append(doomed, "network "+held.vpcID)
	}
	values["network"], values["roles"], values["doomed"] = t.task(absent), roles, doomed
	return values, nil
}

func (t *target) findHoldings(ctx context.Context) (held holdings, err error) {
	err = converge.Together(
		func() error {
			groups, err := nodegroup.List(ctx, t.session, t.Name)
			for _, group := range groups {
				if group.Ours {
					held.groups = append(held.groups, group)
				}
			}
			return err
		},
		func() error {
			vpc, err := network.FindVPC(ctx, t.session, t.Name)
			if vpc != nil {
				held.vpcID = *vpc.VpcId
			}
			return err
		},
		func() error {
			for _, purpose := range purposes {
				role, err := iamrole.Find(ctx, t.session, iamrole.Name(t.Name, t.session.Region, purpose))
				if err != nil {
					return err
				}
				if role != nil && iamrole.Owned(role, t.Name, t.session.Region) {
					held.roles = append(held.roles, purpose)
				}
			}
			return nil
		},
	)
	return held, err
}
