package playbooks_test

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/windlass-eks/windlass/tests/harness"
)

// awsPlaybooks leaves out those for OpenShift, which never call AWS.
func awsPlaybooks() []string {
	return slices.DeleteFunc(Playbooks(), func(name string) bool { return strings.Contains(name, "openshift") })
}

func TestEveryPlaybookHasAPolicyThatIAMWouldTake(t *testing.T) {
	t.Parallel()
	const longestManagedPolicy = 6144 // without white space
	for _, playbook := range awsPlaybooks() {
		text, err := os.ReadFile(PolicyPath(playbook))
		if err != nil {
			t.Errorf("%s has no policy: %v", playbook, err)
			continue
		}
		if size := len(strings.Join(strings.Fields(string(text)), "")); size > longestManagedPolicy {
			t.Errorf("the policy of %s has %d characters", playbook, size)
		}
		for _, statement := range PolicyOf(playbook).Statement {
			if actions := strings.Join(statement.Action, " "); strings.Contains(actions, "*") {
				t.Errorf("the policy of %s has a wildcard among %s", playbook, actions)
			}
		}
	}
}

// The call logs show only the paths that the tests take, so this reads the requests off the source.
func TestEveryRequestInTheModulesIsInSomePolicy(t *testing.T) {
	t.Parallel()
	request := regexp.MustCompile(`\b(autoscaling|cloudformation|cloudwatchlogs|ec2|eks|elb|elbv2|iam|ssm|sts)\.(\w+)Input\b`)
	prefixes := map[string]string{"cloudwatchlogs": "logs", "elb": "elasticloadbalancing", "elbv2": "elasticloadbalancing"}
	var policies []Policy
	for _, playbook := range awsPlaybooks() {
		policies = append(policies, PolicyOf(playbook))
	}
	found := 0
	Equal(t, nil, filepath.WalkDir(filepath.Join(Root(), "modules"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		for _, match := range request.FindAllStringSubmatch(string(Must(os.ReadFile(path))), -1) {
			found++
			action := cmp.Or(prefixes[match[1]], match[1]) + ":" + match[2]
			if !slices.ContainsFunc(policies, func(policy Policy) bool { return policy.Allows(action) }) {
				t.Errorf("no policy allows %s, which %s sends", action, path)
			}
		}
		return nil
	}))
	if found == 0 {
		t.Error("found no request in the source")
	}
}

func TestAPlayIsHeldToItsPolicy(t *testing.T) {
	t.Parallel()
	describe, remove := Call{Service: "eks", Action: "DescribeCluster"}, Call{Service: "eks", Action: "DeleteCluster"}
	Equal(t, nil, CheckPolicy("build_eks", []Call{describe}))
	Mentions(t, fmt.Sprint(CheckPolicy("build_eks", []Call{describe, remove})), "lacks eks:DeleteCluster")
	Mentions(t, fmt.Sprint(CheckPolicy("build_eks", []Call{{Service: "kubernetes", Action: "list nodes"}})), "is empty")
}
