package collection_test

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"

	"github.com/tidwall/gjson"

	. "github.com/windlass-eks/windlass/tests/harness"
)

func TestAnsibleDocListsAndShowsEveryModule(t *testing.T) {
	t.Parallel()
	env, names := []string{asCollection(t, Root())}, moduleNames()
	for i := range names {
		names[i] = "windlass.eks." + names[i]
	}
	listed := gjson.Parse(output(t, t.TempDir(), env, "ansible-doc", "--json", "--list", "windlass.eks")).Map()
	pages := gjson.Parse(output(t, t.TempDir(), env, "ansible-doc", append([]string{"--json"}, names...)...)).Map()
	Equal(t, len(names), len(listed))
	for _, name := range names {
		if summary := listed[name].String(); summary == "" || summary != pages[name].Get("doc.short_description").String() {
			t.Errorf("%s is listed as %q, and its page is %s", name, summary, pages[name])
		}
		Mentions(t, pages[name].Get("examples").String(), name+":")
	}
}

func TestAnsibleDocWorksInACheckout(t *testing.T) {
	t.Parallel()
	Mentions(t, output(t, Root(), nil, "ansible-doc", "eks_cluster"), "endpoint_private_access", "EXAMPLES")
	Mentions(t, output(t, Root(), nil, "ansible-doc", "-t", "role", "eks"), "eks_nodegroups", "destroy")
}

func TestEveryFileGivesTheBinarysVersion(t *testing.T) {
	t.Parallel()
	read := func(name string) string { return string(Must(os.ReadFile(filepath.Join(Root(), name)))) }
	version := regexp.MustCompile(`(?m)^version: (.+)`).FindStringSubmatch(read("galaxy.yml"))[1]
	Equal(t, "windlass "+version+" "+runtime.GOOS+"/"+runtime.GOARCH+"\n", output(t, Root(), nil, "bin/"+binaryName, "version"))
	Mentions(t, read("CHANGELOG.md"), "## "+version+"\n")
	Mentions(t, read("execution-environment.yml"), "name: dist/windlass-eks-"+version+".tar.gz", "src: dist/windlass-eks-"+version+".tar.gz")
}
