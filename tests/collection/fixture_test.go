// Package collection_test checks Windlass as Ansible meets it: installed, documented, and run in Ansible's several ways.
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

const binaryName = "windlass-" + runtime.GOOS + "-" + runtime.GOARCH

// newAccount is for a test that builds a cluster. On a busy machine, an API server that starts at its first request
// can take longer than a module waits for an answer.
func newAccount(t *testing.T) *Account { return NewAccount(t, WithEagerControlPlanes()) }

// output runs a command, which must succeed without a warning. env holds further NAME=VALUE pairs.
func output(t *testing.T, directory string, env []string, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Stderr = directory, &stderr
	command.Env = append(append(os.Environ(), "ANSIBLE_HOME="+t.TempDir()), env...)
	stdout, err := command.Output()
	// ansible-doc 2.20 warns of a collection of its own, _protomatter.
	if err != nil || strings.Count(stderr.String(), "WARNING]") > strings.Count(stderr.String(), "_protomatter") {
		t.Fatalf("%v: %v\n%s\n%s", command.Args, err, stdout, &stderr)
	}
	return string(stdout)
}

func symlink(t *testing.T, target, path string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(target, path); err != nil {
		t.Fatal(err)
	}
}

// asCollection is the variable that makes Ansible take a directory for the installed windlass.eks.
func asCollection(t *testing.T, root string) string {
	t.Helper()
	collections := t.TempDir()
	symlink(t, root, filepath.Join(collections, "ansible_collections", "windlass", "eks"))
	return "ANSIBLE_COLLECTIONS_PATH=" + collections
}

// pathWith is a PATH that finds these programs and no other.
func pathWith(t *testing.T, programs ...string) string {
	t.Helper()
	directory := t.TempDir()
	for _, program := range programs {
		symlink(t, Must(exec.LookPath(program)), filepath.Join(directory, program))
	}
	return directory
}

// outside prepares a play away from the checkout and its ansible.cfg.
func outside(t *testing.T, a *Account, env []string, args ...string) *Play {
	play := a.NewPlay(args...)
	play.Dir, play.Env = t.TempDir(), append(play.Env, env...)
	return play
}

func moduleNames() (names []string) {
	for _, page := range Must(filepath.Glob(filepath.Join(Root(), "plugins", "modules", "*.yml"))) {
		names = append(names, strings.TrimSuffix(filepath.Base(page), ".yml"))
	}
	return names
}

// showStats makes a play print what published reads.
const showStats = "ANSIBLE_SHOW_CUSTOM_STATS=true"

func published(recap Recap) gjson.Result {
	_, stats, _ := strings.Cut(recap.Output, "\tRUN: ")
	return gjson.Get(stats, "windlass")
}
