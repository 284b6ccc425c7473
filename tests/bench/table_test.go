// Package bench_test is `make bench`. The AtRest benchmarks time runs that change nothing; the Paced ones need a sandbox
// that takes AWS's durations, divided by -scale. A missed target is a row of the table, and fails nothing.
package bench_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var (
	scale  = flag.Float64("scale", 0, "the sandbox's --scale, for the Paced benchmarks")
	rounds = flag.Int("rounds", 5, "how often the AtRest benchmarks run each command")
)

var table []string

func TestMain(m *testing.M) {
	status := m.Run()
	if len(table) > 0 {
		fmt.Printf("\n| Work | Ours | Compared with | Result | Target |\n|---|---|---|---|---|\n%s\n", strings.Join(table, "\n"))
	}
	os.Exit(status)
}

// A verdict is a figure, and the bound that it should keep.
type verdict struct{ figure, target string }

func atMost(figure, bound float64, unit string) verdict {
	return judge(figure, unit, fmt.Sprintf("at most %g", bound), figure <= bound)
}

func atLeast(figure, bound float64, unit string) verdict {
	return judge(figure, unit, fmt.Sprintf("at least %g", bound), figure >= bound)
}

func noTarget(figure float64, unit string) verdict { return judge(figure, unit, "", true) }

func judge(figure float64, unit, target string, met bool) verdict {
	if !met {
		target += ": **missed**"
	}
	return verdict{fmt.Sprintf("%.3g %s", figure, unit), target}
}

func row(work string, ours, other any, v verdict) {
	table = append(table, fmt.Sprintf("| %s | %v | %v | %s | %s |", work, ours, other, v.figure, v.target))
}
