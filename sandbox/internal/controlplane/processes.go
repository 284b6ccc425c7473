package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/windlass-eks/windlass/sandbox/internal/process"
)

const startTimeout = 5 * time.Minute

// controllers are those that workloads, drains and deletions depend on.
var controllers = []string{
	"deployment-controller", "replicaset-controller", "daemonset-controller", "statefulset-controller", "job-controller",
	"disruption-controller", "garbage-collector-controller", "namespace-controller", "serviceaccount-controller",
	"node-lifecycle-controller", "taint-eviction-controller", "endpointslice-controller", "clusterrole-aggregation-controller",
	"persistentvolume-binder-controller", "persistentvolume-protection-controller", "persistentvolumeclaim-protection-controller",
}

var errExited = errors.New("it exited")

type apiserver struct {
	address string
	process *process.Process
	client  kubernetes.Interface
}

// environment trades memory for CPU: start-up is mostly garbage collection.
func environment() []string {
	return []string{"GOGC=400", "GOMAXPROCS=2"}
}

func (p *Plane) file(name string) string {
	return filepath.Join(p.config.Dir, name)
}

func (p *Plane) kubeconfig(path string) []byte {
	return fmt.Appendf(nil, `apiVersion: v1
kind: Config
clusters: [{name: eks, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: eks, user: {token: %q}}]
contexts: [{name: eks, context: {cluster: eks, user: eks}}]
current-context: eks
`, p.Endpoint+path, p.file("ca.crt"), p.AdminToken)
}

func (p *Plane) writeFiles() error {
	if err := os.MkdirAll(p.config.Dir, 0o700); err != nil {
		return err
	}
	for name, content := range map[string][]byte{
		"ca.crt":            p.credentials.authority,
		"serving.crt":       p.credentials.certificate,
		"serving.key":       p.credentials.key,
		"tokens.csv":        []byte(p.AdminToken + ",eks:administrator,eks:administrator,system:masters\n"),
		"admin.yaml":        p.kubeconfig(""),
		"authenticate.yaml": p.kubeconfig(authenticatePath),
		"authorize.yaml":    p.kubeconfig(authorizePath),
	} {
		if err := os.WriteFile(p.file(name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// startAPIServer tries again after an early exit, since another process may take the free port first.
func (p *Plane) startAPIServer() (started *apiserver, err error) {
	for range 3 {
		if started, err = p.launchAPIServer(); !errors.Is(err, errExited) {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("starting kube-apiserver: %w", err)
	}
	return started, nil
}

func (p *Plane) launchAPIServer() (*apiserver, error) {
	if err := p.lifetime.Err(); err != nil {
		return nil, err
	}
	etcd, err := p.config.Etcd.URL(p.lifetime)
	if err != nil {
		return nil, err
	}
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	direct := p.restConfig("https://"+address, p.AdminToken)
	httpClient, err := rest.HTTPClientFor(direct)
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfigAndClient(direct, httpClient)
	if err != nil {
		return nil, err
	}
	_, port, _ := strings.Cut(address, ":")
	started, err := p.run("kube-apiserver",
		"--etcd-servers="+etcd, "--etcd-prefix=/"+filepath.Base(p.config.Dir),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--tls-cert-file="+p.file("serving.crt"), "--tls-private-key-file="+p.file("serving.key"),
		"--service-account-key-file="+p.file("serving.key"), "--service-account-signing-key-file="+p.file("serving.key"),
		"--service-account-issuer="+p.Endpoint, "--service-cluster-ip-range="+p.config.ServiceCIDR,
		"--token-auth-file="+p.file("tokens.csv"), "--authorization-mode=RBAC,Webhook", "--allow-privileged",
		"--authentication-token-webhook-config-file="+p.file("authenticate.yaml"),
		"--authentication-token-webhook-version=v1", "--authentication-token-webhook-cache-ttl=0s",
		"--authorization-webhook-config-file="+p.file("authorize.yaml"), "--authorization-webhook-version=v1",
		"--authorization-webhook-cache-authorized-ttl=1ms", "--authorization-webhook-cache-unauthorized-ttl=1ms",
		"--shutdown-watch-termination-grace-period=1s",
		// No container runs, so none needs a token, and pods need not wait for their namespace's service account.
		"--disable-admission-plugins=ServiceAccount",
		// The rest only saves CPU.
		"--watch-cache=false", "--enable-priority-and-fairness=false", "--profiling=false", "--feature-gates=WatchList=false",
		"--etcd-compaction-interval=0", "--etcd-count-metric-poll-period=0", "--etcd-db-metric-poll-interval=0")
	if err != nil {
		return nil, err
	}
	for _, path := range []string{"/readyz", "/api/v1/namespaces/kube-system", "/api/v1/namespaces/kube-node-lease"} {
		if err := awaitHealthy(p.lifetime, started, httpClient, direct.Host+path); err != nil {
			started.Stop()
			return nil, err
		}
	}
	return &apiserver{address: address, process: started, client: client}, nil
}

func (p *Plane) startControllers() error {
	if p.controlled.Swap(true) {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.lifetime.Err(); err != nil {
		return err
	}
	common := []string{"--kubeconfig=" + p.file("admin.yaml"), "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500"}
	for program, flags := range map[string][]string{
		"kube-scheduler":          nil,
		"kube-controller-manager": {"--controllers=" + strings.Join(controllers, ","), "--flex-volume-plugin-dir=" + p.file("flex")},
	} {
		started, err := p.run(program, append(flags, common...)...)
		if err != nil {
			return fmt.Errorf("starting %s: %w", program, err)
		}
		p.controllers = append(p.controllers, started)
	}
	go p.config.Owner.RunControllers(p.lifetime)
	return nil
}

func (p *Plane) run(program string, args ...string) (*process.Process, error) {
	return process.Start(program, p.config.Dir, environment(), filepath.Join(p.config.ToolsDir, program), args...)
}

func freeAddress() (string, error) {
	port, err := process.FreePort()
	return fmt.Sprintf("127.0.0.1:%d", port), err
}

func awaitHealthy(ctx context.Context, started *process.Process, client *http.Client, url string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	for {
		if reply, err := client.Do(request); err == nil {
			reply.Body.Close()
			if reply.StatusCode == http.StatusOK {
				return nil
			}
		}
		select {
		case <-started.Exited():
			return fmt.Errorf("%w:\n%s", errExited, started.LogTail())
		case <-ctx.Done():
			return fmt.Errorf("%w:\n%s", ctx.Err(), started.LogTail())
		case <-time.After(150 * time.Millisecond):
		}
	}
}
