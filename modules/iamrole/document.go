package iamrole

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/windlass-eks/windlass/modules/internal/ansible"
)

// A Document is an IAM policy.
type Document map[string]any

var document = ansible.Convert(ansible.MapOf(ansible.Raw), func(fields map[string]any) (Document, error) {
	if fields["Statement"] == nil {
		return nil, errors.New("a policy document needs a Statement")
	}
	return fields, nil
})

// parseDocument reads a policy as IAM returns it, which is URL-encoded.
func parseDocument(encoded string) (Document, error) {
	text, err := url.PathUnescape(encoded)
	if err != nil {
		text = encoded
	}
	var parsed Document
	if err := json.Unmarshal([]byte(text), &parsed); err != nil {
		return nil, fmt.Errorf("reading a policy document: %w", err)
	}
	return parsed, nil
}

func (d Document) String() string {
	encoded, _ := json.Marshal(d) // it was decoded from JSON
	return string(encoded)
}

// equivalent ignores what IAM does: the order of lists, and whether a lone value stands in one.
func (d Document) equivalent(other Document) bool {
	return canonical(gjson.Parse(d.String())) == canonical(gjson.Parse(other.String()))
}

func canonical(value gjson.Result) string {
	var parts []string
	switch {
	case value.IsObject():
		for key, field := range value.Map() {
			parts = append(parts, fmt.Sprintf("%q:%s", key, canonical(field)))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	case value.IsArray():
		for _, item := range value.Array() {
			parts = append(parts, canonical(item))
		}
		slices.Sort(parts)
		return strings.Join(slices.Compact(parts), "|")
	}
	return fmt.Sprintf("%q", value.String())
}

// A trust lets a service assume a role.
type trust struct {
	service string
	actions []string
}

func (t trust) grantedBy(policy Document) bool {
	lists := func(values gjson.Result, wanted ...string) bool {
		return slices.ContainsFunc(values.Array(), func(value gjson.Result) bool {
			return slices.ContainsFunc(wanted, func(one string) bool { return strings.EqualFold(one, value.String()) })
		})
	}
	statements := gjson.Get(policy.String(), "Statement").Array()
	for _, action := range t.actions {
		if !slices.ContainsFunc(statements, func(statement gjson.Result) bool {
			return statement.Get("Effect").String() == "Allow" &&
				lists(statement.Get("Principal.Service"), t.service) && lists(statement.Get("Action"), action, "sts:*", "*")
		}) {
			return false
		}
	}
	return true
}

// addTo returns the policy, which may be nil, with this trust beside whatever else it grants.
func (t trust) addTo(policy Document) Document {
	var statements []any
	for _, statement := range gjson.Get(policy.String(), "Statement").Array() {
		statements = append(statements, statement.Value())
	}
	extended := Document{"Version": "2012-10-17"}
	maps.Copy(extended, policy)
	extended["Statement"] = append(statements, map[string]any{"Effect": "Allow", "Principal": map[string]any{"Service": t.service}, "Action": t.actions})
	return extended
}
