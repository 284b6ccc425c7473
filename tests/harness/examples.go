package harness

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// ModuleExamples are the tasks on a module's ansible-doc page, after the replacements, which are old and new in turn.
func ModuleExamples(t testing.TB, module string, replacements ...string) (tasks []Args) {
	t.Helper()
	var page struct{ Examples string }
	if err := yaml.Unmarshal(Must(os.ReadFile(filepath.Join(Root(), "plugins", "modules", module+".yml"))), &page); err != nil {
		t.Fatal(err)
	}
	if err := yaml.Unmarshal([]byte(strings.NewReplacer(replacements...).Replace(page.Examples)), &tasks); err != nil || len(tasks) == 0 {
		t.Fatalf("%s has no examples: %v", module, err)
	}
	return tasks
}
