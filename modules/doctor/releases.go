package doctor

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A release is a Windows Server, by the words for it in an image's tag.
type release struct {
	words  []string
	builds []string // those that run its containers, its own first
}

var releases = []release{
	{[]string{"ltsc2016", "10.0.14393"}, []string{"10.0.14393"}},
	{[]string{"ltsc2019", "1809", "10.0.17763"}, []string{"10.0.17763"}},
	{[]string{"ltsc2022", "10.0.20348"}, []string{"10.0.20348", "10.0.26100"}},
	{[]string{"ltsc2025", "10.0.26100"}, []string{"10.0.26100"}},
}

var releaseWord = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`ltsc20\d\d|\b10\.0\.\d{5}\b|(?:^|[-_])(1809)(?:$|[-_])`)
})

// buildsFor is the builds that an image runs on, or nil if its tag does not tell.
func buildsFor(image string) []string {
	image, _, _ = strings.Cut(image, "@")
	_, tag, _ := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
	for _, word := range releaseWord().FindStringSubmatch(tag) {
		for _, r := range releases {
			if slices.Contains(r.words, word) {
				return r.builds
			}
		}
	}
	return nil
}

// misfits is false of a build that is newer than any we know of.
func misfits(builds []string, p *pool) bool {
	return p != nil && builds != nil && !slices.Contains(builds, p.build()) &&
		slices.ContainsFunc(releases, func(r release) bool { return r.builds[0] == p.build() })
}
