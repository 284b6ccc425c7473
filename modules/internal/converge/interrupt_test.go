package converge

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnInterruptEndsEvenWorkThatIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Minute, cancel)
		run, start := NewRun(false, io.Discard), time.Now()
		_, err := Interruptible(ctx, run, func() (any, error) {
			return nil, run.ApplyTogether(ctx,
				Plan{{Verb: "create", Resource: "role", Do: func(context.Context) error { return nil }}},
				Plan{{Verb: "create", Resource: "stack", Do: func(context.Context) error { <-t.Context().Done(); return nil }}},
				Plan{{Wait: func(ctx context.Context) error {
					return run.Wait(ctx, "cluster shop", time.Hour, func(context.Context) (string, bool, error) { return "CREATING", false, nil })
				}}},
			)
		})
		if took := time.Since(start) - time.Minute; took >= 2*time.Second {
			t.Errorf("ended %s after the interrupt", took)
		}
		for phrase, wanted := range map[string]bool{"Nothing is undone": true, "create stack; that may still": true, "cluster shop; that is still": true, "role": false} {
			if strings.Contains(err.Error(), phrase) != wanted {
				t.Errorf("%q should be there: %t, in: %v", phrase, wanted, err)
			}
		}
	})
}

func TestNoStepBeginsAfterAnInterrupt(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	run := NewRun(false, io.Discard)
	_, err := Interruptible(ctx, run, func() (any, error) {
		return nil, run.Apply(ctx, Plan{{Verb: "write", Resource: "the kubeconfig", Do: func(context.Context) error { t.Error("the step was taken"); return nil }}})
	})
	if err == nil || !strings.Contains(err.Error(), "before this task changed anything.\ndid not write the kubeconfig") {
		t.Error(err)
	}
}
