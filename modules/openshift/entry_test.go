package openshift

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
)

func TestAddressesAndUsernames(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		check     func(string) error
		good, bad []string
	}{
		{checkAddress, []string{"10.1.42.7", "web1", "Web-1.corp.example"},
			[]string{"10.1.42", "10.1.42.256", "010.1.42.7", "10.1.42.7:22", "10.1.42.7/24", "127.0.0.1", "0.0.0.0", "fd00::7", "web_1", "web1.", "web 1", "ssh://web1"}},
		{checkUsername, []string{"Administrator", "svc.k8s-1", `CORP\ops`, "ops@corp.example", "Jörg Ops"},
			[]string{"", "username=ops", "ops\nroot", `CORP\`, `a\b\c`, "ops:secret", `"ops"`}},
	} {
		for _, value := range slices.Concat(c.good, c.bad) {
			if err := c.check(value); (err == nil) != slices.Contains(c.good, value) {
				t.Errorf("%q: got %v", value, err)
			}
		}
	}
}

func TestAShortNameIsRefusedUnlessItIsListed(t *testing.T) {
	t.Parallel()
	listed := entries{"old": "username=ops", "10.1.42.7": "username=ops"}
	for address, refused := range map[string]bool{"web1": true, "old": false, "web1.corp.example": false, "10.1.42.8": false} {
		if err := listed.refuseShortName(address); (err != nil) != refused {
			t.Errorf("%s: got %v", address, err)
		}
	}
	if names := listed.names(); !slices.Equal(names, []string{"old"}) {
		t.Errorf("the names are %v", names)
	}
}

func TestWhatIsAcceptedMakesAnEntryThatTheOperatorReads(t *testing.T) {
	t.Parallel()
	random, accepted := rand.New(rand.NewPCG(7, 7)), 0
	const alphabet = "aaZZ0011..-_=:\\@ \n"
	for range 2000 {
		text := ""
		for range 1 + random.IntN(6) {
			text += string(alphabet[random.IntN(len(alphabet))])
		}
		if checkAddress(text) == nil {
			if accepted++; len(validation.IsConfigMapKey(text)) > 0 {
				t.Errorf("address %q cannot be a key", text)
			}
		}
		if checkUsername(text) == nil && strings.ContainsAny(text, "=\n") {
			t.Errorf("username %q would be misread", text)
		}
	}
	if accepted < 100 {
		t.Errorf("only %d addresses were accepted", accepted)
	}
}

func TestANameMustResolveToAHost(t *testing.T) {
	t.Parallel()
	lookup := func(_ context.Context, _, name string) ([]netip.Addr, error) {
		if ip, known := map[string]string{"web1": "::ffff:10.1.42.7", "self": "127.0.1.1"}[name]; known {
			return []netip.Addr{netip.MustParseAddr(ip)}, nil
		}
		return nil, errors.New("no such host")
	}
	addresses, err := resolve(t.Context(), "web1", lookup)
	if err != nil || !slices.Equal(addresses, []string{"web1", "10.1.42.7"}) {
		t.Errorf("got %v, %v", addresses, err)
	}
	if alias := (entries{"10.1.42.7": "", "10.1.42.70": "", "web1": ""}).alias("web1", addresses); alias != "10.1.42.7" {
		t.Errorf("the host's other entry is 10.1.42.7, not %q", alias)
	}
	for _, name := range []string{"self", "unknown"} {
		if _, err := resolve(t.Context(), name, lookup); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}
