package nodegroup

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/windlass-eks/windlass/modules/internal/ansible"
	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/kube"
)

var (
	groupName = ansible.Matching(`[0-9A-Za-z][\w-]{0,62}`, "a node group's name: up to 63 letters, digits, - and _, starting with a letter or digit")

	instanceType = ansible.Convert(ansible.Matching(`(?i)[a-z][a-z0-9-]*\.[a-z0-9-]+`, "an instance type such as m5.large"),
		func(typed string) (string, error) { return strings.ToLower(typed), nil })

	// kubeletArguments is no list to the protocol, which would split --eviction-hard=a<1,b<2 at its comma.
	kubeletArguments = ansible.Convert(ansible.Raw, func(raw any) (string, error) {
		items, isList := raw.([]any)
		if !isList {
			items = []any{raw}
		}
		var lines []string
		for _, item := range items {
			text, ok := item.(string)
			if !ok {
				return "", errors.New("must be a string or a list of strings")
			}
			for line := range strings.Lines(strings.TrimSpace(text)) {
				lines = append(lines, strings.TrimSpace(line))
			}
		}
		arguments := strings.Join(lines, " ")
		return arguments, checkKubeletArguments(arguments)
	})
)

func checkKubeletArguments(arguments string) error {
	for i, word := range strings.Fields(arguments) {
		switch flag, _, _ := strings.Cut(word, "="); {
		case flag == "--node-labels" || flag == "--register-with-taints":
			return fmt.Errorf("%s is written for you: use the options labels and taints", flag)
		case regexp.MustCompile(`^(?i:--(kubelet-extra-args|apiserver-endpoint|b64-cluster-ca|dns-cluster-ip|use-max-pods|service-ipv[46]-cidr|ip-family|` +
			`container-runtime|enable-docker-bridge|local-disks)|-(KubeletExtraArgs|KubeProxyExtraArgs|EKSClusterName|DNSClusterIP|ServiceCIDR))$`).MatchString(flag):
			return fmt.Errorf("%s is a flag of the bootstrap script, not of the kubelet: give the kubelet's own, such as --max-pods=20", flag)
		case i == 0 && !strings.HasPrefix(flag, "-"):
			return fmt.Errorf("%q is not a flag such as --max-pods=20", word)
		}
	}
	return nil
}

// checkLabels refuses what EKS does, and what would make the kubelet exit.
func checkLabels(labels map[string]string) error {
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		domain, _, qualified := strings.Cut(key, "/")
		within := func(parent string) bool { return qualified && strings.HasSuffix("."+domain, "."+parent) }
		switch {
		case key == cloud.LabelNodegroup || domain == "eks.amazonaws.com" && qualified:
			errs = append(errs, fmt.Errorf("label %s is set for you", key))
		case (within("kubernetes.io") || within("k8s.io")) && !within("node.kubernetes.io") && !within("kubelet.kubernetes.io"):
			errs = append(errs, fmt.Errorf("label %s: a kubelet may not give itself labels in %s; use a prefix of your own", key, domain))
		default:
			errs = append(errs, checkPair("label", key, labels[key]))
		}
	}
	return errors.Join(errs...)
}

func checkPair(kind, key, value string) error {
	const form = "up to 63 letters, digits, - _ and ., starting and ending with a letter or digit"
	switch {
	case len(validation.IsQualifiedName(key)) > 0:
		return fmt.Errorf("%s %q: a key is an optional domain and /, then %s", kind, key, form)
	case len(validation.IsValidLabelValue(value)) > 0:
		return fmt.Errorf("%s %s: the value %q is not %s", kind, key, value, form)
	}
	return nil
}

// A Taint is a Kubernetes taint, as EKS spells it.
type Taint struct {
	Key    string               `json:"key"`
	Value  string               `json:"value"`
	Effect ekstypes.TaintEffect `json:"effect"`
}

var osTaint = Taint{kube.WindowsTaint.Key, kube.WindowsTaint.Value, ekstypes.TaintEffectNoSchedule}

// Declare implements ansible.Declarer.
func (t *Taint) Declare() []ansible.Option {
	return []ansible.Option{
		ansible.Bind("key", &t.Key, ansible.String, "The taint's key.").Required(),
		ansible.Bind("value", &t.Value, ansible.String, "The taint's value."),
		ansible.Bind("effect", &t.Effect, ansible.Choice(t.Effect.Values()...), "The taint's effect. Kubernetes' spelling, C(NoSchedule), serves too.").Required(),
	}
}

