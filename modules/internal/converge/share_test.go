package converge

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
)

func TestSharedReadsAreFewAndNeverStale(t *testing.T) {
	t.Parallel()
	const jobs = 30
	type answer struct {
		items  []string
		writes int32
	}
	var writes, reads atomic.Int32
	run := NewRun(false, io.Discard)
	waiting := func() int {
		stored, _ := run.topics.Load("groups")
		q := stored.(*queue[answer])
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.open == nil {
			return 0
		}
		return len(q.open.items)
	}
	var served atomic.Int32
	err := Each(make([]struct{}, jobs), func(struct{}) error {
		own := writes.Add(1)
		got, err := Share(t.Context(), run, "groups", fmt.Sprint(own), func(_ context.Context, items []string) (answer, error) {
			seen := answer{items, writes.Load()}
			reads.Add(1)
			for served.Add(int32(len(items))); int(served.Load())+waiting() < jobs; { // a slow reply, which comes once all have asked
				runtime.Gosched()
			}
			return seen, nil
		})
		if !slices.Contains(got.items, fmt.Sprint(own)) || got.writes < own {
			t.Errorf("job %d got %v", own, got)
		}
		return err
	})
	if err != nil || reads.Load() > readsAtOnce+1 {
		t.Errorf("%d reads for %d jobs: %v", reads.Load(), jobs, err)
	}
}
