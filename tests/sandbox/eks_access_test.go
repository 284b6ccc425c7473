package sandbox_test

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/windlass-eks/windlass/tests/harness"
)

func TestOnlyMappedCallersWithGoodTokensGetIn(t *testing.T) {
	t.Parallel()
	s, ctx := newShop(t, harness.WithAuthenticationMode(types.AuthenticationModeConfigMap)), t.Context()
	expect := func(who string, client kubernetes.Interface, namespace string, want metav1.StatusReason) {
		t.Helper()
		if _, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{}); apierrors.ReasonForError(err) != want || want == "" && err != nil {
			t.Errorf("%s: got %v, want %q", who, err, want)
		}
	}
	creator := s.signedIn(s.CallerConfig(), "shop")
	expect("the creator", creator, "", "")
	expect("a token for another cluster", s.signedIn(s.CallerConfig(), "other"), "", metav1.StatusReasonUnauthorized)
	s.SetTokenLifetime(time.Nanosecond)
	expect("an expired token", creator, "", metav1.StatusReasonUnauthorized)
	s.SetTokenLifetime(0)
	s.APIServerAway(true)
	expect("while the apiserver is away", creator, "", metav1.StatusReasonServiceUnavailable)
	s.APIServerAway(false)

	user := harness.Must(s.IAM.CreateUser(ctx, &iam.CreateUserInput{UserName: new("developer")})).User
	key := harness.Must(s.IAM.CreateAccessKey(ctx, &iam.CreateAccessKeyInput{UserName: user.UserName})).AccessKey
	config := s.CallerConfig()
	config.Credentials = credentials.NewStaticCredentialsProvider(*key.AccessKeyId, *key.SecretAccessKey, "")
	developer := s.signedIn(config, "shop")
	expect("an unmapped user", developer, "", metav1.StatusReasonUnauthorized)

	mapping := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "aws-auth"},
		Data:       map[string]string{"mapUsers": "- {userarn: '" + *user.Arn + "', username: developer, groups: ['system:masters']}"},
	}
	var logged []bool
	for _, call := range s.CallsDuring(func() {
		harness.Must(creator.CoreV1().ConfigMaps("kube-system").Create(ctx, mapping, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))
		harness.Must(creator.CoreV1().ConfigMaps("kube-system").Create(ctx, mapping, metav1.CreateOptions{}))
	}) {
		if call.String() == "kubernetes:create configmaps" {
			logged = append(logged, call.Write)
		}
	}
	if !slices.Equal(logged, []bool{false, true}) {
		t.Errorf("a dry run and a write were logged as writes: %v", logged)
	}
	expect("a user in aws-auth", developer, "", "")

	entry := &eks.CreateAccessEntryInput{ClusterName: s.Name, PrincipalArn: user.Arn}
	if _, err := s.EKS.CreateAccessEntry(ctx, entry); harness.ErrorCode(err) != "InvalidRequestException" {
		t.Errorf("an access entry in CONFIG_MAP mode: %v", err)
	}
	s.finished(harness.Must(s.EKS.UpdateClusterConfig(ctx, &eks.UpdateClusterConfigInput{
		Name: s.Name, AccessConfig: &types.UpdateAccessConfigRequest{AuthenticationMode: types.AuthenticationModeApiAndConfigMap},
	})).Update, eks.DescribeUpdateInput{})
	expect("the creator, now through an entry", creator, "", "")
	harness.Must(s.EKS.CreateAccessEntry(ctx, entry))
	expect("an entry with no policy, which overrides aws-auth", developer, "default", metav1.StatusReasonForbidden)
	harness.Must(s.EKS.AssociateAccessPolicy(ctx, &eks.AssociateAccessPolicyInput{
		ClusterName: s.Name, PrincipalArn: user.Arn, PolicyArn: new("arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy"),
		AccessScope: &types.AccessScope{Type: types.AccessScopeTypeNamespace, Namespaces: []string{"default"}},
	}))
	expect("a policy, within its scope", developer, "default", "")
	expect("a policy, outside its scope", developer, "kube-system", metav1.StatusReasonForbidden)
	harness.Must(s.EKS.DeleteAccessEntry(ctx, &eks.DeleteAccessEntryInput{ClusterName: s.Name, PrincipalArn: &s.CallerARN}))
	expect("the creator without its entry", creator, "", metav1.StatusReasonUnauthorized)
}
