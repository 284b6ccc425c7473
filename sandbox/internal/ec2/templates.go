package ec2

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/windlass-eks/windlass/sandbox/internal/wire"
	"github.com/windlass-eks/windlass/sandbox/internal/world"
)

const maxUserDataBytes = 16384

var templateName = regexp.MustCompile(`^[a-zA-Z0-9().\-/_]{3,128}$`)

// launchTemplate is kept here because moto's ignore SourceVersion, and launch with only a few of their settings.
type launchTemplate struct {
	id, name, creator string
	created           time.Time
	tags              map[string]string
	versions          []templateVersion
	defaultNumber     int
	lastNumber        int // numbers are never reused
}

type templateVersion struct {
	number      int
	description string
	created     time.Time
	data        url.Values // spelt as the parameters of RunInstances
}

// findTemplate reads LaunchTemplateId or LaunchTemplateName.
func (c call) findTemplate(form url.Values) (*launchTemplate, error) {
	id, name := form.Get("LaunchTemplateId"), form.Get("LaunchTemplateName")
	if (id == "") == (name == "") {
		return nil, wire.Refuse("InvalidParameterCombination", "Either provide launch template ID or launch template name, but not both.")
	}
	for _, template := range c.templates {
		if template.id == id || template.name == name {
			return template, nil
		}
	}
	if id != "" {
		return nil, wire.Refuse("InvalidLaunchTemplateId.NotFound", "The specified launch template, with template ID %s, does not exist.", id)
	}
	return nil, wire.Refuse("InvalidLaunchTemplateName.NotFoundException", "The specified launch template, with template name %s, does not exist.", name)
}

func (t *launchTemplate) version(name string) (templateVersion, error) {
	switch name {
	case "$Latest":
		return t.versions[len(t.versions)-1], nil
	case "$Default", "":
		name = strconv.Itoa(t.defaultNumber)
	}
	for _, version := range t.versions {
		if strconv.Itoa(version.number) == name {
			return version, nil
		}
	}
	return templateVersion{}, wire.Refuse("InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %s for template %s.", name, t.id)
}

func (t *launchTemplate) addVersion(description string, data url.Values) (templateVersion, error) {
	if len(data) == 0 {
		return templateVersion{}, wire.Refuse("MissingParameter", "The request must contain the parameter LaunchTemplateData")
	}
	if err := checkUserData(data.Get("UserData")); err != nil {
		return templateVersion{}, err
	}
	t.lastNumber++
	t.versions = append(t.versions, templateVersion{t.lastNumber, description, time.Now(), data})
	return t.version("$Latest")
}

func checkUserData(encoded string) error {
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	switch {
	case err != nil:
		return wire.Refuse("InvalidUserData.Malformed", "Invalid BASE64 encoding of user data.")
	case len(decoded) > maxUserDataBytes:
		return wire.Refuse("InvalidUserData.Malformed", "User data is limited to %d bytes.", maxUserDataBytes)
	}
	return nil
}

// override returns base with each top-level setting of changes in place of its own.
func override(base, changes url.Values) url.Values {
	merged := url.Values{}
	maps.Copy(merged, base)
	for key := range changes {
		setting, _, _ := strings.Cut(key, ".")
		wire.Drop(merged, setting)
	}
	maps.Copy(merged, changes)
	return merged
}

func (c call) createLaunchTemplate() (*wire.Node, error) {
	name := c.Form.Get("LaunchTemplateName")
	if !templateName.MatchString(name) {
		return nil, wire.Refuse("InvalidLaunchTemplateName.MalformedException", "A launch template name must be between 3 and 128 characters, and may contain letters, numbers, and the following characters: - ( ) . / _.")
	}
	if _, err := c.findTemplate(c.Form); err == nil {
		return nil, wire.Refuse("InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use.")
	}
	template := &launchTemplate{
		id: "lt-" + world.Hex(17), name: name, creator: c.ARN, created: time.Now(),
		tags: specifiedTags(c.Form, "launch-template"), defaultNumber: 1,
	}
	if _, err := template.addVersion(c.Form.Get("VersionDescription"), wire.Under(c.Form, "LaunchTemplateData")); err != nil {
		return nil, err
	}
	c.templates = append(c.templates, template)
	return c.reply(template.node("launchTemplate")), nil
}

func (c call) createLaunchTemplateVersion() (*wire.Node, error) {
	template, err := c.findTemplate(c.Form)
	if err != nil {
		return nil, err
	}
	var source templateVersion
	if c.Form.Has("SourceVersion") {
		if source, err = template.version(c.Form.Get("SourceVersion")); err != nil {
			return nil, err
		}
	}
	version, err := template.addVersion(c.Form.Get("VersionDescription"), override(source.data, wire.Under(c.Form, "LaunchTemplateData")))
	if err != nil {
		return nil, err
	}
	return c.reply(template.versionNode("launchTemplateVersion", version)), nil
}

func (c call) modifyLaunchTemplate() (*wire.Node, error) {
	template, err := c.findTemplate(c.Form)
	if err != nil {
		return nil, err
	}
	version, err := template.version(c.Form.Get("SetDefaultVersion"))
	if err != nil {
		return nil, err
	}
	template.defaultNumber = version.number
	return c.reply(template.node("launchTemplate")), nil
}

