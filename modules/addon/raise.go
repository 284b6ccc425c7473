package addon

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
)

// DroppedSettings are the keys of an add-on's configuration that its next version does not take.
type DroppedSettings []string

func (d DroppedSettings) Error() string {
	return "the next version has no setting " + strings.Join(d, ", ")
}

// PlanRaise takes an installed add-on up to the wanted version, and waits for that. It keeps the add-on's roles, and
// its values unless that version would refuse them and take the wanted ones.
func PlanRaise(ctx context.Context, session *cloud.Session, found *types.Addon, wanted Spec, timeout time.Duration) (converge.Plan, error) {
	a, before, err := existing(session, found, timeout)
	if order := Compare(wanted.Version, before.version); err != nil || order < 0 || order == 0 && found.Status != types.AddonStatusUpdateFailed {
		return nil, err
	}
	a.wanted = wanted
	after, text := before, aws.ToString(found.ConfigurationValues)
	if after.version = wanted.Version; len(before.values) > 0 {
		known, err := SettingsOf(ctx, session, wanted.Name, wanted.Version)
		if err == nil {
			after.values, err = a.valuesWithin(known, before.values)
		}
		if err != nil {
			return nil, err
		}
		if after.values.String() != before.values.String() {
			text = after.values.String()
		}
	}
	step := a.update(before, after, text)
	step.Verb, step.Resource = "raise", a.String()+" to "+wanted.Version
	return converge.Plan{step}, nil
}

func (a *addon) valuesWithin(known Settings, held Values) (Values, error) {
	dropped := func(values Values) DroppedSettings {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(values)), known.Take)
	}
	if len(dropped(held)) > 0 && a.wanted.Values != nil {
		held = held.windowsPart().With(a.wantedValues())
	}
	if keys := dropped(held); len(keys) > 0 {
		return nil, keys
	}
	return held, nil
}
