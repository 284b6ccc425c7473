package modules_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	. "github.com/windlass-eks/windlass/tests/harness"
)

// clusterArgs makes a role and a network, and returns the arguments of a cluster on them.
func clusterArgs(a *Account, name string) Args {
	role := a.Run("eks_iam_role", Args{"cluster_name": name, "purpose": "cluster"})
	network := a.Run("eks_network", Args{"cluster_name": name, "zones": 2, "nat": "none"})
	return Args{"name": name, "role_arn": role.Get("arn").Str, "subnets": network.Strings("public_subnet_ids"), "wait": true}
}

func clusterNames(t *testing.T, a *Account) []string {
	return Must(a.EKS.ListClusters(t.Context(), &eks.ListClustersInput{})).Clusters
}

func clusterCalls(a *Account, action string) int {
	return len(slices.DeleteFunc(a.Calls(), func(call Call) bool { return call.Action != action }))
}

func TestClusterIsCreatedAsAskedAndReturnsCommunityKeys(t *testing.T) {
	t.Parallel()
	a := NewAccount(t)
	args := clusterArgs(a, "shop").With(Args{
		"version": "1.34", "logging": "audit, API", "service_ipv4_cidr": "172.20.0.0/16", "endpoint_private_access": "yes", "tags": Args{"CostCentre": 7},
	})
	result := a.Converge("eks_cluster", args)
	cluster := a.Cluster("shop")
	Equal(t, "[ACTIVE 1.34 API_AND_CONFIG_MAP 172.20.0.0/16 true map[CostCentre:7 windlass:cluster:shop]]", fmt.Sprint([]any{cluster.Status, *cluster.Version,
		cluster.AccessConfig.AuthenticationMode, *cluster.KubernetesNetworkConfig.ServiceIpv4Cidr, cluster.ResourcesVpcConfig.EndpointPrivateAccess, cluster.Tags}))
	for key, want := range map[string]string{
		"arn": *cluster.Arn, "name": "shop", "status": "ACTIVE", "version": "1.34", "role_arn": *cluster.RoleArn, "endpoint": *cluster.Endpoint,
		"certificate_authority.data": *cluster.CertificateAuthority.Data, "resources_vpc_config.vpc_id": *cluster.ResourcesVpcConfig.VpcId,
		"resources_vpc_config.subnet_ids.#": "2", "resources_vpc_config.security_group_ids.#": "0", "tags.CostCentre": "7",
	} {
		Equal(t, key+"="+want, key+"="+result.Get(key).String())
	}
	Equal(t, *cluster.CreatedAt, result.Get("created_at").Time())

	reordered := slices.Clone(args["subnets"].([]string))
	slices.Reverse(reordered)
	a.Unchanged("eks_cluster", args.With(Args{"subnets": reordered, "logging": []string{"api", "audit"}}))
	a.Unchanged("eks_cluster", Args{"name": "shop"})
}

func TestClusterMistakesAreRefusedBeforeCreation(t *testing.T) {
	t.Parallel()
	a := NewAccount(t)
	args := clusterArgs(a, "shop")
	subnet := args["subnets"].([]string)[0]
	for want, mistake := range map[string]Args{
		"needs role_arn and subnets":    {"role_arn": nil},
		"at least two zones":            {"subnets": []string{subnet, subnet}},
		"no subnet subnet-0123":         {"subnets": []string{subnet, "subnet-0123"}},
		"does not offer version 1.29":   {"version": "1.29"},
		"YAML read it as the number":    {"version": 1.3},
		"no security group named ghost": {"security_groups": "ghost"},
		"needs an endpoint":             {"endpoint_public_access": false},
		"is a private range":            {"public_access_cidrs": "10.0.0.0/8"},
		"an alias will not do":          {"kms_key_arn": "arn:aws:kms:us-west-2:" + a.ID + ":alias/eks"},
		"are reserved":                  {"tags": Args{"windlass:cluster": "other"}},
	} {
		a.Refuses("eks_cluster", args.With(mistake), want)
	}
}

func TestClusterWaitsForANewRoleToPropagate(t *testing.T) {
	t.Parallel()
	a := NewAccount(t, WithRolePropagation(0))
	args := clusterArgs(a, "shop")
	a.Inject(Fault{Action: "CreateCluster", Count: 2, Code: "InvalidParameterException", Message: "Role could not be assumed because the trusted entity is not correct"})
	a.Run("eks_cluster", args)
	Equal(t, 3, clusterCalls(a, "CreateCluster"))
	Equal(t, []string{"shop"}, clusterNames(t, a))
}

func TestClusterNamesARoleThatDoesNotExist(t *testing.T) {
	t.Parallel()
	a := NewAccount(t)
	ghost := "arn:aws:iam::" + a.ID + ":role/ghost"
	result := a.Fails("eks_cluster", clusterArgs(a, "shop").With(Args{"role_arn": ghost}), "role "+ghost+" does not exist")
	Equal(t, []any{false, 1, 0}, []any{result.Changed, clusterCalls(a, "CreateCluster"), len(clusterNames(t, a))})
}

