package controlplane

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"

	"github.com/windlass-eks/windlass/sandbox/internal/process"
)

// Etcd is the one store that all clusters share, each under its own prefix. It starts when first needed.
type Etcd struct {
	Dir, ToolsDir string

	mu      sync.Mutex
	url     string
	process *process.Process
}

// URL returns where etcd listens, once it does.
func (e *Etcd) URL(ctx context.Context) (string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.process != nil {
		return e.url, nil
	}
	clients, err := freeAddress()
	if err != nil {
		return "", err
	}
	peers, err := freeAddress()
	if err != nil {
		return "", err
	}
	url, peerURL := "http://"+clients, "http://"+peers
	started, err := process.Start("etcd", e.Dir, environment(), filepath.Join(e.ToolsDir, "etcd"),
		"--data-dir="+filepath.Join(e.Dir, "etcd-"+clients),
		"--listen-client-urls="+url, "--advertise-client-urls="+url,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL,
		"--unsafe-no-fsync", "--logger=zap", "--log-level=error")
	if err != nil {
		return "", fmt.Errorf("starting etcd: %w", err)
	}
	if err := awaitHealthy(ctx, started, &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, url+"/health"); err != nil {
		started.Stop()
		return "", fmt.Errorf("starting etcd: %w", err)
	}
	e.url, e.process = url, started
	return url, nil
}

// Stop ends etcd, if it ever started.
func (e *Etcd) Stop() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.process != nil {
		e.process.Kill()
	}
}
