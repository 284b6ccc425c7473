package ec2

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/windlass-eks/windlass/sandbox/internal/wire"
)

var (
	tagKeyParam      = regexp.MustCompile(`(^|\.)Tag\.\d+\.Key$`)
	tagValueParam    = regexp.MustCompile(`(^|\.)Tag\.\d+\.Value$`)
	descriptionParam = regexp.MustCompile(`^(GroupDescription|IpPermissions\..*\.Description)$`)
	validDescription = regexp.MustCompile(`^[a-zA-Z0-9. _\-:/()#,@\[\]+=&;{}!$*]{0,255}$`)
)

// checkText holds tags and security group descriptions to the EC2 API reference. Observers may play AWS's part,
// and so use its tag prefix.
func (c call) checkText() error {
	for name := range c.Form {
		value := c.Form.Get(name)
		switch {
		case tagKeyParam.MatchString(name) && strings.HasPrefix(value, "aws:") && !c.Observer:
			return wire.Refuse("InvalidParameterValue", "Tag keys starting with 'aws:' are reserved for internal use")
		case tagKeyParam.MatchString(name) && utf8.RuneCountInString(value) > 128:
			return wire.Refuse("InvalidParameterValue", "Tag key exceeds the maximum length of 128 characters")
		case tagValueParam.MatchString(name) && utf8.RuneCountInString(value) > 256:
			return wire.Refuse("InvalidParameterValue", "Tag value exceeds the maximum length of 256 characters")
		case descriptionParam.MatchString(name) && !validDescription.MatchString(value):
			return wire.Refuse("InvalidParameterValue", "Invalid description. Valid descriptions are strings less than 256 characters from the following set:  a-zA-Z0-9. _-:/()#,@[]+=&;{}!$*")
		}
	}
	return nil
}

// changeTags serves CreateTags and DeleteTags, which may name launch templates among moto's resources.
func (c call) changeTags() (*wire.Node, error) {
	ids := wire.List(c.Form, "ResourceId")
	wire.Drop(c.Form, "ResourceId")
	inMoto := 0
	for _, id := range ids {
		if !strings.HasPrefix(id, "lt-") {
			inMoto++
			c.Form.Set("ResourceId."+strconv.Itoa(inMoto), id)
			continue
		}
		template, err := c.findTemplate(wire.Params("LaunchTemplateId", id))
		if err != nil {
			return nil, err
		}
		for _, tag := range wire.Members(c.Form, "Tag") {
			if key := tag.Get("Key"); c.Action == "CreateTags" {
				template.tags[key] = tag.Get("Value")
			} else if !tag.Has("Value") || tag.Get("Value") == template.tags[key] {
				delete(template.tags, key)
			}
		}
	}
	if inMoto == 0 {
		return c.reply(wire.Leaf("return", true)), nil
	}
	return c.forward()
}

// specifiedTags returns the tags that a request gives to resources of one type.
func specifiedTags(form url.Values, resourceType string) map[string]string {
	tags := map[string]string{}
	for _, specification := range wire.Members(form, "TagSpecification") {
		if specification.Get("ResourceType") == resourceType {
			for _, tag := range wire.Members(specification, "Tag") {
				tags[tag.Get("Key")] = tag.Get("Value")
			}
		}
	}
	return tags
}

// setTags writes tags as the list below prefix.
func setTags(form url.Values, prefix string, tags map[string]string) {
	for i, key := range slices.Sorted(maps.Keys(tags)) {
		form.Set(prefix+"."+strconv.Itoa(i+1)+".Key", key)
		form.Set(prefix+"."+strconv.Itoa(i+1)+".Value", tags[key])
	}
}

func tagSet(tags map[string]string) *wire.Node {
	set := wire.Element("tagSet")
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		set.Add(wire.Element("item", wire.Leaf("key", key), wire.Leaf("value", tags[key])))
	}
	return set
}
