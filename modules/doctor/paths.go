package doctor

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
)

// A path is traffic that Windows nodes cannot do without.
type path struct {
	id       string
	at       port
	from, to party
	// loss is what fails while it is blocked.
	loss string
}

func (p path) traffic() string {
	return fmt.Sprintf("%s %d", strings.ToUpper(p.at.protocol), p.at.number)
}

// ends are the party whose rules decide in one direction, and its peer.
func (p path) ends(way direction) (own, peer party) {
	if way == outbound {
		return p.from, p.to
	}
	return p.to, p.from
}

func (e *exam) checkPaths(ctx context.Context) (findings []Finding, err error) {
	paths, partial := e.neededPaths()
	if len(paths) == 0 {
		return nil, partial
	}
	f, err := e.readFirewall(ctx)
	if err != nil {
		return nil, err
	}
	remedies := map[rule]*remedy{}
	for _, p := range paths {
		for _, way := range []direction{outbound, inbound} {
			own, peer := p.ends(way)
			open, err := e.isOpen(ctx, f, own, way, p.at, peer)
			if partial = converge.Join(partial, err); open || err != nil {
				continue
			}
			missing := rule{f.groupToEdit(own, e.name()), way, p.at, f.groupToEdit(peer, e.name())}
			if remedies[missing] == nil {
				remedies[missing] = &remedy{plan: func(context.Context) (converge.Plan, error) { return converge.Plan{missing.add(e.session, p)}, nil }}
			}
			findings = append(findings, Finding{
				ID: p.id, Severity: Error, Resource: "security group " + missing.group, Fix: "Allow " + missing.String() + " security group " + missing.group, remedy: remedies[missing],
				Message: fmt.Sprintf("%s from %s (%s) to %s (%s) has no %s rule, so %s",
					p.traffic(), p.from.role, f.describe(p.from.groups...), p.to.role, f.describe(p.to.groups...), way, p.loss),
			})
		}
	}
	return findings, partial
}

// neededPaths returns those to and from the control plane even if Kubernetes cannot say where CoreDNS runs.
func (e *exam) neededPaths() (paths []path, err error) {
	instances, err := e.instances()
	if !slices.ContainsFunc(instances, func(i instance) bool { return i.windows }) {
		return nil, err
	}
	subnets, err := e.subnets()
	if err != nil {
		return nil, err
	}
	network := e.cluster.ResourcesVpcConfig
	own := converge.Missing([]string{aws.ToString(network.ClusterSecurityGroupId)}, []string{""}) // the oldest clusters have none
	var windows, controlPlane, resolvers []instance
	for _, subnet := range network.SubnetIds {
		controlPlane = append(controlPlane, instance{subnet: subnet, securityGroups: slices.Concat(own, network.SecurityGroupIds)})
	}
	hosts, err := e.coreDNSHosts()
	for _, i := range instances {
		if i.windows {
			windows = append(windows, i)
		} else if hosts[i.node] {
			resolvers = append(resolvers, i)
		}
	}
	for host := range hosts {
		for _, subnet := range network.SubnetIds {
			if strings.HasPrefix(host, "fargate-") { // such a pod has the cluster's own group
				resolvers = append(resolvers, instance{subnet: subnet, securityGroups: own})
			}
		}
	}
	for _, nodes := range parties("the Windows nodes", windows, subnets) {
		for _, api := range parties("the control plane", controlPlane, subnets) {
			paths = append(paths,
				path{"api-blocked", port{"tcp", 443}, nodes, api, "they and their pods cannot reach the API inside the VPC"},
				path{"kubelet-blocked", port{"tcp", 10250}, api, nodes, "kubectl logs and exec fail"})
		}
		for _, dns := range parties("the CoreDNS nodes", resolvers, subnets) {
			paths = append(paths,
				path{"dns-blocked", port{"udp", 53}, nodes, dns, "Windows pods resolve no name"},
				path{"dns-blocked", port{"tcp", 53}, nodes, dns, "Windows pods get no long DNS answer"})
		}
	}
	return paths, err
}

func (e *exam) coreDNSHosts() (map[string]bool, error) {
	_, pods, err := e.nodesAndPods()
	hosts := map[string]bool{}
	for i := range pods {
		if pods[i].isCoreDNS() && pods[i].Spec.NodeName != "" {
			hosts[pods[i].Spec.NodeName] = true
		}
	}
	return hosts, err
}

