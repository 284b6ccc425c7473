package wire

import (
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func randomTree(random *rand.Rand, depth int) *Node {
	name := []string{"item", "member", "tagSet"}[random.IntN(3)]
	if depth == 0 || random.IntN(3) == 0 {
		pieces := []string{"a", " ", "<", ">", "&", `"`, "'", "\n", "\r", "\t", "é", "]]>", "&amp;"}
		var text strings.Builder
		for range random.IntN(6) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		return Leaf(name, text.String()+".") // white space alone counts as indentation
	}
	node := Element(name)
	for range random.IntN(4) {
		node.Add(randomTree(random, depth-1))
	}
	return node
}

func TestAnyTreeSurvivesWritingAndParsing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		tree := randomTree(random, 4)
		parsed, err := Parse(tree.Bytes())
		if diff := cmp.Diff(tree, parsed); err != nil || diff != "" {
			t.Fatalf("%s: %v\n%s", tree.Bytes(), err, diff)
		}
	}
}

func TestTypedReadsAFormOrSaysWhereItIsWrong(t *testing.T) {
	type tag struct {
		Key    *string
		Spread bool
	}
	type shape struct {
		Size *int32
		Tags []tag
	}
	echo := Typed(func(_ *Request, in *shape) (*shape, error) { return in, nil })
	for form, want := range map[string]string{
		"Size=3&Tags=": "<Size>3</Size><Tags></Tags>",
		"Tags.member.2.Key=b&Tags.member.1.Key=&Tags.member.1.Spread=true": "<Tags><member><Key></Key><Spread>true</Spread></member><member><Key>b</Key>",
		"Size=three":               "#/Size: expected int32",
		"Size=4294967296":          "#/Size: expected int32",
		"Tags.member.2.Key=b":      "#/Tags/0: expected an object",
		"Tags.member.1.Colour=red": "#/Tags/0: extraneous key [Colour]",
	} {
		params, _ := url.ParseQuery(form)
		var got string
		if reply, err := echo(&Request{Action: "Echo", Form: params}); err != nil {
			got = err.Error()
		} else {
			got = string(reply.Bytes())
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want it to hold %s", form, got, want)
		}
	}
}
