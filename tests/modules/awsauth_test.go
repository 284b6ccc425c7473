package modules_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/windlass-eks/windlass/tests/harness"
)

// A plainShop is a cluster that another tool made, in an account of its own.
type plainShop struct {
	*Account
	t *testing.T
}

func newPlainShop(t *testing.T, options ...ClusterOption) plainShop {
	t.Helper()
	s := plainShop{NewAccount(t), t}
	s.PlainCluster("shop", options...)
	return s
}

// configMap is the data of one in kube-system, or nil if there is none.
func (s plainShop) configMap(name string) map[string]string {
	found, err := s.Kube("shop").CoreV1().ConfigMaps("kube-system").Get(s.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return Must(found, err).Data
}

func (s plainShop) setKey(name, key, text string) {
	configMaps := s.Kube("shop").CoreV1().ConfigMaps("kube-system")
	found, err := configMaps.Get(s.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		Must(configMaps.Create(s.t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{key: text}}, metav1.CreateOptions{}))
		return
	}
	Must(found, err).Data[key] = text
	Must(configMaps.Update(s.t.Context(), found, metav1.UpdateOptions{}))
}

// entry is an access entry in one line: type, groups, and policies with their scopes.
func (s plainShop) entry(arn string) string {
	ctx, cluster := s.t.Context(), new("shop")
	found, err := s.EKS.DescribeAccessEntry(ctx, &eks.DescribeAccessEntryInput{ClusterName: cluster, PrincipalArn: &arn})
	if ErrorCode(err) == "ResourceNotFoundException" {
		return "none"
	}
	entry := Must(found, err).AccessEntry
	if *entry.Type != "STANDARD" {
		return *entry.Type
	}
	var policies []string
	for _, policy := range Must(s.EKS.ListAssociatedAccessPolicies(ctx, &eks.ListAssociatedAccessPoliciesInput{ClusterName: cluster, PrincipalArn: &arn})).AssociatedAccessPolicies {
		_, name, _ := strings.Cut(*policy.PolicyArn, "/")
		policies = append(policies, fmt.Sprint(name, policy.AccessScope.Namespaces))
	}
	slices.Sort(policies)
	return fmt.Sprint("STANDARD ", entry.KubernetesGroups, " ", policies)
}

func (s plainShop) roleAt(path, name string) string {
	trust := `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":{"Service":"ec2.amazonaws.com"},"Action":"sts:AssumeRole"}]}`
	return *Must(s.IAM.CreateRole(s.t.Context(), &iam.CreateRoleInput{RoleName: &name, Path: &path, AssumeRolePolicyDocument: &trust})).Role.Arn
}

func (s plainShop) arn(resource string) string { return "arn:aws:iam::" + s.ID + ":" + resource }

