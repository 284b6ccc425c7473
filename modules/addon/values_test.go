package addon

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"
)

func TestValuesReadAlikeFromJSONAndYAML(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "{}",
		"{\"b\": 1,\n\t\"a\": {\"c\": true}}": `{"a":{"c":true},"b":1}`,
		"b: 1\na:\n  c: true\n":               `{"a":{"c":true},"b":1}`,
		`{"id": 12345678901234567890}`:        `{"id":12345678901234567890}`,
		"[1]":                                 "must be a dictionary",
		"a: [":                                "is neither JSON nor YAML",
	} {
		values, err := ParseValues(text)
		got := values.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestVersionsAreOrderedByTheirNumbers(t *testing.T) {
	ordered := []string{"v1.9.3-eksbuild.1", "v1.10.0-eksbuild.2", "v1.10.0-eksbuild.10", "v1.10.1-minimal-eksbuild.1"}
	if !slices.IsSortedFunc(ordered, Compare) || Compare(ordered[2], ordered[1]) <= 0 {
		t.Errorf("%v is in order", ordered)
	}
}

func TestRaisingKeepsTheValuesAndNeverLowers(t *testing.T) {
	installed := &types.Addon{AddonName: new(CNI), AddonVersion: new("v1.20.0-eksbuild.2"), ConfigurationValues: new(`enableWindowsIpam: "true"`)}
	for version, steps := range map[string]int{"v1.19.0-eksbuild.9": 0, "v1.20.0-eksbuild.2": 0, "v1.21.0-eksbuild.1": 1} {
		plan, err := PlanRaise(nil, installed, version, 0)
		if err != nil || len(plan) != steps {
			t.Fatalf("to %s: got %v (%v), want %d steps", version, plan, err, steps)
		}
		if steps > 0 && !strings.Contains(fmt.Sprint(plan[0].After), `{"enableWindowsIpam":"true"}`) {
			t.Errorf("the values are lost: %v", plan[0].After)
		}
	}
}
