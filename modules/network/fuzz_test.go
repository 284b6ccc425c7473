package network

import (
	"fmt"
	"testing"
)

func FuzzPorts(f *testing.F) {
	for _, seed := range []string{"443", "1025 - 65535", "65536", "2-1", "-1", "1-2-3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		ports, err := parsePorts(typed)
		if err != nil {
			return
		}
		again, err := parsePorts(fmt.Sprintf("%d-%d", ports.from, ports.to))
		if ports.from < 0 || ports.from > ports.to || ports.to > highestPort || err != nil || again != ports {
			t.Fatalf("%q is %v, and then %v (%v)", typed, ports, again, err)
		}
	})
}
