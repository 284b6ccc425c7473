package kubeconfig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/windlass-eks/windlass/modules/internal/converge"
)

// planInstallation puts the running binary where kubectl will find it after Ansible has deleted this copy.
func planInstallation() (installed string, plan converge.Plan, err error) {
	data := os.Getenv("XDG_DATA_HOME")
	if !filepath.IsAbs(data) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", nil, fmt.Errorf("finding the user's data directory: %w", err)
		}
		data = filepath.Join(home, ".local", "share")
	}
	installed = filepath.Join(data, "windlass", "bin", "windlass")
	running, err := os.Executable()
	if err != nil || sameBuild(running, installed) {
		return installed, nil, err
	}
	return installed, converge.Plan{{Verb: "install", Resource: "the token command " + installed, Do: func(context.Context) error {
		binary, err := os.Open(running)
		if err != nil {
			return err
		}
		defer binary.Close()
		if err := os.MkdirAll(filepath.Dir(installed), 0o755); err != nil {
			return err
		}
		return replaceFile(installed, binary, 0o755)
	}}}, nil
}

// sameBuild goes by size and by the first pages, where Go puts a digest of the whole binary. Reading it all would double the task's time.
func sameBuild(pathA, pathB string) bool {
	a, errA := fingerprint(pathA)
	b, errB := fingerprint(pathB)
	return errA == nil && errB == nil && a == b
}

func fingerprint(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, 128<<10))
	size, sizeErr := file.Seek(0, io.SeekEnd)
	return fmt.Sprintf("%d %s", size, head), errors.Join(err, sizeErr)
}
