package hosts_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	. "github.com/windlass-eks/windlass/tests/harness"
)

// TestMain shows Ansible the stand-ins.
func TestMain(m *testing.M) {
	os.Setenv("ANSIBLE_ACTION_PLUGINS", standIn("action_plugins"))
	os.Setenv("ANSIBLE_CONNECTION_PLUGINS", standIn("connection_plugins"))
	os.Setenv("ANSIBLE_COLLECTIONS_PATH", standIn("collections"))
	os.Setenv("DOTNET_TieredPGO", "0") // profiling pays only in a long-lived program
	os.Exit(m.Run())
}

// A shell is a pwsh that runs our modules on Ansible's own Ansible.Basic. It ends with its input, and so with the tests.
type shell struct {
	sync.Mutex
	input  io.Writer
	output *bufio.Reader
}

var sharedShell = sync.OnceValue(func() *shell {
	ansible := Must(filepath.Glob(filepath.Join(Root(), ".tools/lib/python3.??/site-packages/ansible")))[0]
	pwsh := exec.Command("pwsh", "-NoProfile", "-NonInteractive", "-File", standIn("Invoke-Module.ps1"), "-Ansible", ansible)
	return Must(&shell{input: Must(pwsh.StdinPipe()), output: bufio.NewReader(Must(pwsh.StdoutPipe()))}, pwsh.Start())
})

// A module is one of ours that is written in PowerShell.
type module string

func (s module) invoke(m machine, args Args) string {
	pwsh := sharedShell()
	pwsh.Lock()
	defer pwsh.Unlock()
	fmt.Fprintf(pwsh.input, "%s\n", Must(json.Marshal(Args{
		"Module": filepath.Join(Root(), "plugins", "modules", string(s)+".ps1"), "Root": m.root, "Arguments": args.With(Args{"_ansible_no_log": true}),
	})))
	return Must(pwsh.output.ReadString('\n'))
}

func (s module) try(m machine, args Args) gjson.Result {
	m.t.Helper()
	line := s.invoke(m, args)
	if !gjson.Valid(line) || gjson.Get(line, "exception").Exists() {
		m.t.Fatalf("the module crashed: %s", line)
	}
	return gjson.Parse(line)
}

func (s module) run(m machine, args Args, changes bool) gjson.Result {
	m.t.Helper()
	result := s.try(m, args)
	if result.Get("failed").Bool() || result.Get("changed").Bool() != changes {
		m.t.Fatalf("want success and changed=%t, got %s", changes, result.Raw)
	}
	return result
}

// converge holds the module to its contract: check mode shows the change, the run makes it, and the next does nothing.
func (s module) converge(m machine, args Args) gjson.Result {
	m.t.Helper()
	var foreseen gjson.Result
	m.untouched(func() { foreseen = s.run(m, args.With(Args{"_ansible_check_mode": true, "_ansible_diff": true}), true) })
	result := s.run(m, args, true)
	Equal(m.t, foreseen.Get("changes").Raw, result.Get("changes").Raw)
	Mentions(m.t, foreseen.Get("diff.prepared").String(), result.Get("changes.0").String())
	m.untouched(func() { s.run(m, args, false) })
	return result
}

func (s module) refuses(m machine, args Args, phrases ...string) {
	m.t.Helper()
	m.untouched(func() { Mentions(m.t, s.try(m, args).Get("msg").String(), phrases...) })
}
