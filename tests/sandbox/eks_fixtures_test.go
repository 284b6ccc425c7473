package sandbox_test

import (
	"encoding/base64"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/windlass-eks/windlass/tests/harness"
)

// shop is a plain cluster of that name, in an account of its own.
type shop struct {
	*harness.Account
	*types.Cluster
	t    *testing.T
	kube kubernetes.Interface
}

func newShop(t *testing.T, options ...harness.ClusterOption) shop {
	t.Helper()
	a := harness.NewAccount(t)
	return shop{Account: a, Cluster: a.PlainCluster("shop", options...), t: t, kube: a.Kube("shop")}
}

// signedIn reaches the cluster as an IAM identity, with a token made for the named cluster.
func (s shop) signedIn(config aws.Config, cluster string) kubernetes.Interface {
	return harness.Must(kubernetes.NewForConfig(&rest.Config{
		Host:            *s.Cluster.Endpoint,
		BearerToken:     harness.Token(config, cluster),
		TLSClientConfig: rest.TLSClientConfig{CAData: harness.Must(base64.StdEncoding.DecodeString(*s.CertificateAuthority.Data))},
	}))
}

// finished waits for an update of the cluster, or of the node group or add-on that the request names.
func (s shop) finished(update *types.Update, of eks.DescribeUpdateInput) *types.Update {
	s.t.Helper()
	of.Name, of.UpdateId = s.Name, update.Id
	harness.Eventually(s.t, "the update ends", func() bool {
		update = harness.Must(s.EKS.DescribeUpdate(s.t.Context(), &of)).Update
		return update.Status != types.UpdateStatusInProgress
	})
	return update
}

func (s shop) deploy(name string, replicas int32, selector map[string]string) {
	labels := map[string]string{"app": name}
	harness.Must(s.kube.AppsV1().Deployments("default").Create(s.t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{NodeSelector: selector, Containers: []corev1.Container{{Name: name, Image: name}}},
		}},
	}, metav1.CreateOptions{}))
}

func (s shop) readyReplicas(namespace, name string) int32 {
	return harness.Must(s.kube.AppsV1().Deployments(namespace).Get(s.t.Context(), name, metav1.GetOptions{})).Status.ReadyReplicas
}

func (s shop) awaitEvent(reason string) {
	s.t.Helper()
	harness.Eventually(s.t, "the event "+reason, func() bool {
		events := harness.Must(s.kube.CoreV1().Events("default").List(s.t.Context(), metav1.ListOptions{})).Items
		return slices.ContainsFunc(events, func(event corev1.Event) bool { return event.Reason == reason })
	})
}

func (s shop) systemConfigMap(name string) *corev1.ConfigMap {
	return harness.Must(s.kube.CoreV1().ConfigMaps("kube-system").Get(s.t.Context(), name, metav1.GetOptions{}))
}

func (s shop) setCNIKey(key, value string) {
	settings := s.systemConfigMap("amazon-vpc-cni")
	settings.Data[key] = value
	harness.Must(s.kube.CoreV1().ConfigMaps("kube-system").Update(s.t.Context(), settings, metav1.UpdateOptions{}))
}
