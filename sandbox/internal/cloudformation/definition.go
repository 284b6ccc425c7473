package cloudformation

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/windlass-eks/windlass/sandbox/internal/wire"
)

const (
	maxParameterBytes = 4096
	maxTags           = 50
)

// definition is what a stack is asked to be. It never changes once made.
type definition struct {
	*template
	body         string
	parameters   map[string]string
	tags         map[string]string
	capabilities []types.Capability
	order        []string            // the resources whose conditions hold, each after those it needs
	needs        map[string][]string // by resource
}

// request is what CreateStack, UpdateStack and CreateChangeSet have in common.
type request struct {
	body, url    *string
	samePrevious *bool
	parameters   []types.Parameter
	tags         []types.Tag // nil keeps the stack's
	capabilities []types.Capability
}

// define checks a request against the stack's present definition, which is empty for a new stack.
func (s *stack) define(in request) (*definition, error) {
	d := &definition{body: aws.ToString(in.body), tags: s.current.tags, capabilities: in.capabilities}
	switch {
	case in.url != nil:
		return nil, wire.Unsupported("TemplateURL")
	case aws.ToBool(in.samePrevious) == (in.body != nil):
		return nil, invalid("Either Template URL or Template Body must be specified.")
	case in.body == nil:
		d.body = s.current.body
	}
	var err error
	if d.template, err = parseTemplate(d.body); err != nil {
		return nil, err
	}
	if d.parameters, err = d.bind(in.parameters, s.current.parameters); err != nil {
		return nil, err
	}
	if in.tags != nil {
		if d.tags, err = stackTags(in.tags); err != nil {
			return nil, err
		}
	}
	if err := s.arrange(d); err != nil {
		return nil, err
	}
	return d, d.checkCapabilities()
}

func (t *template) bind(given []types.Parameter, previous map[string]string) (map[string]string, error) {
	values := map[string]string{}
	for _, p := range given {
		name := aws.ToString(p.ParameterKey)
		if _, declared := t.Parameters[name]; !declared {
			return nil, invalid("Parameters: [%s] do not exist in the template", name)
		}
		values[name] = aws.ToString(p.ParameterValue)
		if aws.ToBool(p.UsePreviousValue) {
			old, had := previous[name]
			if !had || p.ParameterValue != nil {
				return nil, invalid("Invalid input for parameter key %s. Cannot specify usePreviousValue as true with a value, or for a parameter key not in the previous template", name)
			}
			values[name] = old
		}
	}
	for name, declared := range t.Parameters {
		if _, given := values[name]; !given {
			if declared.Default == nil {
				return nil, invalid("Parameters: [%s] must have values", name)
			}
			values[name] = fmt.Sprint(declared.Default)
		}
		if err := declared.check(name, values[name]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (p parameterDeclaration) check(name, value string) error {
	switch {
	case strings.HasPrefix(p.Type, "AWS::SSM::"):
		return wire.Unsupported("parameters of type %s", p.Type)
	case len(value) > maxParameterBytes:
		return invalid("Template format error: Parameter '%s' is longer than %d bytes", name, maxParameterBytes)
	case p.AllowedValues != nil && !slices.ContainsFunc(p.AllowedValues, func(allowed any) bool { return fmt.Sprint(allowed) == value }):
		return invalid("Parameter '%s' must be one of AllowedValues", name)
	case p.AllowedPattern != "":
		if matches, _ := regexp.MatchString("^(?:"+p.AllowedPattern+")$", value); !matches {
			return invalid("Parameter '%s' must match pattern %s", name, p.AllowedPattern)
		}
	}
	return nil
}

func stackTags(list []types.Tag) (map[string]string, error) {
	if len(list) > maxTags {
		return nil, invalid("A stack can have at most %d tags", maxTags)
	}
	tags := map[string]string{}
	for _, tag := range list {
		key, value := aws.ToString(tag.Key), aws.ToString(tag.Value)
		if key == "" || strings.HasPrefix(key, "aws:") || utf8.RuneCountInString(key) > 128 || value == "" || utf8.RuneCountInString(value) > 256 {
			return nil, invalid("The tag '%s' must have a key of 1 to 128 characters that does not start with aws:, and a value of 1 to 256", key)
		}
		tags[key] = value
	}
	return tags, nil
}

// arrange evaluates the template once with no resources, which finds its mistakes and who refers to whom.
func (s *stack) arrange(d *definition) error {
	d.needs = map[string][]string{}
	for name, declared := range d.Resources {
		e := s.evaluator(d, nil)
		if declared.Condition == "" || e.condition(declared.Condition) {
			e.value(declared.Properties)
			d.needs[name] = append(e.referred, texts(declared.DependsOn)...)
		}
		if e.err != nil {
			return e.err
		}
	}
	if _, err := s.evaluator(d, nil).outputs(); err != nil {
		return err
	}
	waiting := slices.Sorted(maps.Keys(d.needs))
	for len(waiting) > 0 {
		ready := slices.IndexFunc(waiting, func(name string) bool {
			return !slices.ContainsFunc(d.needs[name], func(needed string) bool { return !slices.Contains(d.order, needed) })
		})
		if ready < 0 {
			return invalid("Template format error: Circular or unresolved dependency between resources: %v", waiting)
		}
		d.order = append(d.order, waiting[ready])
		waiting = slices.Delete(waiting, ready, ready+1)
	}
	return nil
}

func (d *definition) checkCapabilities() error {
	for _, declared := range d.Resources {
		if !strings.HasPrefix(declared.Type, "AWS::IAM::") || slices.Contains(d.capabilities, types.CapabilityCapabilityNamedIam) {
			continue
		}
		needed := types.CapabilityCapabilityIam
		if declared.Properties["InstanceProfileName"] != nil {
			needed = types.CapabilityCapabilityNamedIam
		}
		if !slices.Contains(d.capabilities, needed) {
			return wire.Refuse("InsufficientCapabilitiesException", "Requires capabilities : [%s]", needed)
		}
	}
	return nil
}

func (d *definition) parameterList() []types.Parameter {
	var list []types.Parameter
	for _, name := range slices.Sorted(maps.Keys(d.parameters)) {
		value := d.parameters[name]
		if fmt.Sprint(d.Parameters[name].NoEcho) == "true" {
			value = "****"
		}
		list = append(list, types.Parameter{ParameterKey: &name, ParameterValue: &value})
	}
	return list
}

func (d *definition) tagList() []types.Tag {
	return listOf(d.tags, func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} })
}

// listOf turns tags into one service's type for them, in order.
func listOf[Tag any](tags map[string]string, tag func(key, value *string) Tag) []Tag {
	var list []Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, tag(&key, new(tags[key])))
	}
	return list
}
