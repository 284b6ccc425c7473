package eks

import (
	"maps"
	"net/http"
	"regexp"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/service/eks"
)

const mostTags = 50

var (
	tagKey   = regexp.MustCompile(`^[\pL\pZ\pN_.:/=+\-@]{1,128}$`)
	tagValue = regexp.MustCompile(`^[\pL\pZ\pN_.:/=+\-@]{0,256}$`)
)

// checkedTags returns a copy that is never nil.
func checkedTags(tags map[string]string) (map[string]string, error) {
	if len(tags) > mostTags {
		return nil, invalidParameter("A resource can have at most %d tags.", mostTags)
	}
	checked := map[string]string{}
	for key, value := range tags {
		if !tagKey.MatchString(key) || !tagValue.MatchString(value) || strings.HasPrefix(strings.ToLower(key), "aws:") {
			return nil, invalidParameter("The tag %q is not valid.", key)
		}
		checked[key] = value
	}
	return checked, nil
}

// tagsOf returns the resource's own map.
func (c *call) tagsOf(arn string) (map[string]string, error) {
	all := map[string]map[string]string{}
	for _, cluster := range c.account.clusters {
		all[*cluster.Arn] = cluster.Tags
		for _, group := range cluster.nodegroups {
			all[*group.NodegroupArn] = group.Tags
		}
		for _, entry := range cluster.entries {
			all[*entry.AccessEntryArn] = entry.Tags
		}
		for _, addon := range cluster.addons {
			all[*addon.AddonArn] = addon.Tags
		}
		for _, association := range cluster.associations {
			all[*association.AssociationArn] = association.Tags
		}
		for _, profile := range cluster.profiles {
			all[*profile.FargateProfileArn] = profile.Tags
		}
	}
	if tags := all[arn]; tags != nil && strings.HasPrefix(arn, c.RegionalARN("eks", "")) {
		return tags, nil
	}
	return nil, refusal(http.StatusNotFound, "NotFoundException", "No resource found for ARN %s.", arn)
}

func (c *call) listTagsForResource(in *sdk.ListTagsForResourceInput) (*sdk.ListTagsForResourceOutput, error) {
	tags, err := c.tagsOf(*in.ResourceArn)
	return &sdk.ListTagsForResourceOutput{Tags: tags}, err
}

func (c *call) tagResource(in *sdk.TagResourceInput) (*sdk.TagResourceOutput, error) {
	tags, err := c.tagsOf(*in.ResourceArn)
	if err != nil {
		return nil, err
	}
	merged := maps.Clone(tags)
	maps.Copy(merged, in.Tags)
	if _, err := checkedTags(merged); err != nil || len(in.Tags) == 0 {
		return nil, refusal(http.StatusBadRequest, "BadRequestException", "The tags are missing, too many or not valid.")
	}
	maps.Copy(tags, in.Tags)
	return &sdk.TagResourceOutput{}, nil
}

func (c *call) untagResource(in *sdk.UntagResourceInput) (*sdk.UntagResourceOutput, error) {
	tags, err := c.tagsOf(*in.ResourceArn)
	if err != nil {
		return nil, err
	}
	if len(in.TagKeys) == 0 {
		return nil, refusal(http.StatusBadRequest, "BadRequestException", "No tag keys were given.")
	}
	for _, key := range in.TagKeys {
		delete(tags, key)
	}
	return &sdk.UntagResourceOutput{}, nil
}
