package sweep

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/windlass-eks/windlass/modules/internal/converge"
	"github.com/windlass-eks/windlass/modules/internal/kube"
)

// A frontKind is a kind of object for which a controller may keep a load balancer.
type frontKind struct{ name, apiVersion, plural string }

var frontKinds = []frontKind{{"Service", "v1", "services"}, {"Ingress", "networking.k8s.io/v1", "ingresses"}, {"Gateway", "gateway.networking.k8s.io/v1", "gateways"}}

type front struct {
	kind     frontKind
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Type corev1.ServiceType `json:"type"`
	} `json:"spec"`
}

func (f front) String() string {
	return f.kind.name + " " + f.Metadata.Namespace + "/" + f.Metadata.Name
}

func listFronts(ctx context.Context, client *kube.Client) ([]front, error) {
	lists, err := converge.Map(frontKinds, func(kind frontKind) ([]front, error) {
		fronts, err := kube.Objects[front](client, kind.apiVersion, kind.plural, kube.AllNamespaces).List(ctx, kube.Selector{})
		if apierrors.IsNotFound(err) { // Gateway is a custom resource
			return nil, nil
		}
		for i := range fronts {
			fronts[i].kind = kind
		}
		return slices.DeleteFunc(fronts, func(one front) bool { return kind.name == "Service" && one.Spec.Type != corev1.ServiceTypeLoadBalancer }), err
	})
	if joined, ok := err.(interface{ Unwrap() []error }); ok { // one cause, three times over
		err = joined.Unwrap()[0]
	}
	return slices.Concat(lists...), err
}

// releaseBalancers has the controllers delete their own balancers, with the rules and DNS records that go with
// them. A finalizer keeps each object until its balancer is gone. It reports whether there was any.
func (s sweep) releaseBalancers(ctx context.Context, t site) (bool, error) {
	client, err := s.kubernetes(t)
	if client == nil {
		return false, err
	}
	fronts, err := listFronts(ctx, client)
	if err != nil || len(fronts) == 0 {
		return false, err
	}
	var plans []converge.Plan
	for _, one := range fronts {
		if one.Metadata.DeletionTimestamp == nil {
			plans = append(plans, converge.Plan{{Verb: "delete", Resource: one.String(), Do: func(ctx context.Context) error {
				return kube.Objects[front](client, one.kind.apiVersion, one.kind.plural, one.Metadata.Namespace).Delete(ctx, one.Metadata.Name)
			}}})
		}
	}
	if err := s.session.ApplyTogether(ctx, plans...); err != nil || s.session.CheckMode() {
		return true, err
	}
	return true, s.session.Wait(ctx, "the controllers to delete their load balancers", min(controllerPatience, s.WaitTimeout), func(ctx context.Context) (string, bool, error) {
		left, err := listFronts(ctx, client)
		if len(left) == 0 {
			return "", true, err
		}
		return fmt.Sprintf("%d left, such as %s", len(left), left[0]), false, err
	})
}
