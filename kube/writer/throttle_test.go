package writer

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/svcbridge/svcbridge/kube"
)

// lasting is a write that takes a while on the test's clock.
func lasting(d time.Duration, err error) func() error {
	return func() error {
		<-time.After(d)
		return err
	}
}

// together returns how long eight writes take that all start now.
func together(ctx context.Context, p *writeThrottle, each time.Duration) time.Duration {
	began := time.Now()
	var writes sync.WaitGroup
	for range 8 {
		writes.Go(func() { _ = p.do(ctx, lasting(each, nil)) })
	}
	writes.Wait()
	return time.Since(began)
}

func TestBulkWritesGiveWayWhileLiveOnesAreSlow(t *testing.T) {
	const ms = time.Millisecond
	for name, test := range map[string]struct {
		first, second, pause time.Duration
		secondIsBulk         bool
		secondFails          error
		each, want           time.Duration
	}{
		"quick live writes": {first: 10 * ms, second: 60 * ms, each: 10 * ms, want: 10 * ms},
		"a slow live write": {first: 10 * ms, second: 61 * ms, each: 10 * ms, want: 40 * ms},
		"a distant server":  {first: 200 * ms, second: 240 * ms, each: 200 * ms, want: 200 * ms},
		"a slow bulk write": {first: 10 * ms, second: time.Second, secondIsBulk: true, each: 10 * ms, want: 10 * ms},
		"a slow failure": {
			first: 10 * ms, second: time.Second, secondFails: errors.New("denied"), each: 10 * ms, want: 10 * ms,
		},
		"five seconds later": {
			first: 10 * ms, second: time.Second, pause: 5 * time.Second, each: 10 * ms, want: 10 * ms,
		},
		"bulk writes hanging": {
			first: 10 * ms, second: time.Second, each: time.Minute, want: time.Minute + 3*time.Second,
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			p, ctx := newWriteThrottle(2), t.Context()
			_ = p.do(ctx, lasting(test.first, nil))
			if test.secondIsBulk {
				ctx = kube.AsBulk(ctx)
			}
			if err := p.do(ctx, lasting(test.second, test.secondFails)); !errors.Is(err, test.secondFails) {
				t.Errorf("%s: the write returned %v", name, err)
			}
			<-time.After(test.pause)
			if got := together(kube.AsBulk(t.Context()), p, test.each); got != test.want {
				t.Errorf("%s: eight bulk writes took %v, want %v", name, got, test.want)
			}
		})
	}
}

func TestNeitherLiveWritesNorShutdownWaitForASlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newWriteThrottle(1)
		p.activeUntil, p.slots = time.Now().Add(time.Hour), make(chan struct{})
		if got := together(t.Context(), p, time.Millisecond); got != time.Millisecond {
			t.Errorf("eight live writes took %v", got)
		}
		ctx, cancel := context.WithTimeout(kube.AsBulk(t.Context()), time.Second)
		defer cancel()
		if err := p.do(ctx, lasting(0, nil)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a bulk write without a slot returned %v", err)
		}
	})
}
