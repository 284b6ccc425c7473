package nodegroup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
)

// TaggedForCluster picks, in order of id, the security groups that carry kubernetes.io/cluster/NAME. Load balancer
// controllers put their rules in a node's one such group, and give up on a node that has several.
func TaggedForCluster(ctx context.Context, session *cloud.Session, cluster string, ids []string) (tagged []string, err error) {
	if ids = converge.Missing(ids, []string{converge.Unknown}); len(ids) == 0 {
		return nil, nil
	}
	groups, err := session.SecurityGroups(ctx, cloud.Filter("group-id", ids...))
	for _, group := range groups {
		if _, found := cloud.EC2Tags(group.Tags)[cloud.NodeTagPrefix+cluster]; found {
			tagged = append(tagged, *group.GroupId)
		}
	}
	return sorted(tagged), err
}

// resolveSecurityGroups turns names into ids, and settles whether the cluster's group joins them. A live group whose
// own are unchanged stays as it is.
func (f *Fleet) resolveSecurityGroups(ctx context.Context, b *blueprint, current *Group) error {
	listed, err := f.session.SecurityGroupIDs(ctx, f.vpcID(), b.SecurityGroups)
	if err != nil {
		return err
	}
	b.SecurityGroups = converge.Missing(listed, []string{f.clusterSecurityGroup()})
	listsClusterGroup := slices.Contains(listed, f.clusterSecurityGroup())
	if current == nil || !converge.SameSet(b.SecurityGroups, current.held.SecurityGroups) {
		tagged, err := TaggedForCluster(ctx, f.session, f.name, listed)
		if err = f.optional(err); err != nil {
			return err
		}
		if len(tagged) > 1 {
			return fmt.Errorf("security groups %s all carry the tag %s, and no load balancer can be made for a node with several such groups: "+
				"leave out or untag all but one", strings.Join(tagged, ", "), cloud.NodeTagPrefix+f.name)
		}
		b.SkipsClusterGroup = len(tagged) == 1 && !listsClusterGroup
	}
	if access := b.remoteAccess(); len(access.Sources) > 0 {
		access.Sources, err = f.session.SecurityGroupIDs(ctx, f.vpcID(), access.Sources)
		b.RemoteAccess = &access
	}
	return err
}

// securityGroupsOf lists those for our launch template. A template's groups displace the cluster's, through which the
// control plane and the other nodes are reached.
func (f *Fleet) securityGroupsOf(b blueprint) []string {
	if b.SkipsClusterGroup {
		return sorted(b.SecurityGroups)
	}
	return append([]string{f.clusterSecurityGroup()}, sorted(b.SecurityGroups)...)
}
