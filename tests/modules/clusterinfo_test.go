package modules_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"

	. "github.com/windlass-eks/windlass/tests/harness"
)

func TestClusterInfoDescribesAnyCluster(t *testing.T) {
	t.Parallel()
	a := NewAccount(t)
	args := Args{"name": "legacy"}
	Equal(t, `[false,[],[]]`, a.Unchanged("eks_cluster_info", args).Get("[exists,nodegroups,nodes]").Raw)

	cluster := a.PlainCluster("legacy")
	a.PlainNodegroup("legacy", "theirs")
	Must(a.EKS.CreateAddon(t.Context(), &eks.CreateAddonInput{ClusterName: cluster.Name, AddonName: new("kube-proxy")}))
	info := a.Unchanged("eks_cluster_info", args)
	Equal(t, `[true,false,["theirs"],["kube-proxy"]]`, info.Get("[exists,owned,nodegroups.#.nodegroup_name,addons.#.addon_name]").Raw)
	Equal(t, *cluster.Endpoint, info.Get("cluster.endpoint").Str)
	Equal(t, `["`+a.Nodes("legacy", "")[0].Name+`","theirs","linux",true]`, info.Get("nodes.0.[name,nodegroup,os,usable]").Raw)

	a.APIServerAway(true)
	a.EveryOption("eks_cluster_info", args, []OptionRow{
		{Option: "name", Change: Args{"name": "other"}, Try: func(args Args) { Equal(t, false, a.Unchanged("eks_cluster_info", args).Get("exists").Bool()) }},
		{Option: "nodes", Change: Args{"nodes": false}, Try: func(args Args) { Equal(t, false, a.Unchanged("eks_cluster_info", args).Get("nodes").Exists()) }},
	})
	a.Inject(Fault{Kind: Deny, Action: "ListAddons"})
	a.Fails("eks_cluster_info", args.With(Args{"nodes": false}), "eks:ListAddons")
}