func TestAccessThroughTheConfigMap(t *testing.T) {
	t.Parallel()
	s := newPlainShop(t, WithAuthenticationMode(types.AuthenticationModeConfigMap))
	nodes := *s.PlainNodegroup("shop", "linux").NodeRole
	args := Args{"cluster_name": "shop"}
	roles := func() string { return s.configMap("aws-auth")["mapRoles"] }
	theirs := "# Ask Platform before editing.\n" + roles() + "- rolearn: " + s.arn("role/theirs") + "   # on call\n  groups: [ops]\n"
	s.setKey("aws-auth", "mapRoles", theirs)
	s.setKey("aws-auth", "note", "kept")

	t.Log("a role is added without its path, beside what others wrote, and removed without a trace")
	team := args.With(Args{"roles": []Args{{"arn": s.arn("role/teams/web"), "username": "web:{{SessionName}}", "groups": "dev, qa"}}})
	Equal(t, theirs, s.Converge("eks_aws_auth", team).Get("previous.config_map.mapRoles").Str)
	Equal(t, theirs+"- rolearn: "+s.arn("role/web")+"\n  username: web:{{SessionName}}\n  groups:\n    - dev\n    - qa\n", roles())
	s.Converge("eks_aws_auth", team.With(Args{"state": "absent"}))
	Equal(t, map[string]string{"mapRoles": theirs, "note": "kept"}, s.configMap("aws-auth"))

	t.Log("broken YAML in another key stops the write")
	s.setKey("aws-auth", "mapUsers", "- userarn: a\n  groups:\n  - x\n - userarn: b\n")
	before := s.configMap("aws-auth")
	s.Refuses("eks_aws_auth", team, "mapUsers", "line 3")
	Equal(t, before, s.configMap("aws-auth"))

	t.Log("neither the caller nor live nodes are locked out")
	s.setKey("aws-auth", "mapUsers", "- userarn: "+s.CallerARN+"\n  username: me\n  groups: [system:masters]\n")
	purge := args.With(Args{"purge": true, "roles": []Args{}, "users": []Args{}})
	s.Refuses("eks_aws_auth", purge, s.CallerARN, "system:masters", "allow_lockout")
	s.Refuses("eks_aws_auth", args.With(Args{"users": []Args{{"arn": s.CallerARN, "groups": "viewers"}}}), "lock out the caller")
	s.Refuses("eks_aws_auth", args.With(Args{"roles": nodes, "state": "absent"}), "lock out the nodes", "i-")
	s.Refuses("eks_aws_auth", args.With(Args{"roles": []Args{{"arn": nodes, "groups": "dev"}}}), "lock out the nodes")
	s.Refuses("eks_aws_auth", args.With(Args{"roles": []Args{{"arn": s.arn("role/x"), "policies": "AmazonEKSViewPolicy"}}}), "cannot hold access policies")

	t.Log("writers that race all get their rows in")
	var running []*Running
	for i := range 6 {
		running = append(running, s.Start("eks_aws_auth", args.With(Args{"roles": []Args{{"arn": s.arn(fmt.Sprint("role/racer", i%5)), "node": "windows"}}})))
	}
	for _, run := range running {
		Equal(t, "", run.Result().Msg)
	}
	Equal(t, 5, strings.Count(roles(), "eks:kube-proxy-windows"))

	t.Log("a purge spares nodes even when it may lock out")
	Mentions(t, s.Converge("eks_aws_auth", purge.With(Args{"allow_lockout": true})).Get("previous.config_map.mapUsers").Str, s.CallerARN)
	Mentions(t, roles(), nodes, "racer4", "# Ask Platform")
	Equal(t, "", s.configMap("aws-auth")["mapUsers"])
	Equal(t, false, strings.Contains(roles(), "role/theirs"))
}

