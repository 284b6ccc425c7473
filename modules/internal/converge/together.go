package converge

import (
	"fmt"
	"runtime/debug"
	"sync"
)

// Together runs the jobs side by side and returns all their errors. One that fails does not cancel the
// others: what they have started in AWS goes on regardless, and the operator needs to hear how it ended.
func Together(jobs ...func() error) error {
	errs := make([]error, len(jobs))
	var running sync.WaitGroup
	for i, job := range jobs {
		running.Go(func() { errs[i] = Guard(job) })
	}
	running.Wait()
	return Join(errs...)
}

// Each runs job for every item, side by side.
func Each[T any](items []T, job func(T) error) error {
	_, err := Map(items, func(item T) (struct{}, error) { return struct{}{}, job(item) })
	return err
}

// Map runs job for every item, side by side, and returns the results in the items' order.
func Map[T, R any](items []T, job func(T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	jobs := make([]func() error, len(items))
	for i, item := range items {
		jobs[i] = func() (err error) {
			results[i], err = job(item)
			return err
		}
	}
	return results, Together(jobs...)
}

// A Panic is a bug that Guard caught.
type Panic struct {
	Value any
	Stack string
}

func (p *Panic) Error() string { return fmt.Sprintf("internal error, please report it: %v", p.Value) }

// Guard turns a panic in job into an error. A panic in a bare goroutine would end the process with no result.
func Guard(job func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &Panic{Value: value, Stack: string(debug.Stack())}
		}
	}()
	return job()
}
