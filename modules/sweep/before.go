package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/windlass-eks/windlass/modules/cluster"
	"github.com/windlass-eks/windlass/modules/internal/ansible"
	"github.com/windlass-eks/windlass/modules/internal/balancer"
	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
	"github.com/windlass-eks/windlass/modules/internal/kube"
)

// Neither a cluster that does not answer nor a controller that does not act may hold up the teardown for long:
// whatever they would have deleted is found by its tags.
const (
	apiPatience        = 10 * time.Second
	controllerPatience = 2 * time.Minute
)

func (s sweep) before(ctx context.Context, t site) (ansible.Values, error) {
	if t.cluster == nil {
		return s.values(findings{}), nil
	}
	found, err := s.find(ctx, t)
	if err == nil {
		err = s.checkProtection(ctx, t, found)
	}
	if err == nil {
		err = s.session.Apply(ctx, found.marks)
	}
	if err != nil {
		return nil, err
	}
	released, err := s.releaseBalancers(ctx, t)
	if ctx.Err() != nil {
		return nil, err
	}
	if err != nil {
		s.session.Warn("The load balancers of cluster %s are swept by their tags, since Kubernetes could not remove them: %v", t.name, err)
	}
	if released && !s.session.CheckMode() {
		if found, err = s.find(ctx, t); err != nil {
			return nil, err
		}
	}
	var plans []converge.Plan
	for _, one := range found.leftovers {
		if one.early && !one.blocked {
			plans = append(plans, s.deletion(one))
		}
	}
	err = s.session.ApplyTogether(ctx, plans...)
	return s.values(found), err
}

func (s sweep) checkProtection(ctx context.Context, t site, found findings) error {
	if t.cluster != nil && !t.borrowed() && cluster.Protected(t.cluster) {
		return fmt.Errorf("cluster %s has deletion protection, so nothing was removed: set eks_cluster_options.deletion_protection to false and run the build first", t.name)
	}
	return converge.Each(found.balancers, func(one balancer.Balancer) error {
		protected, err := one.Protected(ctx, s.session)
		if protected {
			return fmt.Errorf("%s %s (%s) has deletion protection, so nothing was removed: turn that off where the balancer is defined", one.Kind, one.Name, one.Tags.Owner())
		}
		return err
	})
}

// kubernetes is nil for a cluster that has no API to ask.
func (s sweep) kubernetes(t site) (*kube.Client, error) {
	if t.cluster == nil || !cloud.Usable(t.cluster) {
		return nil, nil
	}
	client, err := kube.ForCluster(s.session, t.cluster)
	if err == nil {
		client.Patience = min(apiPatience, s.WaitTimeout)
	}
	return client, err
}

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

// findFargateProfiles finds what would make EKS refuse to delete the cluster.
func (s sweep) findFargateProfiles(ctx context.Context, t site) (found findings, err error) {
	if t.cluster == nil {
		return found, nil
	}
	pages := eks.NewListFargateProfilesPaginator(s.session.EKS, &eks.ListFargateProfilesInput{ClusterName: &t.name})
	names, err := cloud.List(ctx, "Fargate profiles", pages, func(page *eks.ListFargateProfilesOutput) []string { return page.FargateProfileNames })
	for _, name := range names {
		found.leftovers = append(found.leftovers, leftover{name: "Fargate profile " + name, early: true, delete: func(ctx context.Context) error {
			return s.deleteFargateProfile(ctx, name)
		}})
	}
	return found, cloud.IgnoreNotFound(err)
}

// deleteFargateProfile fails as in use while another is being deleted, since EKS takes one at a time.
func (s sweep) deleteFargateProfile(ctx context.Context, name string) error {
	asked := false
	return s.session.Wait(ctx, "Fargate profile "+name+" to be gone", s.WaitTimeout, func(ctx context.Context) (string, bool, error) {
		out, err := s.session.EKS.DescribeFargateProfile(ctx, &eks.DescribeFargateProfileInput{ClusterName: &s.ClusterName, FargateProfileName: &name})
		if err != nil {
			return "", true, cloud.IgnoreNotFound(err)
		}
		switch status := out.FargateProfile.Status; {
		case asked && status == ekstypes.FargateProfileStatusDeleteFailed:
			return "", false, errors.New("it ended DELETE_FAILED" + fargateIssues(out.FargateProfile))
		case !asked && status != ekstypes.FargateProfileStatusDeleting:
			asked = true
			_, err = s.session.EKS.DeleteFargateProfile(ctx, &eks.DeleteFargateProfileInput{ClusterName: &s.ClusterName, FargateProfileName: &name})
		}
		return string(out.FargateProfile.Status), false, err
	})
}

func fargateIssues(profile *ekstypes.FargateProfile) string {
	var text strings.Builder
	if profile.Health != nil {
		for _, issue := range profile.Health.Issues {
			fmt.Fprintf(&text, "; %s: %s", issue.Code, aws.ToString(issue.Message))
		}
	}
	return text.String()
}
