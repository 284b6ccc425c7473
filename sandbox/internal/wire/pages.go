package wire

import (
	"cmp"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/windlass-eks/windlass/sandbox/internal/world"
)

const tokenLife = 5 * time.Minute

// Listing says how one action's reply is cut into pages.
type Listing struct {
	Items string // the list's element, in the result
	Style PageStyle
	Size  int    // AWS's page when the request sets none; 0 is everything
	ByID  string // a parameter whose presence turns paging off
}

// PageStyle holds a service's names for the parts of paging.
type PageStyle struct {
	Limit, Token string // in the request
	Next         string // in the reply
	Truncated    string // in the reply, if the service has such a flag
}

// pager keeps the rest of each listing under its token. Later pages therefore cost moto nothing, and a client that
// deletes as it lists skips nothing.
type pager struct {
	mu   sync.Mutex
	rest map[string]remainder
}

type remainder struct {
	scope   world.Scope
	action  string
	reply   *Node
	expires time.Time
}

func (q *Query) page(r *Request, listing Listing) (*Node, error) {
	style := listing.Style
	size, _ := strconv.Atoi(r.Form.Get(style.Limit))
	byID := listing.ByID != "" && r.Form.Has(listing.ByID)
	if byID && size > 0 && q.Service == "ec2" {
		return nil, Refuse("InvalidParameterCombination", "The parameter %s cannot be used with the parameter maxResults", listing.ByID)
	}
	size = cmp.Or(size, listing.Size)
	if tiny := q.World.Settings(r.Account).PageSize; tiny > 0 && !byID {
		size = min(cmp.Or(size, tiny), tiny)
	}
	token := r.Form.Get(style.Token)
	r.Form.Del(style.Limit)
	r.Form.Del(style.Token)

	reply, err := q.whole(r, token)
	if err != nil {
		return nil, err
	}
	result := cmp.Or(reply.Find(r.Action+"Result"), reply)
	result.Remove(style.Next)
	items := result.Child(listing.Items)
	more := !r.Observer && size > 0 && len(items.Children) > size
	if more {
		first := items.Children[:size]
		items.Children = items.Children[size:]
		result.Set(style.Next, q.pages.keep(r, reply.Clone()))
		items.Children = first
	}
	if style.Truncated != "" {
		result.Set(style.Truncated, more)
	}
	return reply, nil
}

// whole returns the listing from the token's place to its end.
func (q *Query) whole(r *Request, token string) (*Node, error) {
	if token == "" {
		return q.Answer(r)
	}
	q.pages.mu.Lock()
	defer q.pages.mu.Unlock()
	rest, known := q.pages.rest[token]
	if !known || rest.scope != r.Scope || rest.action != r.Action {
		return nil, Refuse("InvalidNextToken", "The token '%s' is invalid.", token)
	}
	return rest.reply.Clone(), nil
}

func (p *pager) keep(r *Request, reply *Node) (token string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.rest == nil {
		p.rest = map[string]remainder{}
	}
	now := time.Now()
	maps.DeleteFunc(p.rest, func(_ string, old remainder) bool { return now.After(old.expires) })
	token = world.Hex(32)
	p.rest[token] = remainder{r.Scope, r.Action, reply, now.Add(tokenLife)}
	return token
}