// deleteLaunchTemplate, as on AWS, does not ask whether a group still launches from the template.
func (c call) deleteLaunchTemplate() (*wire.Node, error) {
	template, err := c.findTemplate(c.Form)
	if err != nil {
		return nil, err
	}
	c.templates = slices.DeleteFunc(c.templates, func(t *launchTemplate) bool { return t == template })
	return c.reply(template.node("launchTemplate")), nil
}

func (c call) deleteLaunchTemplateVersions() (*wire.Node, error) {
	template, err := c.findTemplate(c.Form)
	if err != nil {
		return nil, err
	}
	deleted, kept := wire.Element("successfullyDeletedLaunchTemplateVersionSet"), wire.Element("unsuccessfullyDeletedLaunchTemplateVersionSet")
	for _, number := range wire.List(c.Form, "LaunchTemplateVersion") {
		item := wire.Element("item", wire.Leaf("launchTemplateId", template.id), wire.Leaf("versionNumber", number))
		if version, err := template.version(number); err != nil || version.number == template.defaultNumber {
			item.Child("responseError").Set("message", "The version does not exist, or is the default.")
			kept.Add(item)
		} else {
			template.versions = slices.DeleteFunc(template.versions, func(v templateVersion) bool { return v.number == version.number })
			deleted.Add(item)
		}
	}
	return c.reply(deleted, kept), nil
}

func (c call) describeLaunchTemplates() (*wire.Node, error) {
	var named []*launchTemplate
	for _, key := range []string{"LaunchTemplateId", "LaunchTemplateName"} {
		for _, value := range wire.List(c.Form, key) {
			template, err := c.findTemplate(wire.Params(key, value))
			if err != nil {
				return nil, err
			}
			named = append(named, template)
		}
	}
	if named == nil {
		named = c.templates
	}
	list := wire.Element("launchTemplates")
	for _, template := range named {
		list.Add(template.node("item"))
	}
	return c.reply(list), c.keepMatching(list, filterPaths{"launch-template-name": "launchTemplateName"})
}

func (c call) describeLaunchTemplateVersions() (*wire.Node, error) {
	template, err := c.findTemplate(c.Form)
	if err != nil {
		return nil, err
	}
	list := wire.Element("launchTemplateVersionSet")
	for _, name := range wire.List(c.Form, "LaunchTemplateVersion") {
		version, err := template.version(name)
		if err != nil {
			return nil, err
		}
		list.Add(template.versionNode("item", version))
	}
	if len(list.Children) == 0 {
		lowest, _ := strconv.Atoi(c.Form.Get("MinVersion"))
		highest, _ := strconv.Atoi(c.Form.Get("MaxVersion"))
		for _, version := range slices.Backward(template.versions) { // AWS lists the newest first
			if lowest <= version.number && version.number <= cmp.Or(highest, template.lastNumber) {
				list.Add(template.versionNode("item", version))
			}
		}
	}
	return c.reply(list), c.keepMatching(list, filterPaths{"is-default-version": "defaultVersion", "image-id": "launchTemplateData/imageId"})
}

func (t *launchTemplate) node(name string) *wire.Node {
	return wire.Element(name,
		wire.Leaf("launchTemplateId", t.id), wire.Leaf("launchTemplateName", t.name),
		wire.Leaf("createTime", wire.Timestamp(t.created)), wire.Leaf("createdBy", t.creator),
		wire.Leaf("defaultVersionNumber", t.defaultNumber), wire.Leaf("latestVersionNumber", t.versions[len(t.versions)-1].number),
		tagSet(t.tags))
}

func (t *launchTemplate) versionNode(name string, v templateVersion) *wire.Node {
	node := wire.Element(name,
		wire.Leaf("launchTemplateId", t.id), wire.Leaf("launchTemplateName", t.name),
		wire.Leaf("createTime", wire.Timestamp(v.created)), wire.Leaf("createdBy", t.creator),
		wire.Leaf("versionNumber", v.number), wire.Leaf("defaultVersion", v.number == t.defaultNumber),
		dataNode("launchTemplateData", v.data))
	if v.description != "" {
		node.Set("versionDescription", v.description)
	}
	return node
}

// dataNode respells request parameters as a reply: Name becomes name, and the list Name.1, Name.2 becomes nameSet.
func dataNode(name string, data url.Values) *wire.Node {
	node := wire.Element(name)
	settings := map[string]bool{}
	for key := range data {
		setting, _, _ := strings.Cut(key, ".")
		settings[setting] = true
	}
	for _, setting := range slices.Sorted(maps.Keys(settings)) {
		element := strings.ToLower(setting[:1]) + setting[1:]
		list, item := wire.Element(element+"Set"), "item"
		if setting == "SecurityGroupId" && name == "item" { // an interface's groups break the rule
			list.Name, item = "groupSet", "groupId"
		}
		for _, value := range wire.List(data, setting) {
			list.Add(wire.Leaf(item, value))
		}
		for _, member := range wire.Members(data, setting) {
			list.Add(dataNode(item, member))
		}
		switch {
		case len(list.Children) > 0:
			node.Add(list)
		case data.Has(setting):
			node.Set(element, data.Get(setting))
		default:
			node.Add(dataNode(element, wire.Under(data, setting)))
		}
	}
	return node
}
