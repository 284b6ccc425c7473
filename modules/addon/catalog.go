package addon

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/tidwall/gjson"

	"github.com/windlass-eks/windlass/modules/internal/ansible"
	"github.com/windlass-eks/windlass/modules/internal/cloud"
)

// An Offer is the versions of an add-on that run on one version of Kubernetes.
type Offer struct {
	Versions []string // newest first; none if the add-on does not run there
	Default  string   // the newest, if EKS marks none
}

// Fits tells whether a version is on offer.
func (o Offer) Fits(version string) bool { return slices.Contains(o.Versions, version) }

// Versions asks EKS which versions of an add-on run on a version of Kubernetes.
func Versions(ctx context.Context, session *cloud.Session, name, kubernetes string) (Offer, error) {
	listed, err := catalog(ctx, session, name, kubernetes)
	var offer Offer
	for _, info := range listed {
		for _, release := range info.AddonVersions {
			for _, fit := range release.Compatibilities {
				if aws.ToString(fit.ClusterVersion) != kubernetes {
					continue
				}
				if offer.Versions = append(offer.Versions, aws.ToString(release.AddonVersion)); fit.DefaultVersion {
					offer.Default = aws.ToString(release.AddonVersion)
				}
			}
		}
	}
	slices.SortFunc(offer.Versions, func(a, b string) int { return Compare(b, a) })
	if offer.Versions = slices.Compact(offer.Versions); offer.Default == "" && len(offer.Versions) > 0 {
		offer.Default = offer.Versions[0]
	}
	return offer, err
}

func catalog(ctx context.Context, session *cloud.Session, name, kubernetes string) ([]types.AddonInfo, error) {
	pages := eks.NewDescribeAddonVersionsPaginator(session.EKS, &eks.DescribeAddonVersionsInput{AddonName: cloud.Given(name), KubernetesVersion: &kubernetes})
	listed, err := cloud.AllPages(ctx, pages, func(page *eks.DescribeAddonVersionsOutput) []types.AddonInfo { return page.Addons })
	if cloud.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("listing the add-ons for Kubernetes %s: %w", kubernetes, err)
	}
	return listed, nil
}

// Compare orders versions such as v1.19.2-eksbuild.10 by their numbers.
func Compare(a, b string) int { return slices.Compare(numbersIn(a), numbersIn(b)) }

func numbersIn(version string) (numbers []int) {
	for digits := range strings.FieldsFuncSeq(version, func(r rune) bool { return !unicode.IsDigit(r) }) {
		number, _ := strconv.Atoi(digits)
		numbers = append(numbers, number)
	}
	return numbers
}

// resolveVersion turns the option into a version that runs on the cluster.
func (a *addon) resolveVersion(ctx context.Context) (string, error) {
	wanted, kubernetes := a.wanted.Version, aws.ToString(a.cluster.Version)
	offer, err := Versions(ctx, a.session, a.wanted.Name, kubernetes)
	switch {
	case err != nil:
		return "", err
	case len(offer.Versions) == 0:
		return "", a.notOffered(ctx, kubernetes)
	case wanted == Latest:
		return offer.Versions[0], nil
	case wanted == Default || wanted == "":
		return offer.Default, nil
	case !offer.Fits(wanted):
		return "", fmt.Errorf("%s has no version %s for Kubernetes %s; the default is %s, and the newest are %s",
			a, wanted, kubernetes, offer.Default, strings.Join(offer.Versions[:min(5, len(offer.Versions))], ", "))
	}
	return wanted, nil
}

func (a *addon) notOffered(ctx context.Context, kubernetes string) error {
	listed, _ := catalog(ctx, a.session, "", kubernetes) // only for a hint
	var names []string
	for _, info := range listed {
		names = append(names, aws.ToString(info.AddonName))
	}
	return fmt.Errorf("EKS offers no %s for Kubernetes %s%s", a, kubernetes, hint(a.wanted.Name, names))
}

func hint(typed string, known []string) string {
	if nearest := ansible.Nearest(typed, known); nearest != "" {
		return "; did you mean " + nearest + "?"
	}
	return ""
}

// Settings are the top-level keys that an add-on's configuration takes. nil stands for any.
type Settings []string

// Take tells whether a key is among them.
func (s Settings) Take(key string) bool { return s == nil || slices.Contains(s, key) }

// SettingsOf reads the schema of one version of an add-on. A caller who may not read it leaves the judgement to EKS.
func SettingsOf(ctx context.Context, session *cloud.Session, name, version string) (Settings, error) {
	out, err := session.EKS.DescribeAddonConfiguration(ctx, &eks.DescribeAddonConfigurationInput{AddonName: &name, AddonVersion: &version})
	switch {
	case cloud.IsDenied(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading the settings of add-on %s %s: %w", name, version, err)
	}
	schema := gjson.Parse(aws.ToString(out.ConfigurationSchema))
	if reference, ok := strings.CutPrefix(schema.Get("$ref").String(), "#/"); ok {
		schema = schema.Get(strings.ReplaceAll(reference, "/", "."))
	}
	if schema.Get("additionalProperties").Type != gjson.False {
		return nil, nil
	}
	settings := Settings{}
	for _, key := range schema.Get("properties.@keys").Array() {
		settings = append(settings, key.String())
	}
	return settings, nil
}
