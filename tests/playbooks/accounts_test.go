package playbooks_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	. "github.com/windlass-eks/windlass/tests/harness"
)

func smallCluster(windowsIsManaged bool) Args {
	return Args{"eks_nodegroups": []Args{{"name": "linux"}, {"name": "windows", "ami_type": "WINDOWS_CORE_2022_x86_64", "managed": windowsIsManaged}}}
}

func TestClustersAreBuiltInOtherPartitions(t *testing.T) {
	t.Parallel()
	for region, want := range map[string]struct{ partition, principal string }{
		"us-gov-west-1": {"aws-us-gov", `"ec2.amazonaws.com"`},
		"cn-north-1":    {"aws-cn", `"ec2.amazonaws.com.cn"`},
	} {
		t.Run(region, func(t *testing.T) {
			t.Parallel()
			a := NewAccount(t, InRegion(region))
			before := a.Listing()
			inventory := Inventory(t, map[string]Args{"shop": smallCluster(want.partition == "aws-cn").With(Args{"eks_region": region})})
			a.Playbook("build_eks", inventory).Succeed()
			Equal(t, map[string]int{"linux": 1, "windows": 1}, usableNodes(a, "shop"))
			name := new("shop-" + region + "-windows_node")
			Mentions(t, Must(url.PathUnescape(*Must(a.IAM.GetRole(t.Context(), &iam.GetRoleInput{RoleName: name})).Role.AssumeRolePolicyDocument)), want.principal)
			Mentions(t, *Must(a.IAM.ListAttachedRolePolicies(t.Context(), &iam.ListAttachedRolePoliciesInput{RoleName: name})).AttachedPolicies[0].PolicyArn, "arn:"+want.partition+":")
			a.Playbook("destroy_eks", inventory, "-e", "eks_confirm=shop").Succeed()
			Equal(t, before, a.Listing())
		})
	}
}

func TestBorrowedSubnetsAndRolesAreNeverWritten(t *testing.T) {
	t.Parallel()
	a := NewAccount(t)
	subnets := a.PlainSubnets()
	roles := Args{
		"cluster":    a.PlainRole("their-cluster", "eks.amazonaws.com", "AmazonEKSClusterPolicy", "AmazonEKSVPCResourceController"),
		"linux_node": Args{"arn": a.PlainNodeRole("their-linux")}, "windows_node": a.PlainNodeRole("their-windows"),
	}
	before := a.Listing()
	inventory := Inventory(t, map[string]Args{"shop": smallCluster(true).With(Args{"eks_subnets": subnets, "eks_iam": roles, "eks_tags": Args{"team": "shop"}})})
	a.Playbook("build_eks", inventory).Succeed()
	Equal(t, map[string]int{"linux": 1, "windows": 1}, usableNodes(a, "shop"))
	for _, subnet := range Must(a.EC2.DescribeSubnets(t.Context(), &ec2.DescribeSubnetsInput{SubnetIds: subnets})).Subnets {
		Equal(t, 0, len(subnet.Tags))
	}
	a.Playbook("destroy_eks", inventory, "-e", "eks_confirm=shop").Succeed()
	Equal(t, before, a.Listing())
	for _, call := range a.Writes() {
		if call.Service == "iam" {
			t.Errorf("sent %s", call)
		}
	}
}

func TestEveryRoleHasTheBoundaryAndWorkloadsGetTheirs(t *testing.T) {
	t.Parallel()
	a := NewAccount(t)
	before := a.Listing()
	inventory := Inventory(t, map[string]Args{"shop": smallCluster(true).With(Args{
		"eks_iam": Args{"path": "/eks/", "permissions_boundary": "PowerUserAccess"},
		"eks_workload_roles": []Args{
			{"service_account": "default/reports", "managed_policies": "AmazonS3ReadOnlyAccess"}, {"service_account": "default/iis", "method": "irsa"},
		},
		"eks_addons": []Args{
			{"name": "aws-ebs-csi-driver", "role": Args{"service_account": "kube-system/ebs-csi-controller-sa", "managed_policies": "service-role/AmazonEBSCSIDriverPolicy"}},
			{"name": "vpc-cni", "role": Args{"service_account": "kube-system/aws-node", "method": "irsa", "managed_policies": "AmazonEKS_CNI_Policy"}},
		},
	})})
	Equal(t, nil, a.WritesDuring(func() { a.Playbook("build_eks", inventory, "--check").Succeed() }))
	a.Playbook("build_eks", inventory).Succeed()
	Equal(t, map[string]int{"linux": 1, "windows": 1}, usableNodes(a, "shop"))

	prefix := "arn:aws:iam::" + a.ID + ":role/eks/shop-us-west-2-pod."
	Equal(t, map[string]string{
		"default/reports": prefix + "default.reports", "kube-system/ebs-csi-controller-sa": prefix + "kube-system.ebs-csi-controller-sa",
	}, a.PodIdentities("shop"))
	Equal(t, prefix+"kube-system.aws-node", *Must(a.EKS.DescribeAddon(t.Context(), &eks.DescribeAddonInput{ClusterName: new("shop"), AddonName: new("vpc-cni")})).Addon.ServiceAccountRoleArn)
	Mentions(t, strings.Join(Must(a.EKS.ListAddons(t.Context(), &eks.ListAddonsInput{ClusterName: new("shop")})).Addons, " "), "eks-pod-identity-agent")
	listed := Must(a.IAM.ListRoles(t.Context(), &iam.ListRolesInput{PathPrefix: new("/eks/")})).Roles
	Equal(t, 7, len(listed))
	for _, role := range listed {
		boundary := Must(a.IAM.GetRole(t.Context(), &iam.GetRoleInput{RoleName: role.RoleName})).Role.PermissionsBoundary
		Equal(t, "arn:aws:iam::aws:policy/PowerUserAccess", *boundary.PermissionsBoundaryArn)
	}

	a.PlayUnchanged("build_eks", inventory)
	a.Playbook("destroy_eks", inventory, "-e", "eks_confirm=shop").Succeed()
	Equal(t, before, a.Listing())
}