// Validate refuses a taint that the kubelet would.
func (t *Taint) Validate() error { return checkPair("taint", t.Key, t.Value) }

// Kubernetes is the taint as a Node holds it.
func (t Taint) Kubernetes() corev1.Taint {
	return corev1.Taint{Key: t.Key, Value: t.Value, Effect: map[ekstypes.TaintEffect]corev1.TaintEffect{
		ekstypes.TaintEffectNoSchedule:       corev1.TaintEffectNoSchedule,
		ekstypes.TaintEffectNoExecute:        corev1.TaintEffectNoExecute,
		ekstypes.TaintEffectPreferNoSchedule: corev1.TaintEffectPreferNoSchedule,
	}[t.Effect]}
}

func (t Taint) String() string { return new(t.Kubernetes()).ToString() }

// displaces tells whether a node can hold only one of the two.
func (t Taint) displaces(other Taint) bool { return t.Key == other.Key && t.Effect == other.Effect }

func checkTaints(taints []Taint) error {
	for i, taint := range taints {
		if slices.ContainsFunc(taints[:i], taint.displaces) {
			return fmt.Errorf("key %s is given twice with effect %s", taint.Key, taint.Effect)
		}
	}
	return nil
}

// RemoteAccess is a way in with a key pair.
type RemoteAccess struct {
	Key     string   `json:"ec2_ssh_key,omitempty"`
	Sources []string `json:"source_sg,omitempty"`
}

// Declare implements ansible.Declarer.
func (r *RemoteAccess) Declare() []ansible.Option {
	return []ansible.Option{
		ansible.Bind("ec2_ssh_key", &r.Key, ansible.String, "The name of an EC2 key pair."),
		ansible.Bind("source_sg", &r.Sources, ansible.SetOf(ansible.String),
			"The security groups that may connect, by name or id. Required with a key, since Windlass opens no port to the world."),
	}
}

// Validate refuses a source that would have no key to enter with.
func (r *RemoteAccess) Validate() error {
	if r.Key == "" && len(r.Sources) > 0 {
		return errors.New("source_sg needs ec2_ssh_key")
	}
	return nil
}

// UpdateConfig is the pace of a managed group's rolling update.
type UpdateConfig struct {
	MaxUnavailable           int32 `json:"max_unavailable,omitempty"`
	MaxUnavailablePercentage int32 `json:"max_unavailable_percentage,omitempty"`
}

// Declare implements ansible.Declarer.
func (u *UpdateConfig) Declare() []ansible.Option {
	return []ansible.Option{
		ansible.Bind("max_unavailable", &u.MaxUnavailable, ansible.IntBetween(1, 100), "A number of nodes. By default 1."),
		ansible.Bind("max_unavailable_percentage", &u.MaxUnavailablePercentage, ansible.IntBetween(1, 100), "A share of the nodes."),
	}
}

// Validate allows one of the two.
func (u *UpdateConfig) Validate() error {
	if u.MaxUnavailable != 0 && u.MaxUnavailablePercentage != 0 {
		return errors.New("give max_unavailable or max_unavailable_percentage, not both")
	}
	return nil
}

func (u UpdateConfig) String() string {
	if u.MaxUnavailablePercentage != 0 {
		return fmt.Sprintf("%d%% unavailable", u.MaxUnavailablePercentage)
	}
	return fmt.Sprintf("%d unavailable", max(u.MaxUnavailable, 1))
}

// A LaunchTemplate names one version of a launch template.
type LaunchTemplate struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Declare implements ansible.Declarer.
func (l *LaunchTemplate) Declare() []ansible.Option {
	return []ansible.Option{
		ansible.Bind("id", &l.ID, ansible.Matching(`lt-[0-9a-f]+`, "a launch template's id such as lt-0a1b2c3d"), "The template's id."),
		ansible.Bind("name", &l.Name, ansible.String, "The template's name."),
		ansible.Bind("version", &l.Version, ansible.Matching(`[1-9]\d*|\$Latest|\$Default`, "a version's number, $Latest or $Default"),
			"A number, C($Latest) or C($Default). A new group takes the default version."),
	}
}

// Validate requires the template to be named.
func (l *LaunchTemplate) Validate() error {
	if l.ID == "" && l.Name == "" {
		return errors.New("needs id or name")
	}
	return nil
}

// is tells whether the user's words name a template whose id and name are both known.
func (l *LaunchTemplate) is(known *LaunchTemplate) bool {
	return known != nil && (l.ID == "" || l.ID == known.ID) && (l.Name == "" || l.Name == known.Name)
}
