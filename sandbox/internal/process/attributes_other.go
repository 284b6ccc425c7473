//go:build !linux

package process

import "syscall"

// Only Linux has a death signal: elsewhere a child outlives a sandbox that is ended with SIGKILL.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
