package cloudformation

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/windlass-eks/windlass/sandbox/internal/wire"
	"github.com/windlass-eks/windlass/sandbox/internal/world"
)

type changeSet struct {
	types.ChangeSetSummary
	stack      *stack
	definition *definition
	changes    []types.Change
	token      string
	onFailure  types.OnFailure
}

func (c *changeSet) unexecuted() bool {
	return !strings.HasPrefix(string(c.ExecutionStatus), "EXECUTE_")
}

// changes lists what an update to d would do. A resource that refers to a changed one may change too.
func (s *stack) changes(d *definition) []types.Change {
	var changes []types.Change
	var touched []string
	add := func(action types.ChangeAction, res *resource, replacement types.Replacement) {
		changes = append(changes, types.Change{Type: types.ChangeTypeResource, ResourceChange: &types.ResourceChange{
			Action: action, LogicalResourceId: &res.name, PhysicalResourceId: optional(res.id), ResourceType: &res.kind, Replacement: replacement,
		}})
		touched = append(touched, res.name)
	}
	for _, name := range d.order {
		switch found, wanted := s.live[name], s.wanted(d, name); {
		case !found.exists():
			add(types.ChangeActionAdd, wanted, "")
		case !found.canBecome(wanted):
			add(types.ChangeActionModify, found, types.ReplacementTrue)
		case !found.matches(wanted):
			add(types.ChangeActionModify, found, types.ReplacementFalse)
		case slices.ContainsFunc(wanted.needs, func(needed string) bool { return slices.Contains(touched, needed) }):
			add(types.ChangeActionModify, found, types.ReplacementConditional)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.live)) {
		if !slices.Contains(d.order, name) {
			add(types.ChangeActionRemove, s.live[name], "")
		}
	}
	return changes
}

// alreadyIs ignores the template's description and metadata, as CloudFormation does.
func (s *stack) alreadyIs(d *definition) bool {
	return len(s.changes(d)) == 0 && maps.Equal(d.parameters, s.current.parameters) && maps.Equal(d.tags, s.current.tags) &&
		reflect.DeepEqual(d.Outputs, s.current.Outputs)
}

// stackFor returns the stack that a new change set belongs to. For one of type CREATE it may be new, and not yet listed.
func (r *region) stackFor(in *sdk.CreateChangeSetInput) (*stack, error) {
	s, err := r.find(in.StackName)
	switch creates := in.ChangeSetType == types.ChangeSetTypeCreate; {
	case in.ChangeSetType == types.ChangeSetTypeImport || in.DeploymentMode != "":
		return nil, wire.Unsupported("change sets that import resources or revert drift")
	case creates && err != nil:
		return r.newStack(aws.ToString(in.StackName))
	case creates && s.status == types.StackStatusReviewInProgress:
		return s, nil
	case creates:
		return nil, invalid("Stack [%s] already exists and cannot be created again with the changeSet [%s].", s.name, aws.ToString(in.ChangeSetName))
	case err != nil:
		return nil, invalid("Stack [%s] does not exist", aws.ToString(in.StackName))
	}
	return s, s.checkUpdatable(true)
}

func (r *region) createChangeSet(in *sdk.CreateChangeSetInput) (*sdk.CreateChangeSetOutput, error) {
	name := aws.ToString(in.ChangeSetName)
	if !stackName.MatchString(name) {
		return nil, invalid("1 validation error detected: Value '%s' at 'changeSetName' failed to satisfy constraint: Member must satisfy regular expression pattern: [a-zA-Z][-a-zA-Z0-9]*", name)
	}
	if existing, err := r.findChangeSet(in.StackName, &name); err == nil {
		if in.ClientToken == nil || *in.ClientToken != existing.token {
			return nil, wire.Refuse("AlreadyExistsException", "ChangeSet %s already exists", name)
		}
		return &sdk.CreateChangeSetOutput{Id: existing.ChangeSetId, StackId: existing.StackId}, nil
	}
	s, err := r.stackFor(in)
	if err != nil {
		return nil, err
	}
	d, err := s.define(request{in.TemplateBody, in.TemplateURL, in.UsePreviousTemplate, in.Parameters, in.Tags, in.Capabilities})
	if err != nil {
		return nil, err
	}
	if s.status == "" {
		r.stacks = append(r.stacks, s)
		s.setStatus(types.StackStatusReviewInProgress, "User Initiated")
	}
	set := &changeSet{stack: s, definition: d, changes: s.changes(d), token: aws.ToString(in.ClientToken), onFailure: types.OnFailure(in.OnStackFailure)}
	set.ChangeSetSummary = types.ChangeSetSummary{
		ChangeSetId: new(r.scope.RegionalARN("cloudformation", "changeSet/"+name+"/"+world.UUID())), ChangeSetName: &name,
		StackId: &s.id, StackName: &s.name, Description: in.Description, CreationTime: new(time.Now()),
		Status: types.ChangeSetStatusCreateInProgress, ExecutionStatus: types.ExecutionStatusUnavailable,
	}
	s.proposed = append(s.proposed, set)
	empty := s.alreadyIs(d)
	r.world.After(r.scope.Account, overheadSeconds, func() {
		r.Lock()
		defer r.Unlock()
		if empty {
			set.Status = types.ChangeSetStatusFailed
			set.StatusReason = new("The submitted information didn't contain changes. Submit different information to create a change set.")
			return
		}
		set.Status, set.ExecutionStatus = types.ChangeSetStatusCreateComplete, types.ExecutionStatusAvailable
	})
	return &sdk.CreateChangeSetOutput{Id: set.ChangeSetId, StackId: &s.id}, nil
}

