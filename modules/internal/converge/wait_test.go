package converge

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// These run on synctest's clock, so the durations are exact and no time passes.

func TestWaitEndsSoonAfterTheThingAndShowsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var progress strings.Builder
		start, polls := time.Now(), 0
		err := NewRun(false, &progress).Wait(t.Context(), "cluster", time.Hour, func(context.Context) (string, bool, error) {
			polls++
			return "CREATING", time.Since(start) >= 9*time.Minute, nil
		})
		lines := strings.Count(progress.String(), "waiting for cluster: CREATING")
		if late := time.Since(start) - 9*time.Minute; err != nil || late > longestInterval || polls > 160 || lines < 15 || lines > 19 {
			t.Errorf("%v; %s late, after %d polls and %d lines", err, late, polls, lines)
		}
	})
}

func TestWaitKeepsItsDeadlineAndNamesTheLastState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := NewRun(false, io.Discard).Wait(t.Context(), "cluster", 10*time.Minute, func(context.Context) (string, bool, error) { return "CREATING", false, nil })
		if !errors.Is(err, ErrTimeout) || !strings.Contains(err.Error(), "CREATING") || time.Since(start) != 10*time.Minute {
			t.Errorf("%v after %s", err, time.Since(start))
		}
	})
}

func TestAnInterruptedWaitSaysWhatGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(5*time.Minute, cancel)
		start := time.Now()
		err := NewRun(false, io.Discard).Wait(ctx, "cluster shop", time.Hour, func(context.Context) (string, bool, error) { return "CREATING", false, nil })
		if !strings.Contains(err.Error(), "cluster shop (last seen: CREATING); that is still in progress") || time.Since(start) != 5*time.Minute {
			t.Errorf("%v after %s", err, time.Since(start))
		}
	})
}

func TestRetryRepeatsOnlyWhatPasses(t *testing.T) {
	passing, lasting := errors.New("passing"), errors.New("lasting")
	for name, test := range map[string]struct {
		replies []error
		want    error
	}{
		"it passes":        {[]error{passing, passing, nil}, nil},
		"it turns out bad": {[]error{passing, lasting, nil}, lasting},
		"it never passes":  {[]error{passing}, passing},
	} {
		synctest.Test(t, func(t *testing.T) {
			calls := 0
			err := NewRun(false, io.Discard).Retry(t.Context(), "role", time.Minute, func(err error) bool { return errors.Is(err, passing) }, func(context.Context) error {
				calls++
				return test.replies[min(calls, len(test.replies))-1]
			})
			if !errors.Is(err, test.want) {
				t.Errorf("%s: got %v", name, err)
			}
		})
	}
}

func TestOneFailedJobLetsTheOthersFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		results, err := Map([]int{3, 0, 2, 0}, func(minutes int) (int, error) {
			if minutes == 0 {
				return 0, errors.New("failed")
			}
			time.Sleep(time.Duration(minutes) * time.Minute)
			return minutes, nil
		})
		if err.Error() != "failed" || results[0] != 3 || results[2] != 2 || time.Since(start) != 3*time.Minute {
			t.Errorf("%v, %v after %s", results, err, time.Since(start))
		}
	})
}
