//go:build full

package lifecycle_test

import (
	"testing"

	. "github.com/windlass-eks/windlass/tests/harness"
)

func TestAClustersWholeLifeLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	a := NewAccount(t, WithEagerControlPlanes())
	before := a.Listing()
	(&lifecycle{t: t, account: a.ID, config: a.Config, env: a.Env()}).run(t.Context())
	Equal(t, before, a.Listing())
}
