package eks

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	logtypes "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
)

// ensureLogGroup makes the log group if any log is on. EKS never deletes it.
func (c *cluster) ensureLogGroup(ctx context.Context) error {
	var logging bool
	c.locked(func() { logging = len(enabledLogs(c.Logging)) > 0 })
	if !logging {
		return nil
	}
	return c.createLogGroup(ctx)
}

func (c *cluster) createLogGroup(ctx context.Context) error {
	_, err := cloudwatchlogs.NewFromConfig(c.world.AWS(c.Scope)).CreateLogGroup(ctx, &cloudwatchlogs.CreateLogGroupInput{LogGroupName: new("/aws/eks/" + *c.Name + "/cluster")})
	if _, exists := errors.AsType[*logtypes.ResourceAlreadyExistsException](err); exists {
		return nil
	}
	return err
}
