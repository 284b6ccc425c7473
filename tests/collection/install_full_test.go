//go:build full

package collection_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	. "github.com/windlass-eks/windlass/tests/harness"
)

// systemTools is where Debian 12 installs ansible-core 2.14 and ansible-runner: see docs/install.md.
const systemTools = "/usr/bin"

// An installation is the collection in an Ansible home of its own, with one version of Ansible.
type installation struct {
	tools, home string
}

func install(t *testing.T, tools, source string) installation {
	i := installation{tools, t.TempDir()}
	output(t, t.TempDir(), i.env(), filepath.Join(tools, "ansible-galaxy"), "collection", "install", source)
	return i
}

func (i installation) env() []string {
	return []string{"ANSIBLE_HOME=" + i.home, "ANSIBLE_COLLECTIONS_PATH=" + filepath.Join(i.home, "collections"), showStats}
}

func (i installation) root() string {
	return filepath.Join(i.home, "collections", "ansible_collections", "windlass", "eks")
}

// buildAndDestroy returns what the first build printed.
func (i installation) buildAndDestroy(t *testing.T, path string) string {
	a := newAccount(t)
	play := func(name string, flags ...string) Recap {
		play := outside(t, a, append(i.env(), "PATH="+path), append([]string{"-i", Example("mixed"), "windlass.eks." + name}, flags...)...)
		play.Path = filepath.Join(i.tools, "ansible-playbook")
		recap := play.Recap()
		// ansible-core 2.14 gives this warning for any collection's playbook.
		if recap.Failed || strings.Contains(strings.ReplaceAll(recap.Output, "WARNING]: running playbook inside collection", ""), "WARNING]") {
			t.Fatalf("%s failed or warned:\n%s", name, recap.Output)
		}
		return recap
	}
	before := a.Listing()
	built := play("build_eks")
	Equal(t, 4, len(a.Nodes("shop", "")))
	Equal(t, *a.Cluster("shop").Endpoint, published(built).Get("shop.endpoint").String())
	Equal(t, nil, a.WritesDuring(func() {
		again := play("build_eks", "--check", "-e", "eks_fail_on_drift=true")
		Equal(t, false, strings.Contains(again.Output, "Building "))
		Equal(t, "true", published(play("doctor_eks")).Get("shop.usable").Raw)
	}))
	play("destroy_eks", "-e", "eks_confirm=shop")
	Equal(t, before, a.Listing())
	return built.Output
}

func onEachAnsible(t *testing.T, test func(t *testing.T, tools string)) {
	for version, tools := range map[string]string{"2.14": systemTools, "2.20": filepath.Dir(Must(exec.LookPath("ansible-playbook")))} {
		t.Run("ansible-core "+version, func(t *testing.T) {
			t.Parallel()
			Mentions(t, output(t, t.TempDir(), nil, filepath.Join(tools, "ansible-playbook"), "--version"), "[core "+version+".")
			test(t, tools)
		})
	}
}

func TestAReleaseNeedsNoGo(t *testing.T) {
	t.Parallel()
	dist := t.TempDir()
	output(t, Root(), []string{"DIST=" + dist}, "make", "dist", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	Mentions(t, output(t, dist, nil, "sha256sum", "--check", "SHA256SUMS"), ".tar.gz: OK", binaryName+": OK")
	tarball := Must(filepath.Glob(filepath.Join(dist, "*.tar.gz")))[0]
	Mentions(t, output(t, dist, nil, "tar", "-tf", tarball), "licenses/go/LICENSE", "licenses/k8s.io/client-go@", "/NOTICE.txt")

	onEachAnsible(t, func(t *testing.T, tools string) {
		i := install(t, tools, tarball)
		i.buildAndDestroy(t, pathWith(t, "sh"))
		listed := output(t, t.TempDir(), i.env(), filepath.Join(tools, "ansible-doc"), "--json", "--list", "windlass.eks")
		Equal(t, len(moduleNames()), len(gjson.Parse(listed).Map()))
	})
	t.Run("through ansible-runner", func(t *testing.T) {
		t.Parallel()
		buildThroughRunner(t, install(t, systemTools, tarball))
	})
	t.Run("through a bastion", func(t *testing.T) {
		t.Parallel()
		buildThroughBastion(t, install(t, filepath.Dir(Must(exec.LookPath("ansible-playbook"))), tarball))
	})
}

// This installs the last commit, not the working tree.
func TestAnInstallFromGitBuildsOnFirstUse(t *testing.T) {
	t.Parallel()
	source := "git+file://" + filepath.Clean(Root()) + "," + strings.TrimSpace(output(t, Root(), nil, "git", "rev-parse", "HEAD"))
	onEachAnsible(t, func(t *testing.T, tools string) {
		i := install(t, tools, source)
		Mentions(t, i.buildAndDestroy(t, os.Getenv("PATH")), "Building "+filepath.Join(i.root(), "bin", binaryName), "first use")
	})
}

// buildThroughRunner reads the results where AWX does: from the artifact data of the last event.
func buildThroughRunner(t *testing.T, i installation) {
	a, private := newAccount(t), t.TempDir()
	WriteFile(t, filepath.Join(private, "inventory", "hosts.yaml"), string(Must(os.ReadFile(Example("mixed")))))
	WriteFile(t, filepath.Join(private, "project", "build.yaml"), "- ansible.builtin.import_playbook: windlass.eks.build_eks\n")
	env := append(append(a.Env(), i.env()...), "PATH="+systemTools)
	events := output(t, private, env, filepath.Join(systemTools, "ansible-runner"), "run", ".", "--playbook", "build.yaml", "--json")
	Equal(t, 4, len(a.Nodes("shop", "")))
	Equal(t, *a.Cluster("shop").Endpoint, gjson.Get(lastLine(events), "event_data.artifact_data.windlass.shop.endpoint").String())

	t.Log("a job has a terminal with nobody at it, so an unconfirmed teardown must fail and not ask")
	WriteFile(t, filepath.Join(private, "project", "destroy.yaml"), "- ansible.builtin.import_playbook: windlass.eks.destroy_eks\n")
	WriteFile(t, filepath.Join(private, "env", "settings"), "idle_timeout: 60\n")
	job := exec.CommandContext(t.Context(), filepath.Join(systemTools, "ansible-runner"), "run", ".", "--playbook", "destroy.yaml")
	job.Dir, job.Env = private, env
	Equal(t, nil, a.WritesDuring(func() {
		printed, _ := job.CombinedOutput()
		Mentions(t, string(printed), "shop was not confirmed")
	}))
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndex(text, "\n")+1:]
}
