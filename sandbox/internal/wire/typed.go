package wire

import (
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/windlass-eks/windlass/sandbox/internal/world"
)

// Typed makes a Handler from a function of the SDK's own input and output types, whose field names are the
// protocol's. That holds for every query service but EC2.
func Typed[In, Out any](answer func(*Request, *In) (*Out, error)) Handler {
	return func(r *Request) (*Node, error) {
		params := nest(r.Form)
		delete(params, "Action")
		delete(params, "Version")
		var input In
		if err := Assign(&input, params); err != nil {
			return nil, Refuse("ValidationError", "%v", err)
		}
		output, err := answer(r, &input)
		if err != nil {
			return nil, err
		}
		if output == nil {
			output = new(Out)
		}
		return Element(r.Action+"Response",
			encode(r.Action+"Result", reflect.ValueOf(output)),
			Element("ResponseMetadata", Leaf("RequestId", world.UUID()))), nil
	}
}

// nest turns dotted keys into maps, and lists (member.1, member.2) into slices.
func nest(form url.Values) map[string]any {
	tree := map[string]any{}
	for key := range form {
		name, _, deeper := strings.Cut(key, ".")
		if _, done := tree[name]; done {
			continue
		}
		if !deeper {
			tree[name] = form.Get(key)
			continue
		}
		below := nest(Under(form, name))
		tree[name] = below
		if members, isList := below["member"].(map[string]any); isList {
			list := make([]any, len(members))
			for i := range list {
				list[i] = members[strconv.Itoa(i+1)]
			}
			tree[name] = list
		}
	}
	return tree
}

// Assign fills the struct that target points to from maps, slices and scalars. Numbers and booleans may be given as
// text, as they are in a form and may be in a CloudFormation template. An unknown key is an error.
func Assign(target any, value any) error {
	return assign(reflect.ValueOf(target).Elem(), value, "#")
}

func assign(target reflect.Value, value any, path string) error {
	switch target.Kind() {
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return assign(target.Elem(), value, path)
	case reflect.Struct:
		fields, ok := value.(map[string]any)
		if !ok {
			return fmt.Errorf("%s: expected an object", path)
		}
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			field := target.FieldByName(name)
			if !field.CanSet() {
				return fmt.Errorf("%s: extraneous key [%s] is not permitted", path, name)
			}
			if err := assign(field, fields[name], path+"/"+name); err != nil {
				return err
			}
		}
		return nil
	case reflect.Slice:
		items, ok := value.([]any)
		if !ok && value != "" { // a form spells an empty list as an empty value
			return fmt.Errorf("%s: expected a list", path)
		}
		target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
		for i, item := range items {
			if err := assign(target.Index(i), item, path+"/"+strconv.Itoa(i)); err != nil {
				return err
			}
		}
		return nil
	}
	if !assignScalar(target, value) {
		return fmt.Errorf("%s: expected %s, found %v", path, target.Kind(), value)
	}
	return nil
}

func assignScalar(target reflect.Value, value any) bool {
	switch value.(type) {
	case nil, []any, map[string]any:
		return false
	}
	text := fmt.Sprint(value)
	switch {
	case target.Kind() == reflect.String:
		target.SetString(text)
		return true
	case target.Kind() == reflect.Bool:
		target.SetBool(text == "true")
		return text == "true" || text == "false"
	case target.CanInt():
		number, err := strconv.ParseInt(text, 10, target.Type().Bits())
		target.SetInt(number)
		return err == nil
	}
	return false
}

// encode returns nil for a value that the reply leaves out.
func encode(name string, value reflect.Value) *Node {
	if when, isTime := value.Interface().(time.Time); isTime {
		return Leaf(name, Timestamp(when))
	}
	node := Element(name)
	switch value.Kind() {
	case reflect.Pointer:
		if value.IsNil() {
			return nil
		}
		if value.Elem().Kind() == reflect.String {
			return Leaf(name, value.Elem())
		}
		return encode(name, value.Elem())
	case reflect.Struct:
		for field, content := range value.Fields() {
			if field.IsExported() && field.Name != "ResultMetadata" {
				node.Add(encode(field.Name, content))
			}
		}
	case reflect.Slice:
		for i := range value.Len() {
			node.Add(encode("member", value.Index(i)))
		}
	case reflect.String, reflect.Map: // no reply of ours has a map with entries
		if value.Len() == 0 {
			return nil
		}
		return Leaf(name, value)
	default:
		return Leaf(name, value)
	}
	node.Keep(func(child *Node) bool { return child != nil })
	return node
}

// Timestamp spells a time as the query protocol does.
func Timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// Locked is Typed for a method of the request's region, whose lock it holds until the reply is made.
func Locked[Region any, Locker interface {
	*Region
	sync.Locker
}, In, Out any](regions *world.Scoped[Region], action func(Locker, *In) (*Out, error)) Handler {
	return func(request *Request) (*Node, error) {
		region := Locker(regions.Get(request.Scope))
		region.Lock()
		defer region.Unlock()
		return Typed(func(_ *Request, in *In) (*Out, error) { return action(region, in) })(request)
	}
}
