package cloudformation

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/windlass-eks/windlass/sandbox/internal/wire"
)

const maxTemplateBytes = 51200

var logicalID = regexp.MustCompile(`^[A-Za-z0-9]{1,255}$`)

// template has the sections that the sandbox knows. Any other is refused.
type template struct {
	AWSTemplateFormatVersion string
	Description              *string
	Metadata                 any
	Parameters               map[string]parameterDeclaration
	Conditions               map[string]any
	Resources                map[string]declaration
	Outputs                  map[string]output
}

type parameterDeclaration struct {
	Type, Description, AllowedPattern, ConstraintDescription  string
	Default, NoEcho, MinValue, MaxValue, MinLength, MaxLength any
	AllowedValues                                             []any
}

type declaration struct {
	Type, Condition, DeletionPolicy, UpdateReplacePolicy string
	Properties, UpdatePolicy                             map[string]any
	DependsOn, Metadata                                  any
}

type output struct {
	Value       any
	Description *string
	Condition   string
}

func parseTemplate(body string) (*template, error) {
	if len(body) > maxTemplateBytes {
		return nil, invalid("1 validation error detected: Value at 'templateBody' failed to satisfy constraint: Member must have length less than or equal to %d", maxTemplateBytes)
	}
	document := []byte(body)
	if !strings.HasPrefix(strings.TrimSpace(body), "{") {
		var root yaml.Node
		if err := yaml.Unmarshal(document, &root); err != nil || len(root.Content) == 0 {
			return nil, invalid("Template format error: YAML not well-formed. (%v)", err)
		}
		document, _ = json.Marshal(fromYAML(root.Content[0])) // only maps, slices and strings
	}
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	var t template
	if err := decoder.Decode(&t); err != nil {
		if strings.Contains(err.Error(), "unknown field") {
			return nil, wire.Unsupported("a part of this template: %v", err)
		}
		return nil, invalid("Template format error: JSON not well-formed. (%v)", err)
	}
	if len(t.Resources) == 0 {
		return nil, invalid("Template format error: At least one Resources member must be defined.")
	}
	for name, d := range t.Resources {
		if !logicalID.MatchString(name) {
			return nil, invalid("Template format error: Resource name %s is non alphanumeric.", name)
		}
		if _, known := providers[d.Type]; !known {
			return nil, wire.Unsupported("the resource type %q; it has %v", d.Type, slices.Sorted(maps.Keys(providers)))
		}
		if d.UpdatePolicy["AutoScalingReplacingUpdate"] != nil {
			return nil, wire.Unsupported("AutoScalingReplacingUpdate")
		}
	}
	return &t, nil
}

// fromYAML spells out the short forms of functions, such as !Ref. Scalars stay text, as CloudFormation has them.
func fromYAML(node *yaml.Node) any {
	var value any = node.Value
	switch node.Kind {
	case yaml.MappingNode:
		fields := map[string]any{}
		for pair := range slices.Chunk(node.Content, 2) {
			fields[pair[0].Value] = fromYAML(pair[1])
		}
		value = fields
	case yaml.SequenceNode:
		items := []any{}
		for _, item := range node.Content {
			items = append(items, fromYAML(item))
		}
		value = items
	}
	switch function, tagged := strings.CutPrefix(node.Tag, "!"); {
	case !tagged || strings.HasPrefix(function, "!"):
		return value
	case function == "Ref" || function == "Condition":
		return map[string]any{function: value}
	default:
		return map[string]any{"Fn::" + function: value}
	}
}
