package writer

import (
	"context"
	"sync"
	"time"

	"github.com/svcbridge/svcbridge/kube"
)

const (
	// slowWriteDelay is how much longer than the quickest write a live one may
	// take. Counting from the quickest leaves out the distance to the server.
	slowWriteDelay = 50 * time.Millisecond
	// throttleFor is how long bulk writes give way after a live one was slow.
	throttleFor = 5 * time.Second
	// maxSlotTime keeps a write that hangs, in a webhook say, from holding up others.
	maxSlotTime = time.Second
)

// writeThrottle keeps bulk writes from slowing live ones inside the API server, where
// the queue's lanes have no say. A saturated server makes a request wait for
// all that are under way, and gets as much done with a few as with many. So
// while live writes are slow, the bulk writes of all sources share a few slots.
type writeThrottle struct {
	slots chan struct{}

	mu          sync.Mutex
	quickest    time.Duration
	activeUntil time.Time
}

func newWriteThrottle(slots int) *writeThrottle {
	return &writeThrottle{slots: make(chan struct{}, slots)}
}

// do makes a write when it is its turn.
func (p *writeThrottle) do(ctx context.Context, write func() error) error {
	bulk := kube.IsBulk(ctx)
	if bulk && p.active() {
		select {
		case p.slots <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		release := sync.OnceFunc(func() { <-p.slots })
		defer release()
		defer time.AfterFunc(maxSlotTime, release).Stop()
	}
	began := time.Now()
	err := write()
	if err == nil { // a failure can be quick or slow for reasons of its own
		p.observe(time.Since(began), bulk)
	}
	return err
}

func (p *writeThrottle) active() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Now().Before(p.activeUntil)
}

func (p *writeThrottle) observe(took time.Duration, bulk bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.quickest == 0 || took < p.quickest {
		p.quickest = took
	}
	if !bulk && took > p.quickest+slowWriteDelay {
		p.activeUntil = time.Now().Add(throttleFor)
	}
}
