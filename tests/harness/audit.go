package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// secretForms are the starts of a cluster's token, a signed request, a private key and a temporary access key.
var secretForms = regexp.MustCompile(`k8s-aws-v1\.[\w-]{16}|X-Amz-Signature=|AWS4-HMAC-SHA256|PRIVATE KEY-----|\bASIA[A-Z0-9]{16}\b`)

func (p *Play) checkSecrets(output string) {
	p.t.Helper()
	for line := range strings.Lines(output) {
		if secretForms.MatchString(line) || strings.Contains(line, p.account.SecretKey) || strings.Contains(line, p.account.AccessKey) {
			p.t.Errorf("%v printed a key or a token: %s", p.Args, line)
		}
	}
}

// Playbooks names ours, such as "build_eks".
func Playbooks() (names []string) {
	for _, path := range Must(filepath.Glob(filepath.Join(Root(), "playbooks", "*.yaml"))) {
		names = append(names, strings.TrimSuffix(filepath.Base(path), ".yaml"))
	}
	return names
}

// playbook names the one of ours that the play runs, if that has a policy.
func (p *Play) playbook() string {
	for _, arg := range p.Args {
		name := strings.TrimSuffix(filepath.Base(arg), ".yaml")
		if _, err := os.Stat(PolicyPath(name)); err == nil && name != arg {
			return name
		}
	}
	return ""
}

// PolicyPath is where a playbook's IAM policy is published.
func PolicyPath(playbook string) string {
	return filepath.Join(Root(), "docs", "policies", playbook+".json")
}

// A Policy is an IAM policy document. Ours spell out each action, and only allow.
type Policy struct {
	Statement []struct {
		Action []string
	}
}

// PolicyOf reads a playbook's policy.
func PolicyOf(playbook string) (policy Policy) {
	if err := json.Unmarshal(Must(os.ReadFile(PolicyPath(playbook))), &policy); err != nil {
		panic(fmt.Errorf("%s: %w", PolicyPath(playbook), err))
	}
	return policy
}

// Allows goes by the action alone, since the call log has no resources. AWS lets anyone ask who they are, and
// sts:AssumeRole is for the identity that comes before the policy's.
func (p Policy) Allows(action string) bool {
	for _, statement := range p.Statement {
		if slices.Contains(statement.Action, action) {
			return true
		}
	}
	return action == "sts:GetCallerIdentity" || action == "sts:AssumeRole"
}

// CheckPolicy holds the calls of one run against the playbook's policy.
func CheckPolicy(playbook string, calls []Call) error {
	calls = slices.DeleteFunc(slices.Clone(calls), func(call Call) bool { return call.Service == "kubernetes" })
	if len(calls) == 0 {
		return fmt.Errorf("the call log of %s is empty, so it says nothing of its policy", playbook)
	}
	policy := PolicyOf(playbook)
	var lacking []string
	for _, call := range calls {
		if action := call.String(); !policy.Allows(action) && !slices.Contains(lacking, action) {
			lacking = append(lacking, action)
		}
	}
	if lacking != nil {
		return fmt.Errorf("docs/policies/%s.json lacks %s", playbook, strings.Join(lacking, ", "))
	}
	return nil
}