func TestAccessThroughEntries(t *testing.T) {
	t.Parallel()
	s := newPlainShop(t, WithAuthenticationMode(types.AuthenticationModeApi))
	s.APIServerAway(true) // entries need no Kubernetes
	web, node := s.roleAt("/teams/", "web"), s.PlainNodeRole("hosts")
	role := func(options Args) Args { return Args{"cluster_name": "shop", "roles": []Args{options}} }

	t.Log("an entry regains the role's path, and system:masters stands for the admin policy")
	s.Converge("eks_aws_auth", role(Args{"arn": s.arn("role/web"), "groups": "system:masters,dev"}))
	Equal(t, "STANDARD [dev] [AmazonEKSClusterAdminPolicy[]]", s.entry(web))
	s.Unchanged("eks_aws_auth", role(Args{"arn": web}))
	s.Converge("eks_aws_auth", role(Args{"arn": web, "groups": []string{}}))
	Equal(t, "STANDARD [] []", s.entry(web))

	t.Log("policies are scoped, rescoped and replaced")
	s.Converge("eks_aws_auth", role(Args{"arn": web, "policies": []any{"AmazonEKSViewPolicy", Args{"name": "AmazonEKSEditPolicy", "namespaces": "a"}}}))
	replaced := s.Converge("eks_aws_auth", role(Args{"arn": web, "policies": []Args{{"name": "AmazonEKSEditPolicy", "namespaces": "a,b"}}}))
	Equal(t, "STANDARD [] [AmazonEKSEditPolicy[a b]]", s.entry(web))
	Equal(t, `["AmazonEKSEditPolicy","AmazonEKSViewPolicy"]`, replaced.Get("previous.access_entries.0.policies.#.name").Raw)

	s.Refuses("eks_aws_auth", role(Args{"arn": node, "policies": "AmazonEKSVeiwPolicy"}), "did you mean AmazonEKSViewPolicy")
	s.Refuses("eks_aws_auth", role(Args{"arn": web, "username": "system:web"}), "cannot start with system:")
	s.Refuses("eks_aws_auth", Args{"cluster_name": "shop", "accounts": "111122223333"}, "mode API")
	s.Refuses("eks_aws_auth", Args{"cluster_name": "shop", "users": []Args{}, "purge": true}, "lock out the caller", "AmazonEKSClusterAdminPolicy")

	t.Log("runs that map one role at once make one entry, also when a reply is lost")
	windows := role(Args{"arn": node, "node": "windows"})
	s.Inject(Fault{Kind: LoseReply, Action: "CreateAccessEntry", Count: 1})
	for _, run := range []*Running{s.Start("eks_aws_auth", windows), s.Start("eks_aws_auth", windows), s.Start("eks_aws_auth", windows)} {
		Equal(t, "", run.Result().Msg)
	}
	Equal(t, "EC2_WINDOWS", s.entry(node))
	s.Refuses("eks_aws_auth", role(Args{"arn": node, "node": "linux"}), "from EC2_WINDOWS to EC2_LINUX", "another role")

	t.Log("an entry that appears after the look is accepted only if its type is right")
	s.Inject(Fault{Action: "DescribeAccessEntry", Code: "ResourceNotFoundException", Status: 404, Count: 1})
	s.Run("eks_aws_auth", windows)
	s.Inject(Fault{Action: "DescribeAccessEntry", Code: "ResourceNotFoundException", Status: 404, Count: 1})
	s.Fails("eks_aws_auth", role(Args{"arn": node, "node": "linux"}), "from EC2_WINDOWS to EC2_LINUX")

	s.Converge("eks_aws_auth", Args{"cluster_name": "shop", "roles": []Args{}, "purge": true})
	Equal(t, []string{"none", "EC2_WINDOWS"}, []string{s.entry(web), s.entry(node)})
}

func TestAccessIsCarriedOverWhenTheConfigMapIsGivenUp(t *testing.T) {
	t.Parallel()
	s := newPlainShop(t, WithAuthenticationMode(types.AuthenticationModeConfigMap))
	sso, hosts := s.roleAt("/aws-reserved/sso.amazonaws.com/", "AWSReservedSSO_Admin_1"), s.PlainNodeRole("hosts")
	rows := "- {rolearn: '" + s.arn("role/AWSReservedSSO_Admin_1") + "', groups: ['system:masters', ops]}\n" +
		"- {rolearn: '" + hosts + "', username: 'system:node:{{EC2PrivateDNSName}}', groups: ['system:bootstrappers', 'system:nodes', 'eks:kube-proxy-windows']}\n"
	toAPI := Args{"name": "shop", "authentication_mode": "API", "wait": true}

	s.setKey("aws-auth", "mapRoles", rows+"- {rolearn: '"+s.arn("role/deleted")+"'}\n- {rolearn: '"+s.arn("role/shop-cluster")+"', groups: ['system:monitoring']}\n")
	s.Refuses("eks_cluster", toAPI, "role/deleted: IAM has no such principal", "role/shop-cluster", "system:monitoring")

	t.Log("a run that stops between an entry and its policy is completed by the next")
	s.setKey("aws-auth", "mapRoles", rows)
	s.Inject(Fault{Kind: Deny, Action: "AssociateAccessPolicy", Count: 1})
	s.Fails("eks_cluster", toAPI, "AssociateAccessPolicy")
	s.Converge("eks_cluster", toAPI)
	Equal(t, []string{"STANDARD [ops] [AmazonEKSClusterAdminPolicy[]]", "EC2_WINDOWS"}, []string{s.entry(sso), s.entry(hosts)})
}

