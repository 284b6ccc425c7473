//go:build full

package playbooks_test

func init() { upgradedExamples["self-managed"] = "1.36" }
