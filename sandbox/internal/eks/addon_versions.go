package eks

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/windlass-eks/windlass/sandbox/internal/addons"
)

func (c *call) describeAddonVersions(in *sdk.DescribeAddonVersionsInput) (*sdk.DescribeAddonVersionsOutput, error) {
	var found []types.AddonInfo
	for _, kind := range addons.Catalog {
		versions := addonVersions(kind, aws.ToString(in.KubernetesVersion))
		named := in.AddonName == nil || *in.AddonName == kind.Name
		if named && len(versions) > 0 && passes(in.Types, kind.Type) && passes(in.Owners, "aws") && passes(in.Publishers, "eks") {
			found = append(found, types.AddonInfo{
				AddonName: &kind.Name, Type: &kind.Type, Owner: new("aws"), Publisher: new("eks"), DefaultNamespace: new("kube-system"), AddonVersions: versions,
			})
		}
	}
	found, next, err := page(c, found, func(info types.AddonInfo) string { return *info.AddonName }, in.MaxResults, in.NextToken)
	return &sdk.DescribeAddonVersionsOutput{Addons: found, NextToken: next}, err
}

// passes is true of every value when the filter is empty.
func passes[Value comparable](filter []Value, value Value) bool {
	return len(filter) == 0 || slices.Contains(filter, value)
}

func addonVersions(kind addons.Addon, onlyFor string) []types.AddonVersionInfo {
	var versions []types.AddonVersionInfo
	for _, release := range kind.Releases() {
		info := types.AddonVersionInfo{AddonVersion: &release.Version, Architecture: []string{"amd64", "arm64"}, RequiresIamPermissions: kind.Policy != ""}
		for minor := release.Newest; minor >= release.Oldest; minor-- {
			if onlyFor == "" || onlyFor == versionOf(minor) {
				info.Compatibilities = append(info.Compatibilities, types.Compatibility{
					ClusterVersion: new(versionOf(minor)), DefaultVersion: minor == release.DefaultFor, PlatformVersions: []string{"*"},
				})
			}
		}
		if info.Compatibilities != nil {
			versions = append(versions, info)
		}
	}
	return versions
}

func (c *call) describeAddonConfiguration(in *sdk.DescribeAddonConfigurationInput) (*sdk.DescribeAddonConfigurationOutput, error) {
	kind, exists := addons.Find(aws.ToString(in.AddonName))
	if !exists || !slices.ContainsFunc(kind.Releases(), func(r addons.Release) bool { return r.Version == aws.ToString(in.AddonVersion) }) {
		return nil, notFound("The addon name or version could not be found.")
	}
	schema, err := kind.Schema()
	out := &sdk.DescribeAddonConfigurationOutput{AddonName: in.AddonName, AddonVersion: in.AddonVersion, ConfigurationSchema: &schema}
	if kind.Policy != "" {
		out.PodIdentityConfiguration = []types.AddonPodIdentityConfiguration{{
			ServiceAccount: &kind.ServiceAccount, RecommendedManagedPolicies: []string{"arn:" + c.Partition() + ":iam::aws:policy/" + kind.Policy},
		}}
	}
	return out, err
}
