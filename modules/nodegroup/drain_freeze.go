package nodegroup

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
)

// Tags on an Auto Scaling group that hold its scaling from before we changed it, for whichever run restores that.
const (
	tagFrozen  = cloud.TagPrefix + "before-drain"
	tagRolling = cloud.TagPrefix + "before-roll"
)

const launchProcess = "Launch"

// A scalingRecord is the value of either tag.
type scalingRecord struct {
	max, desired int32
	launches     bool
}

const scalingRecordFormat = "max=%d desired=%d launches=%t"

// recordOf reads the tag or, if it is not there, the Auto Scaling group itself.
func recordOf(scaler *astypes.AutoScalingGroup, tag string) (record scalingRecord, stored bool) {
	if _, err := fmt.Sscanf(scalerTags(scaler)[tag], scalingRecordFormat, &record.max, &record.desired, &record.launches); err == nil {
		return record, true
	}
	size := scalerSize(scaler)
	return scalingRecord{size.Max, size.Desired, launches(scaler)}, false
}

func launches(scaler *astypes.AutoScalingGroup) bool {
	return !slices.ContainsFunc(scaler.SuspendedProcesses, func(p astypes.SuspendedProcess) bool { return aws.ToString(p.ProcessName) == launchProcess })
}

func recordTag(scaler *astypes.AutoScalingGroup, tag string) astypes.Tag {
	return astypes.Tag{ResourceId: scaler.AutoScalingGroupName, ResourceType: new("auto-scaling-group"), Key: &tag}
}

func (f *Fleet) storeRecord(ctx context.Context, scaler *astypes.AutoScalingGroup, tag string) error {
	record, _ := recordOf(scaler, tag)
	stored := recordTag(scaler, tag)
	stored.Value, stored.PropagateAtLaunch = new(fmt.Sprintf(scalingRecordFormat, record.max, record.desired, record.launches)), new(false)
	_, err := f.session.AutoScaling.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: []astypes.Tag{stored}})
	return err
}

func (f *Fleet) dropRecord(ctx context.Context, scaler *astypes.AutoScalingGroup, tag string) error {
	_, err := f.session.AutoScaling.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: []astypes.Tag{recordTag(scaler, tag)}})
	return err
}

func (f *Fleet) rescale(ctx context.Context, scaler *astypes.AutoScalingGroup, input autoscaling.UpdateAutoScalingGroupInput) error {
	input.AutoScalingGroupName = scaler.AutoScalingGroupName
	_, err := f.session.AutoScaling.UpdateAutoScalingGroup(ctx, &input)
	return err
}

// freeze stops a group from growing. Suspending launches does that; lowering the maximum too sends an autoscaler to
// another group, where it would otherwise wait a quarter of an hour for this one.
func (f *Fleet) freeze(ctx context.Context, group Group) error {
	scaler, err := describeScaler(ctx, f.session, group.AutoScalingGroup)
	if scaler == nil {
		return err
	}
	if _, stored := recordOf(scaler, tagFrozen); stored && !launches(scaler) {
		return nil
	}
	return f.session.Apply(ctx, converge.Plan{{Verb: verbFreeze, Resource: group.String(), Do: func(ctx context.Context) error {
		err := f.storeRecord(ctx, scaler, tagFrozen)
		if err == nil {
			err = f.rescale(ctx, scaler, autoscaling.UpdateAutoScalingGroupInput{MaxSize: new(max(scalerSize(scaler).Desired, 1))}) // EKS knows no maximum of 0
		}
		if err == nil {
			_, err = f.session.AutoScaling.SuspendProcesses(ctx, &autoscaling.SuspendProcessesInput{
				AutoScalingGroupName: scaler.AutoScalingGroupName, ScalingProcesses: []string{launchProcess},
			})
		}
		return err
	}}})
}

const verbFreeze = "stop the growth of"

// thaw undoes freeze, if there was one.
func (f *Fleet) thaw(ctx context.Context, group Group) error {
	scaler, err := describeScaler(ctx, f.session, group.AutoScalingGroup)
	if scaler == nil {
		return err
	}
	return f.session.Apply(ctx, f.planThaw(group, scaler))
}

func (f *Fleet) planThaw(group Group, scaler *astypes.AutoScalingGroup) converge.Plan {
	record, stored := recordOf(scaler, tagFrozen)
	if !stored {
		return nil
	}
	return converge.Plan{{Verb: "restore the scaling of", Resource: group.String(), Do: func(ctx context.Context) error {
		err := f.rescale(ctx, scaler, autoscaling.UpdateAutoScalingGroupInput{MaxSize: new(max(record.max, scalerSize(scaler).Desired))})
		if err == nil && record.launches {
			_, err = f.session.AutoScaling.ResumeProcesses(ctx, &autoscaling.ResumeProcessesInput{
				AutoScalingGroupName: scaler.AutoScalingGroupName, ScalingProcesses: []string{launchProcess},
			})
		}
		if err != nil {
			return err
		}
		return f.dropRecord(ctx, scaler, tagFrozen)
	}}}
}

// unfrozen is the group with the maximum that it had before any freeze.
func (f *Fleet) unfrozen(ctx context.Context, group Group) (Group, error) {
	scaler, err := describeScaler(ctx, f.session, group.AutoScalingGroup)
	if scaler != nil {
		record, _ := recordOf(scaler, tagFrozen)
		if group.Size.Max, group.Size.Desired = record.max, scalerSize(scaler).Desired; group.Managed {
			group.held.Scaling.Max = &record.max
		}
	}
	return group, err
}
