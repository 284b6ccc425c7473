// Package moto runs moto, which keeps the sandbox's IAM, EC2, load balancer and log resources, and talks to it.
package moto

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/windlass-eks/windlass/sandbox/internal/process"
	"github.com/windlass-eks/windlass/sandbox/internal/wire"
	"github.com/windlass-eks/windlass/sandbox/internal/world"
)

//go:embed serve.py
var serveScript string

const startDeadline = 5 * time.Minute

// API is one version of a query service.
type API struct{ Service, Version string }

// The query services that moto answers.
var (
	EC2   = API{"ec2", "2016-11-15"}
	IAM   = API{"iam", "2010-05-08"}
	ELB   = API{"elasticloadbalancing", "2012-06-01"}
	ELBv2 = API{"elasticloadbalancing", "2015-12-01"}
)

// Server is a running moto.
type Server struct {
	process  *process.Process
	address  string
	client   *http.Client
	accounts world.Scoped[account] // with an empty region
}

// account serialises an account's requests, since moto has no locks, and remembers its reads. Nothing in moto changes
// by itself, so a read stays true until the next write, and a waiter's polling costs no Python.
type account struct {
	sync.Mutex
	reads map[string]map[string]reply // by service, then by request
}

type reply struct {
	status int
	body   []byte
}

// Start returns once moto listens.
func Start(ctx context.Context, w *world.World) (*Server, error) {
	port, err := process.FreePort()
	if err != nil {
		return nil, err
	}
	env := []string{
		"HOME=" + w.Dir,
		"AWS_ACCESS_KEY_ID=unused", "AWS_SECRET_ACCESS_KEY=unused", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ENDPOINT_URL=" + w.Endpoint,
		"MOTO_DISABLE_GLOBAL_CORS=true",
		"MOTO_EC2_LOAD_DEFAULT_AMIS=false",
		"MOTO_IAM_LOAD_MANAGED_POLICIES=true",
	}
	child, err := process.Start("moto", w.Dir, env, filepath.Join(w.ToolsDir, "python"), "-I", "-c", serveScript, strconv.Itoa(port))
	if err != nil {
		return nil, err
	}
	s := &Server{process: child, address: "127.0.0.1:" + strconv.Itoa(port), client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	s.accounts.New = func(world.Scope) *account { return &account{reads: map[string]map[string]reply{}} }
	if err := s.awaitListening(ctx); err != nil {
		s.Stop()
		return nil, fmt.Errorf("starting moto: %w", err)
	}
	return s, nil
}

func (s *Server) awaitListening(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startDeadline)
	defer cancel()
	for {
		if connection, err := net.Dial("tcp", s.address); err == nil {
			return connection.Close()
		}
		select {
		case <-s.process.Exited():
			return fmt.Errorf("it exited:\n%s", s.process.LogTail())
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Stop ends moto.
func (s *Server) Stop() { s.process.Kill() }

// Forget drops the account's remembered reads. Its resources stay in moto, out of reach.
func (s *Server) Forget(account string) { s.accounts.Forget(account) }

// Query sends one action. A refusal comes back as a *wire.Error.
func (s *Server) Query(scope world.Scope, api API, action string, params url.Values) (*wire.Node, error) {
	form := wire.Params("Action", action, "Version", api.Version)
	for key, values := range params {
		if !form.Has(key) {
			form[key] = values
		}
	}
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	answer, err := s.send(scope, api.Service, action, header, form.Encode())
	if err != nil {
		return nil, err
	}
	root, err := wire.Parse(answer.body)
	switch {
	case answer.status < http.StatusMultipleChoices && len(answer.body) == 0:
		return wire.Element(action + "Response"), nil
	case err != nil:
		return nil, wire.Unsupported("this use of %s:%s: moto answered %d %.200s", api.Service, action, answer.status, answer.body)
	case answer.status >= http.StatusMultipleChoices:
		detail := cmp.Or(root.Find("Errors/Error"), root.Find("Error"), root)
		return nil, &wire.Error{Status: answer.status, Code: detail.Get("Code"), Message: detail.Get("Message")}
	}
	return root, nil
}

// JSON sends a request of the JSON protocol. A refusal comes back as a *wire.Error.
func (s *Server) JSON(service string, r *wire.JSONRequest) (json.RawMessage, error) {
	body, err := json.Marshal(r.Body)
	if err != nil {
		return nil, err
	}
	header := http.Header{"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {r.Target}}
	answer, err := s.send(r.Scope, service, r.Action, header, string(body))
	if err != nil {
		return nil, err
	}
	if answer.status >= http.StatusMultipleChoices {
		var refusal struct {
			Type    string `json:"__type"`
			Message string
		}
		if err := json.Unmarshal(answer.body, &refusal); err != nil {
			return nil, fmt.Errorf("reading moto's refusal of %s: %w", r.Action, err)
		}
		return nil, &wire.Error{Status: answer.status, Code: refusal.Type, Message: refusal.Message}
	}
	if len(bytes.TrimSpace(answer.body)) == 0 {
		return json.RawMessage("{}"), nil
	}
	return answer.body, nil
}

// send takes no context: as on AWS, a write goes through even if its sender has gone.
func (s *Server) send(scope world.Scope, service, action string, header http.Header, body string) (reply, error) {
	a := s.accounts.Get(world.Scope{Account: scope.Account})
	a.Lock()
	defer a.Unlock()
	key := scope.Region + " " + action + " " + body
	if remembered, ok := a.reads[service][key]; ok {
		return remembered, nil
	}
	if wire.IsWrite(action) || a.reads[service] == nil {
		a.reads[service] = map[string]reply{}
	}

	request, err := http.NewRequest(http.MethodPost, "http://"+s.address+"/", strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Header = header
	header.Set("X-Moto-Account-Id", scope.Account)
	// moto takes the service and the region from the signature's scope, and checks nothing else in it.
	header.Set("Authorization", fmt.Sprintf("AWS4-HMAC-SHA256 Credential=unused/20000101/%s/%s/aws4_request, SignedHeaders=host, Signature=0", scope.Region, service))
	response, err := s.client.Do(request)
	if err != nil {
		return reply{}, fmt.Errorf("calling moto: %w\n%s", err, s.process.LogTail())
	}
	defer response.Body.Close()
	answer := reply{status: response.StatusCode}
	if answer.body, err = io.ReadAll(response.Body); err != nil {
		return reply{}, fmt.Errorf("reading moto's reply: %w", err)
	}
	if answer.status == http.StatusNotImplemented {
		return reply{}, wire.Unsupported("this use of %s:%s: %s", service, action, answer.body)
	}
	if !wire.IsWrite(action) {
		a.reads[service][key] = answer
	}
	return answer, nil
}
