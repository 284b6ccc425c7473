package harness

import (
	"context"
	"encoding/base64"
	"net/http"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// KubeConfig is an administrator's, whatever the cluster's access entries say. Its calls are not logged or faulted.
func (a *Account) KubeConfig(cluster string) *rest.Config {
	a.t.Helper()
	var admin struct{ Endpoint, Authority, Token string }
	a.Control(http.MethodGet, a.clusterControl(cluster, "admin"), nil, &admin)
	return &rest.Config{
		Host: admin.Endpoint, BearerToken: admin.Token, TLSClientConfig: rest.TLSClientConfig{CAData: []byte(admin.Authority)},
		QPS: -1, WarningHandler: rest.NoWarnings{},
	}
}

// Kube is a client with KubeConfig. Its first request starts the cluster's apiserver, if nothing else has.
func (a *Account) Kube(cluster string) kubernetes.Interface {
	a.t.Helper()
	return Must(kubernetes.NewForConfig(a.KubeConfig(cluster)))
}

// Token lets an IAM identity into the named cluster for 15 minutes.
func Token(identity aws.Config, cluster string) string {
	presigned := Must(sts.NewPresignClient(sts.NewFromConfig(identity)).PresignGetCallerIdentity(context.Background(), nil,
		sts.WithPresignClientFromClientOptions(sts.WithAPIOptions(
			smithyhttp.SetHeaderValue("x-k8s-aws-id", cluster), smithyhttp.SetHeaderValue("X-Amz-Expires", "60")))))
	return "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(presigned.URL))
}

// Nodes lists the cluster's nodes that match a label selector, which may be empty.
func (a *Account) Nodes(cluster, selector string) []corev1.Node {
	a.t.Helper()
	return Must(a.Kube(cluster).CoreV1().Nodes().List(a.t.Context(), metav1.ListOptions{LabelSelector: selector})).Items
}

// NodeReady reads the node's Ready condition.
func NodeReady(node corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
		return condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue
	})
}

// PodAddresses is how many pods a Windows node offers an address.
func PodAddresses(node corev1.Node) int64 {
	offered := node.Status.Allocatable["vpc.amazonaws.com/PrivateIPv4Address"]
	return offered.Value()
}

// Cordoned names the cluster's unschedulable nodes.
func (a *Account) Cordoned(cluster string) (names []string) {
	for _, node := range a.Nodes(cluster, "") {
		if node.Spec.Unschedulable {
			names = append(names, node.Name)
		}
	}
	return names
}

// NodeNames names the nodes that match a label selector.
func (a *Account) NodeNames(cluster, selector string) (names []string) {
	for _, node := range a.Nodes(cluster, selector) {
		names = append(names, node.Name)
	}
	return names
}
