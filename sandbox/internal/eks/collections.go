package eks

import (
	"maps"
	"slices"
)

func sortedKeys[Value any](values map[string]Value) []string {
	return slices.Sorted(maps.Keys(values))
}

// orEmpty makes a reply hold [] where a nil slice would be left out.
func orEmpty[Item any](items []Item) []Item {
	return append([]Item{}, items...)
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Compact(slices.Sorted(slices.Values(a))), slices.Compact(slices.Sorted(slices.Values(b))))
}

// known reports whether an SDK enumeration has the value, or the value was left out.
func known[Enum interface {
	~string
	Values() []Enum
}](value Enum) bool {
	return value == "" || slices.Contains(value.Values(), value)
}
