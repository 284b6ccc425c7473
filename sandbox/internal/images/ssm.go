package images

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/windlass-eks/windlass/sandbox/internal/moto"
	"github.com/windlass-eks/windlass/sandbox/internal/wire"
	"github.com/windlass-eks/windlass/sandbox/internal/world"
)

const maxNames = 10

type ssm struct {
	wire.JSON
	world   *world.World
	backend *moto.Server
	catalog *Catalog
}

type parameter struct {
	Name, Value, Type, DataType, ARN string
	Version                          int
}

// NewSSM returns Systems Manager: the catalog answers for AWS's public parameters, and moto for the rest.
func NewSSM(w *world.World, backend *moto.Server, catalog *Catalog) world.Service {
	s := &ssm{world: w, backend: backend, catalog: catalog}
	s.JSON = wire.JSON{Service: "ssm", Answer: s.answer}
	return s
}

func (s *ssm) Forget(account string) { s.catalog.regions.Forget(account) }

func (s *ssm) answer(r *wire.JSONRequest) (any, error) {
	names, _ := r.Body["Names"].([]any)
	switch {
	case r.Action == "GetParameter" && isPublic(r.Body["Name"]):
		found, ok := s.lookUp(r.Scope, r.Body["Name"])
		if !ok {
			return nil, wire.Refuse("ParameterNotFound", "")
		}
		return map[string]any{"Parameter": found}, nil
	case r.Action == "GetParameters" && slices.ContainsFunc(names, isPublic):
		return s.getParameters(r.Scope, names)
	case r.Action == "GetParametersByPath" && isPublic(r.Body["Path"]):
		return nil, wire.Unsupported("ssm:GetParametersByPath for public parameters")
	}
	return s.backend.JSON("ssm", r)
}

func (s *ssm) getParameters(scope world.Scope, names []any) (any, error) {
	if len(names) > maxNames {
		return nil, wire.Refuse("ValidationException", "1 validation error detected: Value at 'names' failed to satisfy constraint: Member must have length less than or equal to %d", maxNames)
	}
	parameters, invalid := []parameter{}, []any{}
	for _, name := range names {
		if found, ok := s.lookUp(scope, name); ok {
			parameters = append(parameters, found)
		} else {
			invalid = append(invalid, name)
		}
	}
	// AWS answers in the order of the names' spelling, not of the request.
	slices.SortFunc(parameters, func(a, b parameter) int { return cmp.Compare(a.Name, b.Name) })
	return map[string]any{"Parameters": parameters, "InvalidParameters": invalid}, nil
}

func isPublic(name any) bool { return strings.HasPrefix(fmt.Sprint(name), "/aws/service/") }

func (s *ssm) lookUp(scope world.Scope, name any) (parameter, bool) {
	p := parameter{Name: fmt.Sprint(name), Type: "String", DataType: "text", Version: 1}
	p.ARN = world.Scope{Region: scope.Region}.RegionalARN("ssm", "parameter"+p.Name)
	value, found := s.catalog.In(scope).parameter(p.Name)
	p.Value = value
	return p, found
}

type place struct {
	Account string `json:"account"`
	Region  string `json:"region"` // default: the account's
}

func (s *ssm) region(p place) *Region {
	return s.catalog.In(world.Scope{Account: p.Account, Region: cmp.Or(p.Region, s.world.Settings(p.Account).Region)})
}

func (s *ssm) Control(mux *http.ServeMux) {
	type publication struct {
		place
		Parameter string `json:"parameter"`
	}
	mux.Handle("POST /_sandbox/images", wire.Control(func(_ *http.Request, body publication) (any, error) {
		return s.region(body.place).publish(body.Parameter)
	}))

	type ageing struct {
		place
		AgeDays   int  `json:"age_days"`
		Withdrawn bool `json:"withdrawn"`
	}
	mux.Handle("PATCH /_sandbox/images/{id}", wire.Control(func(r *http.Request, body ageing) (any, error) {
		return s.region(body.place).change(r.PathValue("id"), func(image *Image) {
			image.Withdrawn = body.Withdrawn
			if body.AgeDays > 0 {
				image.Created = time.Now().Add(-time.Duration(body.AgeDays) * day)
			}
		})
	}))
}