func TestEveryOptionOfAccess(t *testing.T) {
	t.Parallel()
	s := newPlainShop(t)
	web, ann := s.roleAt("/", "web"), *Must(s.IAM.CreateUser(t.Context(), &iam.CreateUserInput{UserName: new("ann")})).User.Arn
	key := func(name string) func() any {
		return func() any { return strings.TrimSpace(s.configMap("aws-auth")[name]) }
	}
	entry := func(arn string) func() any { return func() any { return s.entry(arn) } }
	s.EveryOption("eks_aws_auth", Args{"cluster_name": "shop"}, []OptionRow{
		{Option: "cluster_name", Change: Args{"cluster_name": "other"}, Refused: []string{"no cluster other"}},
		{Option: "backend", Change: Args{"backend": "config_map", "roles": web}, Shows: "rolearn", Holds: key("mapRoles"), Want: "- rolearn: " + web},
		{Option: "roles", Change: Args{"backend": "auto", "roles": []Args{{"arn": web, "groups": "dev"}}}, Shows: "dev", Holds: entry(web), Want: "STANDARD [dev] []"},
		{Option: "users", Change: Args{"users": []Args{{"userarn": ann, "groups": "qa"}}}, Shows: "qa", Holds: entry(ann), Want: "STANDARD [qa] []"},
		{Option: "accounts", Change: Args{"accounts": "012345670123"}, Shows: "012345670123", Holds: key("mapAccounts"), Want: `- "012345670123"`},
		{Option: "purge", Change: Args{"purge": true, "users": s.CallerARN}, Shows: "user/ann", Holds: entry(ann), Want: "none"},
		{
			Option: "state", Change: Args{"state": "absent", "purge": false, "users": nil}, Shows: "role/web", Want: "none",
			Holds: func() any { return s.entry(web) + s.configMap("aws-auth")["mapRoles"] }, // a row would let it back in
		},
		{Option: "wait_timeout", Change: Args{"cluster_name": "slow", "state": "present", "wait_timeout": 1}, Try: func(args Args) {
			defer s.Hold(ClusterCreation)()
			shop := s.Cluster("shop")
			Must(s.EKS.CreateCluster(t.Context(), &eks.CreateClusterInput{
				Name: new("slow"), RoleArn: shop.RoleArn, ResourcesVpcConfig: &types.VpcConfigRequest{SubnetIds: shop.ResourcesVpcConfig.SubnetIds},
			}))
			s.Refuses("eks_aws_auth", args, "timed out after 1s", "CREATING")
		}},
		{
			Option: "allow_lockout", Change: Args{"allow_lockout": true, "users": s.CallerARN, "backend": "access_entries", "accounts": nil},
			Shows: s.CallerARN, Holds: entry(s.CallerARN), Want: "none",
		},
	})
}

func TestAccessAddOnsAndWindowsPlanForAClusterThatIsYetToBeMade(t *testing.T) {
	t.Parallel()
	a := NewAccount(t)
	for module, args := range map[string]Args{
		"eks_aws_auth":       {"roles": []Args{{"arn": "arn:aws:iam::" + a.ID + ":role/ops", "groups": "system:masters"}}},
		"eks_addon":          {"name": "vpc-cni", "version": "latest"},
		"eks_windows_enable": {"prefix_delegation": true},
	} {
		args = args.With(Args{"cluster_name": "shop"})
		foreseen := a.Check(module, args)
		Equal(t, "[true]", foreseen.Get("[changed,warnings]").Raw)
		a.Refuses(module, args, "there is no cluster shop")
		a.Unchanged(module, args.With(Args{"state": "absent"}))
	}
}
