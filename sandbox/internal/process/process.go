// Package process runs the programs that the sandbox is built from, and makes sure that they end with it.
package process

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	stopGrace = 5 * time.Second
	tailLines = 20
)

// Process is a running child in a process group of its own.
type Process struct {
	pid     int
	logPath string
	exited  chan struct{}
}

// Start runs program with exactly the environment env, and appends its output to logDir/name.log.
func Start(name, logDir string, env []string, program string, args ...string) (*Process, error) {
	if err := os.MkdirAll(logDir, 0o700); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	p := &Process{logPath: filepath.Join(logDir, name+".log"), exited: make(chan struct{})}
	output, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	defer output.Close()

	cmd := exec.Command(program, args...)
	cmd.Env = append([]string{}, env...) // never nil, which would inherit the user's credentials and proxies
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = attributes()

	started := make(chan error)
	go func() {
		// The death signal follows the thread that forked, so that thread must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // the log says why it ended
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	p.pid = cmd.Process.Pid
	return p, nil
}

// Stop asks the process to end, kills it if it lingers, and returns once it is gone.
func (p *Process) Stop() {
	p.signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(stopGrace):
		p.Kill()
	}
}

// Kill ends a process that has nothing to save, and returns once it is gone.
func (p *Process) Kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

func (p *Process) signal(signal syscall.Signal) {
	select {
	case <-p.exited: // its id may belong to another process by now
	default:
		_ = syscall.Kill(-p.pid, signal) // fails only if it has just exited
	}
}

// Exited is closed when the process has ended, for whatever reason.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// LogTail returns the last lines of the process's output, for an error message.
func (p *Process) LogTail() string {
	text, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}

// handedOut keeps FreePort from giving one port to two children that have not bound it yet.
var handedOut sync.Map

// FreePort returns a loopback port on which nothing listens now.
func FreePort() (int, error) {
	for {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return 0, fmt.Errorf("finding a free port: %w", err)
		}
		port := listener.Addr().(*net.TCPAddr).Port
		listener.Close()
		if last, seen := handedOut.Swap(port, time.Now()); !seen || time.Since(last.(time.Time)) > time.Minute {
			return port, nil
		}
	}
}
