package controller

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/queue"
)

// A held Service asks to be woken when its hold ends. Once it is pruned, its key
// asks for nothing, and the timer must not stay for the rest of the hold.
func TestAKeyIsWokenOnlyIfItsLastSyncAsked(t *testing.T) {
	for name, test := range map[string]struct {
		asksAgain bool
		wantSyncs int
	}{"pruned": {false, 2}, "still held": {true, 3}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				syncs, due, key := 0, time.Now().Add(24*time.Hour), plan.Key{Name: "web"}
				p := &Pool{queue: queue.New[plan.Key](name, 1), job: Job{Sync: func(context.Context, plan.Key) (time.Time, error) {
					if syncs++; syncs == 1 || syncs == 2 && test.asksAgain {
						return due, nil
					}
					return time.Time{}, nil
				}}}
				defer p.queue.Serve(1, func(item queue.Item[plan.Key]) { p.process(t.Context(), item) })()
				for range 2 {
					p.queue.Add(key, queue.Live)
					synctest.Wait()
				}
				time.Sleep(25 * time.Hour)
				synctest.Wait()
				if syncs != test.wantSyncs {
					t.Errorf("%d syncs, want %d", syncs, test.wantSyncs)
				}
			})
		})
	}
}
