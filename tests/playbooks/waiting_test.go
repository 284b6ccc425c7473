package playbooks_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	. "github.com/windlass-eks/windlass/tests/harness"
)

func TestNoTaskSleepsOrRetries(t *testing.T) {
	t.Parallel()
	waits := regexp.MustCompile(`(?m)^\s+(seconds|minutes|retries|delay|until|ansible\.builtin\.wait_for):`)
	files := Must(filepath.Glob(filepath.Join(Root(), "roles", "*", "tasks", "*.yaml")))
	Equal(t, true, len(files) > 0)
	for _, file := range files {
		if wait := waits.Find(Must(os.ReadFile(file))); wait != nil {
			t.Errorf("%s waits on a clock, where a module should wait on the thing: %s", file, wait)
		}
	}
}
