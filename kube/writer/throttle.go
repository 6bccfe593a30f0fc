package writer

import (
	"context"
	"sync"
	"time"

	"github.com/svcbridge/svcbridge/kube"
)

const (
	// slowWriteDelay is how much longer than the quickest write a live write may take before
	// it counts as slow. Measuring from the quickest leaves out the network's latency.
	slowWriteDelay = 50 * time.Millisecond
	// throttleFor is how long bulk writes are limited after a live write was slow.
	throttleFor = 5 * time.Second
	// maxSlotTime is how long a write may hold its slot, so that one which hangs in a
	// webhook doesn't block the others.
	maxSlotTime = time.Second
)

// writeThrottle keeps bulk writes from slowing live writes in the client's rate limiter and inside the
// API server, where the queue's priorities have no effect. A saturated server gets no more done with
// many concurrent requests than with a few, but each one takes longer. So while live writes are slow,
// the bulk writes of all sources share a few slots.
type writeThrottle struct {
	slots chan struct{}

	mu          sync.Mutex
	quickest    time.Duration
	activeUntil time.Time
}

func newWriteThrottle(slots int) *writeThrottle {
	return &writeThrottle{slots: make(chan struct{}, slots)}
}

// do makes a write. While live writes are slow, a bulk write first waits for a slot.
func (t *writeThrottle) do(ctx context.Context, write func() error) error {
	bulk := kube.IsBulk(ctx)
	if bulk && t.active() {
		select {
		case t.slots <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		release := sync.OnceFunc(func() { <-t.slots })
		defer release()
		defer time.AfterFunc(maxSlotTime, release).Stop()
	}
	began := time.Now()
	err := write()
	if err == nil { // The duration of a failed write says nothing about the server's load.
		t.observe(time.Since(began), bulk)
	}
	return err
}

func (t *writeThrottle) active() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Now().Before(t.activeUntil)
}

func (t *writeThrottle) observe(took time.Duration, bulk bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.quickest == 0 || took < t.quickest {
		t.quickest = took
	}
	if !bulk && took > t.quickest+slowWriteDelay {
		t.activeUntil = time.Now().Add(throttleFor)
	}
}