// parties sorts instances by their security groups, so that hundreds of nodes make a handful of paths.
func parties(role string, instances []instance, subnets map[string]types.Subnet) (all []party) {
	byGroups := map[string]party{}
	for _, i := range instances {
		key := strings.Join(i.securityGroups, " ")
		known := byGroups[key].subnets
		if prefix, err := netip.ParsePrefix(aws.ToString(subnets[i.subnet].CidrBlock)); err == nil && !slices.Contains(known, prefix) {
			known = append(known, prefix)
		}
		byGroups[key] = party{role, i.securityGroups, known}
	}
	delete(byGroups, "")
	for _, key := range slices.Sorted(maps.Keys(byGroups)) {
		all = append(all, byGroups[key])
	}
	return all
}

func (e *exam) readFirewall(ctx context.Context) (firewall, error) {
	f := firewall{groups: map[string]types.SecurityGroup{}, prefixLists: map[string][]netip.Prefix{}}
	groups, err := e.session.SecurityGroups(ctx, e.inVPC())
	for _, group := range groups {
		f.groups[aws.ToString(group.GroupId)] = group
	}
	return f, err
}

// isOpen reads prefix lists only where the other rules fall short.
func (e *exam) isOpen(ctx context.Context, f firewall, own party, way direction, at port, peer party) (bool, error) {
	if f.allows(own, way, at, peer) {
		return true, nil
	}
	for _, permission := range f.rules(own, way, at) {
		for _, list := range permission.PrefixListIds {
			if err := e.readPrefixList(ctx, f, aws.ToString(list.PrefixListId)); err != nil {
				return false, err
			}
		}
	}
	return f.allows(own, way, at, peer), nil
}

func (e *exam) readPrefixList(ctx context.Context, f firewall, id string) error {
	if _, read := f.prefixLists[id]; read {
		return nil
	}
	pages := ec2.NewGetManagedPrefixListEntriesPaginator(e.session.EC2, &ec2.GetManagedPrefixListEntriesInput{PrefixListId: &id})
	prefixes, err := cloud.AllPages(ctx, pages, func(page *ec2.GetManagedPrefixListEntriesOutput) (prefixes []netip.Prefix) {
		for _, entry := range page.Entries {
			if prefix, err := netip.ParsePrefix(aws.ToString(entry.Cidr)); err == nil {
				prefixes = append(prefixes, prefix)
			}
		}
		return prefixes
	})
	if err == nil {
		f.prefixLists[id] = prefixes
	}
	return err
}

// A rule opens one port of one group to one other group.
type rule struct {
	group string
	way   direction
	at    port
	peer  string
}

func (r rule) String() string {
	towards := map[direction]string{inbound: "from", outbound: "to"}[r.way]
	return fmt.Sprintf("%s %s %d %s %s in", r.way, strings.ToUpper(r.at.protocol), r.at.number, towards, r.peer)
}

func (r rule) add(session *cloud.Session, p path) converge.Step {
	description := fmt.Sprintf("Windlass: from %s to %s", p.from.role, p.to.role)
	permissions := []types.IpPermission{{
		IpProtocol: &r.at.protocol, FromPort: &r.at.number, ToPort: &r.at.number,
		UserIdGroupPairs: []types.UserIdGroupPair{{GroupId: &r.peer, Description: &description}},
	}}
	return converge.Step{
		Verb: "allow " + r.String(), Resource: "security group " + r.group,
		After: converge.Fields{r.way.String(): converge.Fields{"proto": r.at.protocol, "ports": r.at.number, "group_id": r.peer}},
		Do: func(ctx context.Context) (err error) {
			if r.way == outbound {
				_, err = session.EC2.AuthorizeSecurityGroupEgress(ctx, &ec2.AuthorizeSecurityGroupEgressInput{GroupId: &r.group, IpPermissions: permissions})
			} else {
				_, err = session.EC2.AuthorizeSecurityGroupIngress(ctx, &ec2.AuthorizeSecurityGroupIngressInput{GroupId: &r.group, IpPermissions: permissions})
			}
			if cloud.HasCode(err, "InvalidPermission.Duplicate") {
				return nil
			}
			return err
		},
	}
}
