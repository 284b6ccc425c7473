package preflight

import (
	"context"
	"fmt"

	"github.com/windlass-eks/windlass/modules/internal/ansible"
)

// prepareDoctor lets a cluster through that is not ACTIVE, since that is for the doctor to report.
func (t *target) prepareDoctor(context.Context) (ansible.Values, error) {
	if t.cluster == nil {
		return nil, fmt.Errorf("there is no %s", t)
	}
	return ansible.Values{"doctor": t.task(options{"cluster_name": t.Name, "repair": t.Repair, "manage_role": t.IAM.cluster.arn == ""})}, nil
}
