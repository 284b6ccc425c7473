package upgrade

import (
	"fmt"
	"strings"
	"testing"

	"github.com/windlass-eks/windlass/modules/addon"
)

func TestAnAddonsCourseThroughTheHops(t *testing.T) {
	t.Parallel()
	offers := []addon.Offer{
		{Versions: []string{"v4", "v3", "v2", "v1"}, Default: "v1"},
		{Versions: []string{"v6", "v5", "v4", "v3"}, Default: "v5"},
		{Versions: []string{"v8", "v7", "v6", "v5", "v4"}, Default: "v7"},
	}
	for name, c := range map[string]struct {
		course addonCourse
		want   string // for each hop, the raises before and after
	}{
		"one that the next version drops is raised first": {addonCourse{version: "v1"}, "[][] [v3][v5] [][v7]"},
		"one that fits follows the nodes":                 {addonCourse{version: "v3"}, "[][] [][v5] [][v7]"},
		"one above the default is not lowered":            {addonCourse{version: "v8", offers: offers[2:]}, "[][]"},
		"latest ends at the newest":                       {addonCourse{version: "v3", wanted: addon.Latest}, "[][] [][v5] [][v8]"},
		"a pin is not passed on the way":                  {addonCourse{version: "v3", wanted: "v4"}, "[][] [][v4] [][]"},
		"a pin that will not run":                         {addonCourse{version: "v3", wanted: "v3"}, "pinned to v3, which does not run on 1.36"},
		"no version for the next":                         {addonCourse{version: "v3", offers: []addon.Offer{offers[0], {}}}, "no version from v3 up that runs on 1.35"},
		"an interrupted update is seen through":           {addonCourse{version: "v7", unsettled: true, offers: offers[2:]}, "[][v7]"},
	} {
		if c.course.offers == nil {
			c.course.offers = offers
		}
		hops := []hop{{from: "1.34", to: "1.34"}, {from: "1.34", to: "1.35"}, {from: "1.35", to: "1.36"}}[:len(c.course.offers)]
		var got []string
		if blocker := c.course.plot(hops); blocker != nil {
			if !strings.Contains(blocker.String(), c.want) {
				t.Errorf("%s: blocked by %s", name, blocker)
			}
			continue
		}
		for _, h := range hops {
			got = append(got, fmt.Sprintf("%v%v", versionsOf(h.first), versionsOf(h.after)))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func versionsOf(raises []raise) (versions []string) {
	for _, r := range raises {
		versions = append(versions, r.to)
	}
	return versions
}
