// Package balancer stands in for the cloud controller that gives LoadBalancer Services their load balancers.
package balancer

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

const (
	finalizer          = "service.kubernetes.io/load-balancer-cleanup"
	typeAnnotation     = "service.beta.kubernetes.io/aws-load-balancer-type"
	internalAnnotation = "service.beta.kubernetes.io/aws-load-balancer-internal"
)

// Cluster is where the balancers go.
type Cluster struct {
	Name, VPC string
	// SecurityGroup is the nodes', which is opened to each classic balancer's.
	SecurityGroup string
}

type controller struct {
	Cluster
	client    kubernetes.Interface
	ec2       *ec2.Client
	elb       *elb.Client
	elbv2     *elbv2.Client
	balancers map[types.UID]*balancer
}

// Run serves the cluster's Services until ctx ends. Balancers that exist then stay behind, as on AWS.
func Run(ctx context.Context, client kubernetes.Interface, config aws.Config, log *slog.Logger, cluster Cluster) {
	c := &controller{
		Cluster: cluster, client: client, balancers: map[types.UID]*balancer{},
		ec2: ec2.NewFromConfig(config), elb: elb.NewFromConfig(config), elbv2: elbv2.NewFromConfig(config),
	}
	changed := make(chan struct{}, 1)
	wake := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	factory := informers.NewSharedInformerFactory(client, 0)
	services := factory.Core().V1().Services()
	if _, err := services.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(any) { wake() }, UpdateFunc: func(_, _ any) { wake() }}); err != nil {
		log.Error("starting the cloud controller", "error", err)
		return
	}
	factory.Start(ctx.Done())
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
		all, _ := services.Lister().List(labels.Everything()) // a cache never fails
		for _, service := range all {
			if err := c.reconcile(ctx, service.DeepCopy()); err != nil {
				log.Warn("cloud controller", "service", service.Name, "error", err)
				time.AfterFunc(time.Second, wake)
			}
		}
	}
}

// wantsBalancer is false of a Service that is meant for the AWS Load Balancer Controller, which is not installed.
func wantsBalancer(service *corev1.Service) bool {
	return service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.DeletionTimestamp == nil && service.Spec.LoadBalancerClass == nil &&
		!slices.Contains([]string{"external", "nlb-ip"}, service.Annotations[typeAnnotation])
}

func (c *controller) reconcile(ctx context.Context, service *corev1.Service) (err error) {
	services := c.client.CoreV1().Services(service.Namespace)
	switch wanted, held := wantsBalancer(service), slices.Contains(service.Finalizers, finalizer); {
	case wanted && !held:
		service.Finalizers = append(service.Finalizers, finalizer)
		_, err = services.Update(ctx, service, metav1.UpdateOptions{})
	case wanted && len(service.Status.LoadBalancer.Ingress) == 0:
		if c.balancers[service.UID] == nil {
			c.balancers[service.UID] = &balancer{name: ("a" + strings.ReplaceAll(string(service.UID), "-", ""))[:32]}
		}
		b := c.balancers[service.UID]
		if err := c.create(ctx, b, service); err != nil {
			return fmt.Errorf("creating balancer %s: %w", b.name, err)
		}
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: b.hostname}}
		_, err = services.UpdateStatus(ctx, service, metav1.UpdateOptions{})
	case !wanted && held:
		if b := c.balancers[service.UID]; b != nil {
			if err := c.delete(ctx, b); err != nil {
				return fmt.Errorf("deleting balancer %s: %w", b.name, err)
			}
			delete(c.balancers, service.UID)
		}
		service.Finalizers = slices.DeleteFunc(service.Finalizers, func(name string) bool { return name == finalizer })
		_, err = services.Update(ctx, service, metav1.UpdateOptions{})
	}
	return err
}
