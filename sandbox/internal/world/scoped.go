package world

import (
	"maps"
	"sync"
)

// Scoped holds one T for each account and region, made on first use.
type Scoped[T any] struct {
	New func(Scope) *T

	mu     sync.Mutex
	values map[Scope]*T
}

// Get returns the scope's value.
func (s *Scoped[T]) Get(scope Scope) *T {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[Scope]*T{}
	}
	if s.values[scope] == nil {
		s.values[scope] = s.New(scope)
	}
	return s.values[scope]
}

// Forget drops the account's values in every region.
func (s *Scoped[T]) Forget(account string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.values, func(scope Scope, _ *T) bool { return scope.Account == account })
}
