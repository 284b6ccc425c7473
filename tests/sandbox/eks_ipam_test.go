package sandbox_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/windlass-eks/windlass/tests/harness"
)

func TestWindowsPodsNeedIPAMThePolicyAndNoLegacyController(t *testing.T) {
	t.Parallel()
	s, ctx := newShop(t), t.Context()
	before := s.Listing()
	s.AttachPolicies("shop-cluster", "AmazonEKSVPCResourceController")
	s.PlainNodegroup("shop", "linux")
	s.PlainNodegroup("shop", "windows", harness.WithAMIType(types.AMITypesWindowsCore2022X8664))
	offers := func(why string, want int64) {
		t.Helper()
		harness.Eventually(t, why, func() bool { return harness.PodAddresses(s.Nodes("shop", "kubernetes.io/os=windows")[0]) == want })
	}

	node := s.Nodes("shop", "eks.amazonaws.com/nodegroup=windows")[0]
	if !harness.NodeReady(node) || node.Labels["node.kubernetes.io/windows-build"] != "10.0.20348" || !strings.HasPrefix(node.Status.NodeInfo.KubeletVersion, "v"+*s.Version) {
		t.Errorf("the Windows node is not what its image makes: %v", node)
	}
	if roles := s.systemConfigMap("aws-auth").Data["mapRoles"]; strings.Count(roles, "eks:kube-proxy-windows") != 1 {
		t.Errorf("only the Windows role should have the Windows group:\n%s", roles)
	}
	s.deploy("iis", 1, map[string]string{"kubernetes.io/os": "windows"})
	s.awaitEvent("FailedCreatePodSandBox")
	offers("no addresses while IPAM is off", 0)

	s.setCNIKey("enable-windows-ipam", "true")
	offers("a t3.medium offers five addresses", 5)
	harness.Eventually(t, "the pod and CoreDNS run", func() bool {
		return s.readyReplicas("default", "iis") == 1 && s.readyReplicas("kube-system", "coredns") == 2
	})
	s.setCNIKey("enable-windows-prefix-delegation", "true")
	offers("prefixes give sixteen times as many", 80)

	deployments := s.kube.AppsV1().Deployments("kube-system")
	legacy := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "vpc-resource-controller"}}
	legacy.Spec = harness.Must(s.kube.AppsV1().Deployments("default").Get(ctx, "iis", metav1.GetOptions{})).Spec
	harness.Must(deployments.Create(ctx, legacy, metav1.CreateOptions{}))
	offers("a legacy controller turns IPAM off", 0)
	if err := deployments.Delete(ctx, legacy.Name, metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	offers("IPAM returns", 80)
	harness.Must(s.IAM.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: new("shop-cluster"), PolicyArn: new("arn:aws:iam::aws:policy/AmazonEKSVPCResourceController")}))
	offers("no addresses without the policy", 0)

	for _, name := range []string{"linux", "windows"} {
		harness.Must(s.EKS.DeleteNodegroup(ctx, &eks.DeleteNodegroupInput{ClusterName: s.Name, NodegroupName: &name}))
		if group := s.SettledNodegroup("shop", name); group != nil {
			t.Fatalf("group %s is %s: %s", name, group.Status, *group.Health.Issues[0].Message)
		}
	}
	if nodes, roles := s.Nodes("shop", ""), s.systemConfigMap("aws-auth").Data["mapRoles"]; len(nodes) > 0 || strings.Contains(roles, "rolearn") {
		t.Errorf("the groups left %d nodes and these roles:\n%s", len(nodes), roles)
	}
	after := slices.DeleteFunc(s.Listing(), func(line string) bool { return strings.Contains(line, "-node") })
	if diff := cmp.Diff(before, after); diff != "" {
		t.Errorf("the groups left more than their roles:\n%s", diff)
	}
}
