package cloudformation

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/windlass-eks/windlass/sandbox/internal/wire"
)

// The operations on a resource, as its statuses spell them.
const (
	creating = "CREATE"
	updating = "UPDATE"
	deleting = "DELETE"
)

// resource is one resource of a stack, as last sent to its service. Like CloudFormation, the sandbox does not read
// it back, so an update repairs no drift.
type resource struct {
	name, kind string
	properties map[string]any
	stackTags  map[string]string // with CloudFormation's own
	declared   declaration
	needs      []string
	rank       int // its place in the order of creation

	id         string // empty until it exists
	attributes map[string]string

	status types.ResourceStatus
	reason string
	marked time.Time
}

// wanted resolves a declaration against the resources that exist now.
func (s *stack) wanted(d *definition, name string) *resource {
	declared := d.Resources[name]
	properties, _ := s.evaluator(d, s.live).value(declared.Properties).(map[string]any)
	tags := map[string]string{"aws:cloudformation:stack-name": s.name, "aws:cloudformation:stack-id": s.id, "aws:cloudformation:logical-id": name}
	maps.Copy(tags, d.tags)
	return &resource{
		name: name, kind: declared.Type, properties: properties, stackTags: tags, declared: declared,
		needs: d.needs[name], rank: slices.Index(d.order, name),
	}
}

func (res *resource) exists() bool {
	return res != nil && res.id != "" && res.status != types.ResourceStatusDeleteComplete && res.status != types.ResourceStatusDeleteSkipped
}

func (res *resource) differs(other *resource, properties ...string) bool {
	return slices.ContainsFunc(properties, func(name string) bool { return !reflect.DeepEqual(res.properties[name], other.properties[name]) })
}

func (res *resource) matches(wanted *resource) bool {
	return res.kind == wanted.kind && !strings.HasSuffix(string(res.status), "_FAILED") &&
		reflect.DeepEqual(res.properties, wanted.properties) && reflect.DeepEqual(res.declared.Metadata, wanted.declared.Metadata) &&
		(!providers[res.kind].tagged || maps.Equal(res.stackTags, wanted.stackTags))
}

func (res *resource) canBecome(wanted *resource) bool {
	return res.exists() && res.kind == wanted.kind && !res.differs(wanted, providers[res.kind].fixed...)
}

// apply creates, updates or replaces one resource.
func (o *operation) apply(wanted *resource) (verb string, ok bool) {
	found, p := o.live[wanted.name], providers[wanted.kind]
	if found.exists() && !found.canBecome(wanted) {
		o.retired = append(o.retired, found)
	}
	if !found.canBecome(wanted) {
		found = o.recall(wanted)
	}
	o.live[wanted.name] = wanted
	if found == nil {
		return "create", o.perform(wanted, creating, func(res *resource) error { return p.create(o.cloud, res) })
	}
	wanted.id, wanted.attributes = found.id, maps.Clone(found.attributes)
	if found.matches(wanted) {
		wanted.status, wanted.reason, wanted.marked = found.status, found.reason, found.marked
		return "", true
	}
	return "update", o.perform(wanted, updating, func(res *resource) error { return p.update(o.cloud, found, res) })
}

// recall takes back the resource that a failed update had replaced.
func (o *operation) recall(wanted *resource) *resource {
	for i, old := range o.retired {
		if old.name == wanted.name && old.canBecome(wanted) {
			o.retired = slices.Delete(o.retired, i, i+1)
			return old
		}
	}
	return nil
}

func (o *operation) remove(res *resource, retain bool) bool {
	switch {
	case res.status == types.ResourceStatusDeleteComplete || res.status == types.ResourceStatusDeleteSkipped:
	case retain || res.declared.DeletionPolicy == "Retain":
		o.mark(res, string(types.ResourceStatusDeleteSkipped), "")
	case res.id == "":
		o.mark(res, string(types.ResourceStatusDeleteComplete), "")
	default:
		return o.perform(res, deleting, func(res *resource) error { return ignoreMissing(providers[res.kind].remove(o.cloud, res)) })
	}
	return true
}

// perform runs one provider's function between two events. The function gets a copy, since it runs without the lock.
func (o *operation) perform(res *resource, operation string, work func(*resource) error) bool {
	o.mark(res, operation+"_IN_PROGRESS", "")
	err := o.region.injectedFailure(res.kind, operation)
	if o.cloud.isInterrupted() {
		err = errInterrupted
	}
	if err == nil {
		draft := *res
		o.region.Unlock()
		err = work(&draft)
		o.region.Lock()
		res.id, res.attributes = draft.id, draft.attributes
	}
	if err != nil {
		o.mark(res, operation+"_FAILED", fmt.Sprintf("Resource handler returned message: %q", wire.AsError(err).Message))
		return false
	}
	o.mark(res, operation+"_COMPLETE", "")
	return true
}

func ignoreMissing(err error) error {
	if err == nil {
		return nil
	}
	refusal := wire.AsError(err)
	if strings.Contains(refusal.Code, "NotFound") || refusal.Code == "NoSuchEntity" || strings.Contains(refusal.Message, "name not found") {
		return nil
	}
	return err
}
