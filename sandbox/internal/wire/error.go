// Package wire speaks AWS's protocols from the server's side: errors, query requests, XML replies and pages.
package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/smithy-go"

	"github.com/windlass-eks/windlass/sandbox/internal/world"
)

// Error is a refusal as AWS would send it.
type Error struct {
	Status  int
	Code    string
	Message string
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Refuse returns an error with status 400.
func Refuse(code, format string, args ...any) *Error {
	return &Error{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

// Unsupported says that the sandbox lacks something that AWS has. No SDK retries its status.
func Unsupported(format string, args ...any) *Error {
	return &Error{http.StatusNotImplemented, "NotImplemented", "The sandbox does not implement " + fmt.Sprintf(format, args...)}
}

// AsError finds AWS's code and message in an error of this package or of the SDK.
func AsError(err error) *Error {
	if own, ok := errors.AsType[*Error](err); ok {
		return own
	}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return Refuse(api.ErrorCode(), "%s", api.ErrorMessage())
	}
	return &Error{http.StatusInternalServerError, "InternalFailure", err.Error()}
}

// SpeaksXML reports whether a service uses the query protocol, or EC2's variant of it. The others speak JSON.
func SpeaksXML(service string) bool {
	switch service {
	case "ec2", "iam", "sts", "autoscaling", "cloudformation", "elasticloadbalancing":
		return true
	}
	return false
}

// WriteError sends err in the service's own format.
func WriteError(w http.ResponseWriter, service string, err error) {
	e := AsError(err)
	if !SpeaksXML(service) {
		w.Header().Set("X-Amzn-Errortype", e.Code)
		WriteJSON(w, e.Status, map[string]string{"__type": e.Code, "message": e.Message})
		return
	}
	detail := Element("Error", Leaf("Code", e.Code), Leaf("Message", e.Message))
	if service == "ec2" {
		writeXML(w, e.Status, Element("Response", Element("Errors", detail), Leaf("RequestID", world.UUID())))
		return
	}
	detail.Set("Type", "Sender")
	writeXML(w, e.Status, Element("ErrorResponse", detail, Leaf("RequestId", world.UUID())))
}

// IgnoreAbsent makes deleting what is gone a success.
func IgnoreAbsent[Reply any](_ Reply, err error) error {
	if refused, ok := errors.AsType[smithy.APIError](err); ok {
		if text := refused.ErrorCode() + refused.ErrorMessage(); strings.Contains(text, "NotFound") || strings.Contains(text, "NoSuch") || strings.Contains(text, "not found") {
			return nil
		}
	}
	return err
}

// WriteJSON sends a reply of a JSON service or of a control route.
func WriteJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // fails only if the client has gone
}

func writeXML(w http.ResponseWriter, status int, root *Node) {
	w.Header().Set("Content-Type", "text/xml")
	w.WriteHeader(status)
	_, _ = w.Write(root.Bytes()) // fails only if the client has gone
}

// Control makes a route under /_sandbox/ from a function of its JSON body. An unknown key is refused, so that a
// misspelt fault cannot pass for one that was survived.
func Control[In any](answer func(r *http.Request, body In) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body In
		if r.ContentLength != 0 {
			decoder := json.NewDecoder(r.Body)
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(&body); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
		}
		reply, err := answer(r, body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		WriteJSON(w, http.StatusOK, reply)
	}
}
