package sweep

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/windlass-eks/windlass/modules/internal/balancer"
	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
	"github.com/windlass-eks/windlass/modules/internal/occupant"
)

// A vpcSweep turns one VPC's occupants into findings.
type vpcSweep struct {
	sweep
	occupant.Census
	findings
	home occupant.Home
}

func (s sweep) findInVPC(ctx context.Context, home occupant.Home) (findings, error) {
	v := &vpcSweep{sweep: s, home: home}
	var targetGroups []balancer.Balancer
	err := converge.Together(
		func() (err error) { v.Census, err = home.Survey(ctx, s.session); return err },
		func() (err error) { targetGroups, err = balancer.TargetGroups(ctx, s.session, home.VPC); return err },
	)
	if err != nil {
		return findings{}, err
	}
	v.addForeign()
	for _, one := range v.Occupants {
		if one.Tie == occupant.Leftover && one.Kind != occupant.Group {
			v.addLeftover(one)
		} else if one.Tie == occupant.Leaving && one.Kind == occupant.Instance {
			v.leaving = append(v.leaving, one.Name())
		}
	}
	v.addTargetGroups(targetGroups)
	v.addGroups()
	return v.findings, nil
}

func (v *vpcSweep) addForeign() {
	for _, one := range v.Occupants {
		switch {
		case one.Tie != occupant.Foreign:
		case v.home.Ours:
			v.lodgers = append(v.lodgers, one.String())
		case one.Joined:
			v.kept = append(v.kept, one.String())
		}
	}
	// A network that has to stay goes on being monitored.
	v.Occupants = slices.DeleteFunc(v.Occupants, func(one occupant.Occupant) bool {
		stays := one.GuardDuty && one.Tie == occupant.Leftover && len(v.lodgers) > 0
		if stays {
			v.keep(one.Name(), "GuardDuty needs it for as long as the network stays")
		}
		return stays
	})
}

func (v *vpcSweep) addLeftover(one occupant.Occupant) {
	client, doomed := v.session.EC2, leftover{name: one.Name()}
	switch one.Kind {
	case occupant.Instance: // not early: its controller would launch another
		doomed.delete = call(client.TerminateInstances, &ec2.TerminateInstancesInput{InstanceIds: []string{one.ID}})
	case occupant.Interface:
		doomed.early, doomed.delete = true, call(client.DeleteNetworkInterface, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: &one.ID})
	case occupant.Endpoint:
		doomed.delete = func(ctx context.Context) error { return v.deleteEndpoint(ctx, one.ID) }
	default:
		doomed.early, doomed.delete = true, func(ctx context.Context) error { return one.Balancer.Delete(ctx, v.session) }
		v.balancers = append(v.balancers, *one.Balancer)
	}
	v.leftovers = append(v.leftovers, doomed)
}

// deleteEndpoint reads the reply, in which EC2 reports a failure with status 200.
func (s sweep) deleteEndpoint(ctx context.Context, id string) error {
	out, err := s.session.EC2.DeleteVpcEndpoints(ctx, &ec2.DeleteVpcEndpointsInput{VpcEndpointIds: []string{id}})
	if err != nil {
		return err
	}
	for _, failed := range out.Unsuccessful {
		if code := aws.ToString(failed.Error.Code); code != "InvalidVpcEndpoint.NotFound" && code != "InvalidVpcEndpointId.NotFound" {
			return fmt.Errorf("%s (%s)", aws.ToString(failed.Error.Message), code)
		}
	}
	return nil
}

func (v *vpcSweep) addTargetGroups(groups []balancer.Balancer) {
	for _, group := range groups {
		if !group.Tags.MadeFor(v.ClusterName) {
			continue
		}
		doomed := leftover{name: group.Kind + " " + group.Name, delete: func(ctx context.Context) error { return group.Delete(ctx, v.session) }}
		v.hold(&doomed, func(one occupant.Occupant) bool {
			return one.Balancer != nil && slices.Contains(group.UsedBy, one.Balancer.ARN)
		})
		v.leftovers = append(v.leftovers, doomed)
	}
}

// hold notes what keeps a leftover in use.
func (v *vpcSweep) hold(doomed *leftover, holds func(occupant.Occupant) bool) {
	for _, one := range v.Occupants {
		switch {
		case !holds(one):
		case one.Tie == occupant.Foreign:
			doomed.blocked, v.obstacles = true, append(v.obstacles, one.String())
		default:
			doomed.waiting = true
		}
	}
}

// tieOf is Foreign for the groups that are no occupants: the network's, and the default one.
func (v *vpcSweep) tieOf(group types.SecurityGroup) occupant.Tie {
	if i := slices.IndexFunc(v.Occupants, func(one occupant.Occupant) bool { return one.ID == *group.GroupId }); i >= 0 {
		return v.Occupants[i].Tie
	}
	return occupant.Foreign
}

func (v *vpcSweep) mayEdit(group types.SecurityGroup) bool {
	return v.RevokeForeignRules || v.tieOf(group) != occupant.Foreign || cloud.EC2Tags(group.Tags).OwnedBy(v.ClusterName) || v.home.Ours && occupant.IsDefault(group)
}

// addGroups takes EKS's own group for a leftover too, since EKS abandons it if anything uses or cites it.
func (v *vpcSweep) addGroups() {
	var freed []string
	for _, group := range v.Groups {
		id := *group.GroupId
		if v.tieOf(group) == occupant.Foreign {
			continue
		}
		doomed := leftover{name: string(occupant.Group) + " " + id, delete: call(v.session.EC2.DeleteSecurityGroup, &ec2.DeleteSecurityGroupInput{GroupId: &id})}
		v.hold(&doomed, func(one occupant.Occupant) bool { return slices.Contains(one.Groups, id) })
		for _, other := range v.Groups {
			if cloud.Cites(other, id) && !v.mayEdit(other) {
				doomed.blocked = true
				v.obstacles = append(v.obstacles, fmt.Sprintf("a rule of security group %s (%s) that cites %s: revoke it, or consent with eks_revoke_foreign_rules=true",
					*other.GroupId, cloud.EC2Tags(other.Tags).Owner(*other.GroupName), id))
			}
		}
		if !doomed.blocked { // a group that has to stay still needs the rules that admit it
			freed = append(freed, id)
		}
		if !v.home.Ours && cloud.EC2Tags(group.Tags)[tagLeftoverOf] != v.ClusterName {
			v.marks = append(v.marks, v.mark(doomed.name, id, tagLeftoverOf, v.ClusterName))
		}
		v.leftovers = append(v.leftovers, doomed)
	}
	for _, group := range v.Groups {
		v.rules = append(v.rules, v.session.RevokeCitations(group, freed)...)
	}
}
