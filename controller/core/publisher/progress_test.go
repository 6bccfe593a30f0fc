package publisher

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/queue"
)

func TestARoundWaitsOnlyForWhatCameBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProgress()
		old, busy := plan.Key{Name: "old"}, plan.Key{Name: "busy"}
		expect := func(when string, want bool) (round int) {
			t.Helper()
			round, _, awaits := p.awaitsMark()
			if awaits != want {
				t.Fatalf("%s: whether a mark is due is %v", when, awaits)
			}
			return round
		}
		p.add(old, task{whole: true}, queue.Bulk)
		p.beginRound()
		time.Sleep(time.Millisecond)
		p.add(busy, task{}, queue.Live)
		expect("while a key waits", false)
		p.begin(old)
		expect("while it is being written", false)
		p.postpone(old)
		expect("after it has failed", false)
		p.begin(old)
		p.finish(old, true)
		round := expect("once the hub has refused it for good", true)

		p.beginRound()
		p.endRound(round, "too late")
		if token, _ := p.state(); token != "" {
			t.Errorf("the mark of an earlier round has ended this one")
		}
		p.begin(busy)
		p.add(busy, task{}, queue.Live)
		p.finish(busy, false)
		time.Sleep(maxDelay)
		if _, behind := p.state(); !behind {
			t.Errorf("a change that came during a write is forgotten")
		}
	})
}

func TestABacklogOfNewServicesIsNoDelayUntilItFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, key := newProgress(), plan.Key{Name: "new"}
		p.add(key, task{whole: true}, queue.Bulk)
		for _, want := range []bool{false, true} {
			time.Sleep(maxDelay)
			if _, behind := p.state(); behind != want {
				t.Errorf("whether the publisher is behind is %v, want %v", behind, want)
			}
			p.begin(key)
			p.postpone(key)
		}
	})
}
