package cloudformation

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/windlass-eks/windlass/sandbox/internal/wire"
)

var substitution = regexp.MustCompile(`\$\{([^}]*)\}`)

// evaluator resolves a template's intrinsic functions. It keeps the first error and carries on. Every scalar comes out
// as text, and AWS::NoValue as nil.
type evaluator struct {
	*definition
	pseudo    map[string]string
	resources map[string]*resource // one that is missing yields a placeholder
	referred  []string
	deciding  []string // the conditions being evaluated
	err       error
}

func (s *stack) evaluator(d *definition, resources map[string]*resource) *evaluator {
	scope, suffix := s.region.scope, "amazonaws.com"
	if scope.Partition() == "aws-cn" {
		suffix += ".cn"
	}
	return &evaluator{definition: d, resources: resources, pseudo: map[string]string{
		"AWS::AccountId": scope.Account, "AWS::Region": scope.Region, "AWS::Partition": scope.Partition(),
		"AWS::StackId": s.id, "AWS::StackName": s.name, "AWS::URLSuffix": suffix,
	}}
}

func (e *evaluator) fail(format string, args ...any) string {
	e.err = cmp.Or(e.err, invalid("Template error: "+format, args...))
	return ""
}

func (e *evaluator) value(node any) any {
	switch node := node.(type) {
	case nil:
		return e.fail("null values are not allowed in templates")
	case []any:
		items := []any{}
		for _, item := range node {
			if resolved := e.value(item); resolved != nil {
				items = append(items, resolved)
			}
		}
		return items
	case map[string]any:
		fields := map[string]any{}
		for key, field := range node {
			if len(node) == 1 && (key == "Ref" || key == "Condition" || strings.HasPrefix(key, "Fn::")) {
				return e.call(key, field)
			}
			if resolved := e.value(field); resolved != nil {
				fields[key] = resolved
			}
		}
		return fields
	}
	text := fmt.Sprint(node)
	if strings.Contains(text, "{{resolve:") {
		e.err = cmp.Or(e.err, error(wire.Unsupported("dynamic references")))
	}
	return text
}

func (e *evaluator) text(node any) string {
	text, isText := e.value(node).(string)
	if !isText {
		return e.fail("%v is not a string", node)
	}
	return text
}

// arguments returns exactly n, whatever the template gives.
func (e *evaluator) arguments(function string, node any, n int) []any {
	list, _ := node.([]any)
	if len(list) != n {
		e.fail("%s requires a list of %d arguments", function, n)
		return make([]any, n)
	}
	return list
}

func (e *evaluator) call(function string, argument any) any {
	switch function {
	case "Ref":
		return e.ref(e.text(argument))
	case "Fn::GetAtt":
		return e.attribute(strings.Join(texts(e.value(argument)), "."))
	case "Fn::Base64":
		return base64.StdEncoding.EncodeToString([]byte(e.text(argument)))
	case "Fn::Sub":
		return e.substitute(argument)
	case "Fn::Join":
		args := e.arguments(function, argument, 2)
		return strings.Join(texts(e.value(args[1])), e.text(args[0]))
	case "Fn::Split":
		args := e.arguments(function, argument, 2)
		return split(e.text(args[1]), e.text(args[0]))
	case "Fn::Select":
		args := e.arguments(function, argument, 2)
		items, _ := e.value(args[1]).([]any)
		if i, err := strconv.Atoi(e.text(args[0])); err == nil && i >= 0 && i < len(items) {
			return items[i]
		}
		return e.fail("Fn::Select cannot select nonexistent value at index %v", args[0])
	case "Fn::If":
		args := e.arguments(function, argument, 3)
		if e.condition(e.text(args[0])) {
			return e.value(args[1])
		}
		return e.value(args[2])
	}
	return strconv.FormatBool(e.test(function, argument))
}

func (e *evaluator) test(function string, argument any) bool {
	switch function {
	case "Condition":
		return e.condition(e.text(argument))
	case "Fn::Equals":
		args := e.arguments(function, argument, 2)
		return e.text(args[0]) == e.text(args[1])
	case "Fn::Not":
		return e.text(e.arguments(function, argument, 1)[0]) != "true"
	case "Fn::And":
		return !slices.Contains(texts(e.value(argument)), "false")
	case "Fn::Or":
		return slices.Contains(texts(e.value(argument)), "true")
	}
	e.err = cmp.Or(e.err, error(wire.Unsupported("the function %s", function)))
	return false
}

func (e *evaluator) condition(name string) bool {
	if e.Conditions[name] == nil || slices.Contains(e.deciding, name) {
		e.fail("unresolved or circular condition %s", name)
		return false
	}
	e.deciding = append(e.deciding, name)
	defer func() { e.deciding = e.deciding[:len(e.deciding)-1] }()
	return e.text(e.Conditions[name]) == "true"
}

func (e *evaluator) ref(name string) any {
	if name == "AWS::NoValue" {
		return nil
	}
	if value, ok := e.pseudo[name]; ok {
		return value
	}
	if value, ok := e.parameters[name]; ok {
		if kind := e.Parameters[name].Type; kind == "CommaDelimitedList" || strings.HasPrefix(kind, "List<") {
			return split(value, ",")
		}
		return value
	}
	if _, declared := e.Resources[name]; !declared {
		return e.fail("Unresolved resource dependencies [%s] in the template", name)
	}
	e.referred = append(e.referred, name)
	if made := e.resources[name]; made != nil {
		return made.id
	}
	return "(" + name + ")"
}

func (e *evaluator) attribute(path string) string {
	name, attribute, _ := strings.Cut(path, ".")
	if !slices.Contains(providers[e.Resources[name].Type].attributes, attribute) {
		return e.fail("instance of Fn::GetAtt references undefined resource or attribute %s", path)
	}
	e.referred = append(e.referred, name)
	if made := e.resources[name]; made != nil {
		return made.attributes[attribute]
	}
	return "(" + path + ")"
}

func (e *evaluator) substitute(argument any) string {
	var variables map[string]any
	if _, isList := argument.([]any); isList {
		args := e.arguments("Fn::Sub", argument, 2)
		argument = args[0]
		variables, _ = args[1].(map[string]any)
	}
	return substitution.ReplaceAllStringFunc(e.text(argument), func(match string) string {
		switch name := match[2 : len(match)-1]; {
		case strings.HasPrefix(name, "!"):
			return "${" + name[1:] + "}"
		case variables[name] != nil:
			return e.text(variables[name])
		case strings.Contains(name, "."):
			return e.attribute(name)
		default:
			return e.text(map[string]any{"Ref": name})
		}
	})
}

func (e *evaluator) outputs() ([]types.Output, error) {
	var outputs []types.Output
	for _, name := range slices.Sorted(maps.Keys(e.Outputs)) {
		if declared := e.Outputs[name]; declared.Condition == "" || e.condition(declared.Condition) {
			outputs = append(outputs, types.Output{OutputKey: &name, OutputValue: new(e.text(declared.Value)), Description: declared.Description})
		}
	}
	return outputs, e.err
}

// texts takes a list of scalars, one scalar, or nothing.
func texts(value any) []string {
	list, isList := value.([]any)
	if !isList && value != nil {
		list = []any{value}
	}
	var all []string
	for _, item := range list {
		all = append(all, fmt.Sprint(item))
	}
	return all
}

func split(text, separator string) []any {
	var items []any
	for item := range strings.SplitSeq(text, separator) {
		items = append(items, item)
	}
	return items
}
