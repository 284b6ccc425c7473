// Package logs is CloudWatch Logs: moto's, in pages as small as the account asks for.
package logs

import (
	"github.com/windlass-eks/windlass/sandbox/internal/moto"
	"github.com/windlass-eks/windlass/sandbox/internal/wire"
	"github.com/windlass-eks/windlass/sandbox/internal/world"
)

// New returns the service.
func New(w *world.World, backend *moto.Server) world.Service {
	return &wire.JSON{Service: "logs", Answer: func(r *wire.JSONRequest) (any, error) {
		if size := w.Settings(r.Account).PageSize; size > 0 && r.Action == "DescribeLogGroups" && !r.Observer {
			r.Body["limit"] = size
		}
		return backend.JSON("logs", r)
	}}
}