func (r *region) findChangeSet(stackName, nameOrID *string) (*changeSet, error) {
	wanted := aws.ToString(nameOrID)
	named, _ := r.find(stackName) // an id needs no stack
	for _, s := range r.stacks {
		for _, set := range s.proposed {
			if *set.ChangeSetId == wanted || s == named && *set.ChangeSetName == wanted && set.unexecuted() {
				return set, nil
			}
		}
	}
	return nil, &wire.Error{Status: 404, Code: "ChangeSetNotFound", Message: "ChangeSet [" + wanted + "] does not exist"}
}

func (r *region) describeChangeSet(in *sdk.DescribeChangeSetInput) (*sdk.DescribeChangeSetOutput, error) {
	set, err := r.findChangeSet(in.StackName, in.ChangeSetName)
	if err != nil {
		return nil, err
	}
	out := &sdk.DescribeChangeSetOutput{
		ChangeSetId: set.ChangeSetId, ChangeSetName: set.ChangeSetName, StackId: set.StackId, StackName: set.StackName,
		Description: set.Description, CreationTime: set.CreationTime, Status: set.Status, StatusReason: set.StatusReason,
		ExecutionStatus: set.ExecutionStatus, Parameters: set.definition.parameterList(), Tags: set.definition.tagList(),
		Capabilities: set.definition.capabilities,
	}
	if set.Status == types.ChangeSetStatusCreateComplete {
		out.Changes = set.changes
	}
	return out, nil
}

func (r *region) executeChangeSet(in *sdk.ExecuteChangeSetInput) (*sdk.ExecuteChangeSetOutput, error) {
	set, err := r.findChangeSet(in.StackName, in.ChangeSetName)
	if err != nil {
		return nil, err
	}
	s := set.stack
	if again, err := s.retried("ExecuteChangeSet", in.ClientRequestToken); again || err != nil {
		return nil, err
	}
	if set.ExecutionStatus != types.ExecutionStatusAvailable {
		return nil, wire.Refuse("InvalidChangeSetStatus", "ChangeSet [%s] cannot be executed in its current status of [%s]", *set.ChangeSetId, set.Status)
	}
	if aws.ToBool(in.DisableRollback) {
		set.onFailure = types.OnFailureDoNothing
	}
	keepFailure, creates := set.onFailure == types.OnFailureDoNothing, s.status == types.StackStatusReviewInProgress
	if err := s.checkUpdatable(keepFailure); err != nil && !creates {
		return nil, err
	}
	set.ExecutionStatus = types.ExecutionStatusExecuteComplete // how it goes is for the stack's status to say
	s.accept("ExecuteChangeSet", in.ClientRequestToken)
	if creates {
		s.startCreate(set.definition, set.onFailure)
	} else {
		s.startUpdate(set.definition, keepFailure)
	}
	return nil, nil
}

func (r *region) deleteChangeSet(in *sdk.DeleteChangeSetInput) (*sdk.DeleteChangeSetOutput, error) {
	if set, _ := r.findChangeSet(in.StackName, in.ChangeSetName); set != nil {
		set.stack.proposed = slices.DeleteFunc(set.stack.proposed, func(other *changeSet) bool { return other == set })
	}
	return nil, nil
}

func (r *region) listChangeSets(in *sdk.ListChangeSetsInput) (*sdk.ListChangeSetsOutput, error) {
	s, err := r.find(in.StackName)
	if err != nil {
		return nil, err
	}
	out := &sdk.ListChangeSetsOutput{}
	for _, set := range s.proposed {
		if set.unexecuted() {
			out.Summaries = append(out.Summaries, set.ChangeSetSummary)
		}
	}
	return out, nil
}
