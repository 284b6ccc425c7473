package cloud

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestATagChangeConvergesAndSparesReservedTags(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	some := func(keys ...string) Tags {
		tags := Tags{}
		for _, key := range keys {
			if random.IntN(2) == 0 {
				tags[key] = []string{"", "x", "y"}[random.IntN(3)]
			}
		}
		return tags
	}
	for range 1000 {
		found, wanted, purge := some("a", "A", "b", TagCluster, "aws:cloudformation:stack-name"), some("a", "A", "b", "c"), random.IntN(2) == 0
		want := wanted.With(nil)
		for key, value := range found {
			if _, given := wanted[key]; !given && (!purge || strings.Contains(key, ":")) {
				want[key] = value
			}
		}
		change := ChangeTags(found, wanted, purge)
		got := found.With(change.Set)
		for _, key := range change.Remove {
			delete(got, key)
		}
		if !maps.Equal(got, want) || !maps.Equal(change.After, want) || change.Needed() == maps.Equal(found, want) || ChangeTags(got, wanted, purge).Needed() {
			t.Fatalf("from %v to %v, purge %t: %+v", found, wanted, purge, change)
		}
		if ChangeTags(found, nil, purge).Needed() {
			t.Fatalf("omitted tags changed %v", found)
		}
	}
}

func TestShortenedNamesFitAndStayApart(t *testing.T) {
	seen := map[string]bool{}
	for n := range 500 {
		name := Shorten(fmt.Sprintf("%s-%d-us-west-2-windows_node", strings.Repeat("x", 70), n), 64)
		if len(name) != 64 || seen[name] {
			t.Fatalf("%s is too long or taken", name)
		}
		seen[name] = true
	}
	// Names are a stored format: this one must never change.
	if got := Shorten(strings.Repeat("a", 20), 12); got != "aaa-42492da0" {
		t.Errorf("got %s", got)
	}
}
