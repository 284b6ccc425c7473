package sandbox_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/windlass-eks/windlass/tests/harness"
)

func TestRunShieldsTheUsersAWSAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	const script = `
import os, sys, boto3
identity = boto3.Session(profile_name="prod").client("sts").get_caller_identity()
print(identity["Account"], os.getenv("AWS_PROFILE"), os.getenv("EC2_URL"), os.environ["AWS_ENDPOINT_URL"], os.environ["AWS_CONFIG_FILE"])
sys.exit(7)`
	cmd := exec.CommandContext(t.Context(), "../../bin/sandbox", "run", "--account", "111122223333", "--profile", "prod", "--", "python", "-c", script)
	cmd.Env = append(harness.NewAccount(t).Env(), "AWS_PROFILE=real", "EC2_URL=http://127.0.0.1:1")
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	seen := strings.Fields(string(output))
	if len(seen) != 5 {
		t.Fatalf("the command printed %q: %v", output, err)
	}
	expectEqual(t, "exit status", cmd.ProcessState.ExitCode(), 7)
	expectEqual(t, "account and inherited variables", strings.Join(seen[:3], " "), "111122223333 None None")
	if !strings.HasPrefix(seen[3], "http://127.0.0.1:") {
		t.Errorf("the endpoint is %s, want a loopback port", seen[3])
	}
	if _, err := os.Stat(seen[4]); !os.IsNotExist(err) {
		t.Errorf("the scratch file %s outlived the sandbox: %v", seen[4], err)
	}
}
