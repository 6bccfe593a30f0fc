// Package lab runs real programs on loopback for the tests, the demo and the
// benchmark: Kubernetes control planes, Consul, the daemon itself and, for
// root, network namespaces with kube-proxy and CoreDNS, and a [Fleet] of
// clusters with real pods.
//
// It has two layers. Start functions take a context, which bounds only the
// start, and return an error and something to Stop. New functions and For
// methods take a [TB]: they fail the test on error and clean up after it.
package lab

import (
	"context"
	"fmt"
	"time"
)

// TB is the part of testing.TB that the lab uses.
type TB interface {
	Cleanup(func())
	Context() context.Context
	Errorf(format string, args ...any)
	Failed() bool
	Fatalf(format string, args ...any)
	Helper()
	Logf(format string, args ...any)
	Skipf(format string, args ...any)
}

const (
	// Patience is how long [Eventually] waits. It is generous because a busy
	// machine must not fail a test, and a passing test never uses it up.
	Patience = 90 * time.Second

	startTimeout = 4 * time.Minute
	minPollPause = 10 * time.Millisecond
	maxPollPause = 250 * time.Millisecond
)

// Poll calls check until it returns nil. When ctx ends first, the error holds
// check's last complaint.
func Poll(ctx context.Context, check func() error) error {
	var last error
	for pause := minPollPause; ; pause = min(pause*3/2, maxPollPause) {
		err := check()
		if err == nil {
			return nil
		}
		// A check that ctx cut short says less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), last)
		case <-time.After(pause):
		}
	}
}

func pollPatiently(ctx context.Context, check func() error) error {
	return pollWithin(ctx, Patience, check)
}

func pollWithin(ctx context.Context, limit time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("still after %v", limit))
	defer cancel()
	return Poll(ctx, check)
}

// Eventually fails the test, with check's last error, unless check returns nil
// within [Patience].
func Eventually(t TB, check func() error) {
	t.Helper()
	EventuallyWithin(t, Patience, check)
}

// EventuallyWithin is [Eventually] with a limit of the caller's choice.
func EventuallyWithin(t TB, limit time.Duration, check func() error) {
	t.Helper()
	Check(t, pollWithin(t.Context(), limit, check))
}

// Consistently fails the test if check returns an error at any time in period.
func Consistently(t TB, period time.Duration, check func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(min(period/10, maxPollPause)) {
		elapsed := time.Since(start)
		if err := check(); err != nil {
			t.Fatalf("after %v of %v: %v", elapsed.Round(time.Millisecond), period, err)
		}
		if elapsed >= period {
			return
		}
	}
}

// Check ends the test if err is not nil.
func Check(t TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Must unwraps a call's result, and ends the test if the call failed:
//
//	service := lab.Must(services.Get(ctx, "web", metav1.GetOptions{}))(t)
func Must[V any](value V, err error) func(TB) V {
	return func(t TB) V {
		t.Helper()
		Check(t, err)
		return value
	}
}
