package modules_test

import (
	"strings"
	"testing"

	. "github.com/windlass-eks/windlass/tests/harness"
)

// Nothing but the order of imports puts package quickstart ahead of the SDK, so a new dependency could undo that.
func TestAModuleStartsWithoutCollectingGarbage(t *testing.T) {
	t.Parallel()
	trace := NewAccount(t).Try("eks_cluster", Args{}, "GODEBUG=inittrace=1,gctrace=1").Progress
	Mentions(t, trace, "init github.com/aws/")
	Equal(t, false, strings.Contains(trace, "gc 2 @")) // the first is the ballast's own, on an empty heap
}
