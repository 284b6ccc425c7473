package converge

import (
	"context"
	"slices"
	"sync"
)

// readsAtOnce is how many reads of one topic may be in flight. A few jobs therefore never wait for each other.
const readsAtOnce = 3

// Share lets jobs that run side by side ask about one topic in one request. read gets the items of all who are waiting,
// and each gets its whole answer, which none may change. Every read begins after the calls that it answers, so nothing is stale.
func Share[T any](ctx context.Context, r *Run, topic, item string, read func(ctx context.Context, items []string) (T, error)) (T, error) {
	stored, _ := r.topics.LoadOrStore(topic, &queue[T]{inFlight: make(chan struct{}, readsAtOnce)})
	q := stored.(*queue[T])
	for {
		b := q.join(item)
		b.once.Do(func() {
			q.inFlight <- struct{}{}
			defer func() { <-q.inFlight }()
			b.err = Guard(func() (err error) { b.answer, err = read(ctx, q.close(b)); return err })
			b.cutShort = ctx.Err() != nil
		})
		if !b.cutShort || ctx.Err() != nil { // another job's deadline is not ours
			return b.answer, b.err
		}
	}
}

type queue[T any] struct {
	inFlight chan struct{}

	mu   sync.Mutex
	open *batch[T]
}

type batch[T any] struct {
	items []string

	once     sync.Once
	answer   T
	err      error
	cutShort bool
}

func (q *queue[T]) join(item string) *batch[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.open == nil {
		q.open = &batch[T]{}
	}
	if !slices.Contains(q.open.items, item) {
		q.open.items = append(q.open.items, item)
	}
	return q.open
}

func (q *queue[T]) close(b *batch[T]) []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.open = nil
	return b.items
}
