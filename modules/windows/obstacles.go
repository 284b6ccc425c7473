package windows

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/windlass-eks/windlass/modules/addon"
	"github.com/windlass-eks/windlass/modules/iamrole"
	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
	"github.com/windlass-eks/windlass/modules/internal/kube"
)

// The ids of the obstacles, which eks_doctor reports as its own.
const (
	IPv6             = "ipv6-cluster"
	PolicyMissing    = "cluster-role-policy"
	IPAMOff          = "ipam-off"
	IPAMNotInAddon   = "ipam-not-in-addon"
	LegacyController = "legacy-controller"
)

// An Obstacle keeps Windows nodes from offering pod IPs. IPAMNotInAddon will do so only after the add-on's next update.
type Obstacle struct {
	ID, Resource, Message, Fix string
}

func (o Obstacle) Error() string { return fmt.Sprintf("%s. %s.", o.Message, o.Fix) }

// Obstacles lists why a cluster's Windows nodes would offer no pod IPs. It returns those that it found beside
// the errors of what it could not read. With a nil client it looks only at AWS.
func Obstacles(ctx context.Context, session *cloud.Session, cluster *types.Cluster, client *kube.Client) ([]Obstacle, error) {
	if isIPv6(cluster) {
		return []Obstacle{ipv6Obstacle(cluster)}, nil
	}
	s := newSupport(session, cluster, client, 0)
	var policyErr, settingsErr error
	err := converge.Together(
		func() error { policyErr = s.findPolicy(ctx); return policyErr },
		func() error {
			cni, err := addon.Find(ctx, session, s.cluster, addon.CNI)
			return converge.Join(err, s.setAddon(cni))
		},
		func() error {
			if client == nil {
				return nil
			}
			return converge.Together(func() error { settingsErr = s.findSettings(ctx); return settingsErr }, func() error { return s.findLegacy(ctx) })
		},
	)
	var found []Obstacle
	if policyErr == nil && !s.hasPolicy {
		found = append(found, s.policyObstacle())
	}
	if settingsErr == nil && client != nil {
		found = append(found, s.ipamObstacles()...)
	}
	for _, c := range s.legacy {
		found = append(found, Obstacle{
			LegacyController, c.String(), c.String() + " is left from the legacy VPC controller, which keeps EKS's own from serving Windows pods",
			"Delete it and the other legacy components, as eks_windows_enable does",
		})
	}
	return found, err
}

func ipv6Obstacle(cluster *types.Cluster) Obstacle {
	name := "cluster " + aws.ToString(cluster.Name)
	return Obstacle{IPv6, name, "The pods of " + name + " use IPv6, which EKS does not support on Windows", "Run Windows in an IPv4 cluster; the IP family cannot be changed"}
}

func (s *support) policyObstacle() Obstacle {
	return Obstacle{
		PolicyMissing, "role " + s.role,
		fmt.Sprintf("The cluster's role %s lacks the policy %s, without which Windows pods get no address", s.role, iamrole.ResourceControllerPolicy),
		fmt.Sprintf("Have it attached: aws iam attach-role-policy --role-name %s --policy-arn %s", s.role, s.policyARN()),
	}
}

func (s *support) ipamObstacles() []Obstacle {
	fix := fmt.Sprintf(`Run eks_windows_enable, or set %s to "true" in %s`, addon.IPAM.Key, settingsTitle)
	if s.cni != nil {
		fix = fmt.Sprintf(`Run eks_windows_enable, which sets %s to "true" in the configuration of add-on %s`, addon.IPAM.Value, addon.CNI)
	}
	switch {
	case !addon.IsOn(s.settings[addon.IPAM.Key]):
		return []Obstacle{{IPAMOff, settingsTitle, fmt.Sprintf(`Windows IPAM is off: %s is not "true" in %s`, addon.IPAM.Key, settingsTitle), fix}}
	case s.cni != nil && !addon.IsOn(s.values[addon.IPAM.Value]):
		return []Obstacle{{IPAMNotInAddon, "add-on " + addon.CNI, "Windows IPAM was switched on by hand, so the next update of add-on vpc-cni will fail or switch it off", fix}}
	}
	return nil
}
