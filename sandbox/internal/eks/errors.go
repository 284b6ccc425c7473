package eks

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/aws/smithy-go"

	"github.com/windlass-eks/windlass/sandbox/internal/restjson"
)

// errInternal is the reason given for a failure that a control asked for.
var errInternal = errors.New("Amazon EKS met an internal failure.")

func refusal(status int, code, format string, args ...any) error {
	return &restjson.Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func invalidParameter(format string, args ...any) error {
	return refusal(http.StatusBadRequest, "InvalidParameterException", format, args...)
}

func invalidRequest(format string, args ...any) error {
	return refusal(http.StatusBadRequest, "InvalidRequestException", format, args...)
}

func notFound(format string, args ...any) error {
	return refusal(http.StatusNotFound, "ResourceNotFoundException", format, args...)
}

func inUse(format string, args ...any) error {
	return refusal(http.StatusConflict, "ResourceInUseException", format, args...)
}

func limitExceeded(format string, args ...any) error {
	return refusal(http.StatusBadRequest, "ResourceLimitExceededException", format, args...)
}

// notSimulated refuses what EKS would accept, since pretending to apply it would mislead.
func notSimulated(what string) error {
	return invalidRequest("The sandbox does not simulate %s.", what)
}

// asInvalidParameter passes on another service's refusal as EKS's own.
func asInvalidParameter(err error) error {
	if refused, ok := errors.AsType[smithy.APIError](err); ok {
		return invalidParameter("%s (Error Code: %s)", refused.ErrorMessage(), refused.ErrorCode())
	}
	return err
}

// Health issues of node groups.
var (
	errNotJoined          = codedError{"NodeCreationFailure", errors.New("Instances failed to join the kubernetes cluster")}
	errUnhealthy          = codedError{"NodeCreationFailure", errors.New("Unhealthy nodes in the kubernetes cluster")}
	errEviction           = codedError{"PodEvictionFailure", errors.New("Reached max retries while trying to evict pods from nodes in node group")}
	errSecurityGroupInUse = codedError{"Ec2SecurityGroupDeletionFailure", errors.New("DependencyViolation - resource has a dependent object")}
	errNoScalingGroup     = errors.New("The Amazon AutoScalingGroup was not found.")
	errUnmapped           = errors.New("Your worker nodes do not have access to the cluster. Verify if the node instance role is present and correctly configured.")
)
