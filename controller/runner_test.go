package controller

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/meta"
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
				p := &Runner{queue: queue.New[plan.Key](name, 1), reports: report.NewStore(meta.Producer{}, nil)}
				p.Reconciler = syncFunc{sync: func() Result {
					syncs++
					if syncs == 1 || syncs == 2 && test.asksAgain {
						return Result{WakeAt: due}
					}
					return Result{}
				}}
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

// syncFunc is a reconciler that has nothing but a Sync.
type syncFunc struct {
	Reconciler
	sync func() Result
}

func (s syncFunc) Sync(context.Context, plan.Key) (Result, error) { return s.sync(), nil }
