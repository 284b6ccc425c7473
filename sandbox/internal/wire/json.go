package wire

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/windlass-eks/windlass/sandbox/internal/world"
)

// JSON is the part of a world.Service that the services of the JSON protocol share.
type JSON struct {
	Service string
	Answer  func(*JSONRequest) (any, error)
}

// JSONRequest is one call in the JSON protocol.
type JSONRequest struct {
	world.Caller
	Target string // the API's name, a dot and the action
	Action string
	Body   map[string]any
}

// Name implements world.Service.
func (j *JSON) Name() string { return j.Service }

// Classify implements world.Service.
func (j *JSON) Classify(r *http.Request) (action string, write bool) {
	_, action, _ = strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	return action, IsWrite(action)
}

// Control implements world.Service.
func (j *JSON) Control(*http.ServeMux) {}

// Forget implements world.Service.
func (j *JSON) Forget(string) {}

// Close implements world.Service.
func (j *JSON) Close() {}

func (j *JSON) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request := &JSONRequest{Caller: world.CallerFrom(r.Context()), Target: r.Header.Get("X-Amz-Target")}
	request.Action, _ = j.Classify(r)
	decoder := json.NewDecoder(r.Body)
	decoder.UseNumber()
	if err := decoder.Decode(&request.Body); err != nil || request.Body == nil {
		WriteError(w, j.Service, Refuse("SerializationException", "The request's body is not a JSON object."))
		return
	}
	reply, err := j.Answer(request)
	if err != nil {
		WriteError(w, j.Service, err)
		return
	}
	WriteJSON(w, http.StatusOK, reply)
}