func TestClusterCreationResumesAfterAnInterrupt(t *testing.T) {
	t.Parallel()
	a := NewAccount(t)
	args := clusterArgs(a, "shop")
	release := a.Hold(ClusterCreation)
	running := a.Start("eks_cluster", args)
	Eventually(t, "the module to be waiting", func() bool { return clusterCalls(a, "DescribeCluster") > 2 })
	Equal(t, nil, running.Process.Signal(os.Interrupt))
	result := running.Result()
	Mentions(t, result.Msg, "cluster shop to be ACTIVE (last seen: CREATING)", "still in progress")
	Mentions(t, result.Progress, "create cluster shop", "CREATING")
	Equal(t, true, result.Changed)

	Equal(t, "CREATING", a.Unchanged("eks_cluster", args.With(Args{"wait": false})).Get("status").Str)
	release()
	Equal(t, "ACTIVE", a.Unchanged("eks_cluster", args).Get("status").Str)
}

func TestClusterAlreadyBeingDeletedIsWaitedFor(t *testing.T) {
	t.Parallel()
	a := NewAccount(t)
	a.Run("eks_cluster", clusterArgs(a, "shop"))
	release := a.Hold(ClusterDeletion)
	Must(a.EKS.DeleteCluster(t.Context(), &eks.DeleteClusterInput{Name: new("shop")}))
	looks := clusterCalls(a, "DescribeCluster")
	running := a.Start("eks_cluster", Args{"name": "shop", "state": "absent", "wait": true})
	Eventually(t, "the module to be waiting", func() bool { return clusterCalls(a, "DescribeCluster") > looks+2 })
	release()
	result := running.Result()
	Equal(t, []any{false, false, 0, 0}, []any{result.Failed, result.Changed, clusterCalls(a, "DeleteCluster"), len(clusterNames(t, a))})
}

func TestClusterThatFailedSaysWhatToDo(t *testing.T) {
	t.Parallel()
	a := NewAccount(t)
	args := clusterArgs(a, "shop")
	a.FailNext(ClusterCreation)
	Equal(t, true, a.Fails("eks_cluster", args, "FAILED").Changed)
	a.Refuses("eks_cluster", args, "FAILED", "state: absent")
	a.Run("eks_cluster", args.With(Args{"state": "absent"}))
	Equal(t, "ACTIVE", a.Converge("eks_cluster", args).Get("status").Str)
}

func TestClusterUpdatesGoOneAtATimeAndAFailedOneFailsTheTask(t *testing.T) {
	t.Parallel()
	a := NewAccount(t)
	args := clusterArgs(a, "shop").With(Args{"version": "1.34"})
	a.Run("eks_cluster", args)
	a.Inject(Fault{Action: "UpdateClusterConfig", Count: 1, Status: 409, Code: "ResourceInUseException", Message: "cluster shop currently has update 1 in progress"})
	a.Inject(Fault{Kind: HoldReply, Action: "UpdateClusterVersion"})
	running := a.Start("eks_cluster", args.With(Args{"logging": "audit", "version": "1.35", "endpoint_private_access": true}))
	Eventually(t, "the new version", func() bool { return *a.Cluster("shop").Version == "1.35" })
	a.FailNext(EKSUpdate)
	a.ClearFaults()

	result := running.Result()
	Mentions(t, result.Msg, "ended Failed")
	Equal(t, []bool{true, true}, []bool{result.Failed, result.Changed})
	var updates []string
	for _, call := range a.Writes() {
		if strings.HasPrefix(call.Action, "Update") {
			updates = append(updates, fmt.Sprint(call.Action, call.Status))
		}
	}
	Equal(t, []string{"UpdateClusterConfig409", "UpdateClusterConfig200", "UpdateClusterVersion200", "UpdateClusterConfig200"}, updates)
	cluster := a.Cluster("shop")
	Equal(t, []any{types.ClusterStatusActive, false}, []any{cluster.Status, cluster.ResourcesVpcConfig.EndpointPrivateAccess})
}

func TestOneFileIsAWholeModuleInAnotherProject(t *testing.T) {
	t.Parallel()
	a := NewAccount(t)
	project := t.TempDir()
	module := WriteFile(t, filepath.Join(project, "library", "eks_cluster"), string(Must(os.ReadFile(filepath.Join(Root(), "library", "eks_cluster")))))
	Equal(t, nil, os.Chmod(module, 0o755))
	args := clusterArgs(a, "alone")
	WriteFile(t, filepath.Join(project, "site.yaml"), fmt.Sprintf(`
- hosts: all
  connection: local
  gather_facts: false
  tasks:
    - eks_cluster: {name: alone, role_arn: %q, subnets: %q, wait: yes}
      register: made
    - assert: {that: "made.status == 'ACTIVE'"}
`, args["role_arn"], strings.Join(args["subnets"].([]string), ",")))
	play := a.NewPlay("-i", "localhost,", "site.yaml")
	play.Dir = project
	Equal(t, 1, play.Succeed().Changed)
	Equal(t, types.ClusterStatusActive, a.Cluster("alone").Status)
}
