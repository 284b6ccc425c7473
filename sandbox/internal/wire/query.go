package wire

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/windlass-eks/windlass/sandbox/internal/world"
)

// Request is one call in the query protocol.
type Request struct {
	world.Caller
	Action string
	Form   url.Values
}

// Handler answers a request with the root of its reply.
type Handler func(*Request) (*Node, error)

// Query is the part of a world.Service that all services of the query protocol share.
type Query struct {
	Service  string
	World    *world.World
	Answer   Handler
	Listings map[string]Listing // by action; Answer returns these whole, and Query cuts the pages

	pages pager
}

// Name implements world.Service.
func (q *Query) Name() string { return q.Service }

// Classify implements world.Service.
func (q *Query) Classify(r *http.Request) (action string, write bool) {
	action = r.FormValue("Action")
	return action, IsWrite(action)
}

// Control implements world.Service.
func (q *Query) Control(*http.ServeMux) {}

// Forget implements world.Service.
func (q *Query) Forget(string) {}

// Close implements world.Service.
func (q *Query) Close() {}

func (q *Query) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	action, write := q.Classify(r)
	request := &Request{Caller: world.CallerFrom(r.Context()), Action: action, Form: r.Form}
	var reply *Node
	var err error
	if listing, paged := q.Listings[action]; paged {
		reply, err = q.page(request, listing)
	} else {
		reply, err = q.Answer(request)
	}
	if err != nil {
		WriteError(w, q.Service, err)
		return
	}
	if write {
		q.World.Changed(request.Account)
	}
	writeXML(w, http.StatusOK, reply)
}

// IsWrite reports whether an action is meant to change anything. An unknown verb counts as a write.
func IsWrite(action string) bool {
	for _, verb := range []string{"Describe", "Get", "List", "Filter", "Simulate", "Validate", "AssumeRole"} {
		if strings.HasPrefix(action, verb) {
			return false
		}
	}
	return true
}

// Actions answers with the handler named by the request's action.
func Actions(service string, handlers map[string]Handler) Handler {
	return func(r *Request) (*Node, error) {
		if handle, known := handlers[r.Action]; known {
			return handle(r)
		}
		return nil, Unsupported("%s:%s", service, r.Action)
	}
}

// Params builds a form from alternating keys and values.
func Params(pairs ...string) url.Values {
	form := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		form.Set(pairs[i], pairs[i+1])
	}
	return form
}

// List returns the values of prefix.1, prefix.2 and so on.
func List(form url.Values, prefix string) []string {
	var values []string
	for i := 1; form.Has(prefix + "." + strconv.Itoa(i)); i++ {
		values = append(values, form.Get(prefix+"."+strconv.Itoa(i)))
	}
	return values
}

// Under returns the parameters below prefix, without it.
func Under(form url.Values, prefix string) url.Values {
	below := url.Values{}
	for key, values := range form {
		if rest, ok := strings.CutPrefix(key, prefix+"."); ok {
			below[rest] = values
		}
	}
	return below
}

// Members returns the structures at prefix.1, prefix.2 and so on.
func Members(form url.Values, prefix string) []url.Values {
	var members []url.Values
	for i := 1; ; i++ {
		member := Under(form, prefix+"."+strconv.Itoa(i))
		if len(member) == 0 {
			return members
		}
		members = append(members, member)
	}
}

// Drop removes a parameter and all that are below it.
func Drop(form url.Values, prefix string) {
	for key := range form {
		if key == prefix || strings.HasPrefix(key, prefix+".") {
			delete(form, key)
		}
	}
}
