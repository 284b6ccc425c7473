package kubeconfig

import (
	"bytes"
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
	if err != nil || sameContent(running, installed) {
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

// sameContent reads in blocks, to keep two copies of the binary out of memory.
func sameContent(pathA, pathB string) bool {
	a, errA := os.Open(pathA)
	if errA != nil {
		return false
	}
	defer a.Close()
	b, errB := os.Open(pathB)
	if errB != nil {
		return false
	}
	defer b.Close()
	blockA, blockB := make([]byte, 256<<10), make([]byte, 256<<10)
	for errA == nil && errB == nil {
		var lengthA, lengthB int
		lengthA, errA = io.ReadFull(a, blockA)
		lengthB, errB = io.ReadFull(b, blockB)
		if !bytes.Equal(blockA[:lengthA], blockB[:lengthB]) {
			return false
		}
	}
	return errors.Is(errA, errB) && (errors.Is(errA, io.EOF) || errors.Is(errA, io.ErrUnexpectedEOF))
}
