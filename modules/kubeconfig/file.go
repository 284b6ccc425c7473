package kubeconfig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/windlass-eks/windlass/modules/internal/converge"
)

// locate chooses the file as kubectl does: among those in KUBECONFIG, the one that holds the cluster already,
// else the first that exists, else the last.
func locate(given, cluster string) (string, error) {
	candidates := slices.DeleteFunc(filepath.SplitList(os.Getenv("KUBECONFIG")), func(path string) bool { return path == "" })
	if given != "" {
		candidates = []string{given}
	} else if len(candidates) == 0 {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("finding the default kubeconfig: %w", err)
		}
		candidates = []string{filepath.Join(home, ".kube", "config")}
	}
	var existing []string
	for _, path := range candidates {
		config, err := load(path)
		if err != nil {
			return "", err
		}
		if config.item("clusters", cluster) != nil {
			return path, nil
		}
		if _, err := os.Stat(path); err == nil {
			existing = append(existing, path)
		}
	}
	return append(existing, candidates[len(candidates)-1])[0], nil
}

func load(path string) (*document, error) {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config, err := parseDocument(content)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig %s cannot be read, so it was left alone: %w", path, err)
	}
	return config, nil
}

// planEdit tries an edit on the file as it is now. The step makes it again under a lock, because the hosts of
// one play merge into the same file at the same time.
func planEdit(verb, path string, edit func(*document) error) (converge.Plan, error) {
	trial, err := load(path)
	if err == nil {
		err = edit(trial)
	}
	if err != nil || !trial.edited() {
		return nil, err
	}
	return converge.Plan{{Verb: verb, Resource: "kubeconfig " + path, Before: trial.before, After: trial.after, Do: func(context.Context) error {
		return editLocked(followLinks(path), edit)
	}}}, nil
}

// followLinks keeps a kubeconfig that is a link, as dotfile managers make, from being replaced by a file.
func followLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func editLocked(path string, edit func(*document) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// The directory is locked since the file is replaced, and a lock file would outlive a killed run.
	directory, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer directory.Close()
	if err := syscall.Flock(int(directory.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("locking %s: %w", directory.Name(), err)
	}
	config, err := load(path)
	if err != nil {
		return err
	}
	if err := edit(config); err != nil {
		return err
	}
	content, err := config.bytes()
	if err != nil {
		return err
	}
	return replaceFile(path, bytes.NewReader(content), 0o600)
}

// replaceFile writes a whole file or nothing. An existing file keeps its mode and owner.
func replaceFile(path string, content io.Reader, mode fs.FileMode) error {
	next, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(next.Name())
	if current, err := os.Stat(path); err == nil {
		mode = current.Mode().Perm()
		if owner, ok := current.Sys().(*syscall.Stat_t); ok {
			_ = next.Chown(int(owner.Uid), int(owner.Gid)) // only root may, and only root needs to
		}
	}
	_, err = io.Copy(next, content)
	if err = errors.Join(err, next.Chmod(mode), next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), path)
}
