package publisher

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/queue"
)

// evidence is how a change became known. The zero value means that there was none.
type evidence int

const (
	byList evidence = iota + 1
	byWatch
)

// task is what has changed of a key since it was last published.
type task struct {
	// whole is false if only some slices were updated.
	whole  bool
	slices sets.Set[string]
	// learned says how the latest change of the Service or its export became known.
	learned evidence
	// since is when the oldest of the changes came. urgentSince leaves out those that may rightly wait in the
	// bulk lane, until an attempt has failed.
	since, urgentSince time.Time
}

func (t task) then(later task) task {
	return task{
		whole: t.whole || later.whole, slices: t.slices.Union(later.slices), learned: cmp.Or(later.learned, t.learned),
		since: kube.Earliest(t.since, later.since), urgentSince: kube.Earliest(t.urgentSince, later.urgentSince),
	}
}

// progress knows how far the hub is behind this cluster, and so what a heartbeat may claim.
//
// Whenever the records may be other than we have written, a new round begins. It ends when every key that was
// waiting at its start has been published, and a new mark has been stored after them.
type progress struct {
	mu sync.Mutex
	// waiting has the keys that are queued, and working those that are with a worker.
	waiting, working map[plan.Key]task
	// refused has the keys that the hub won't take. They don't keep a round from ending.
	refused    sets.Set[plan.Key]
	round      int
	roundBegan time.Time
	// token is that of the mark that has ended the round, or "" until then.
	token string
}

func newProgress() *progress {
	return &progress{waiting: map[plan.Key]task{}, working: map[plan.Key]task{}, refused: sets.New[plan.Key]()}
}

func (p *progress) add(key plan.Key, t task, lane queue.Lane) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t.since = time.Now()
	if lane == queue.Live {
		t.urgentSince = t.since
	}
	p.waiting[key] = p.waiting[key].then(t)
}

// begin returns a key's task. A key without one was queued by a resync or a retry.
func (p *progress) begin(key plan.Key) task {
	p.mu.Lock()
	defer p.mu.Unlock()
	t, waits := p.waiting[key]
	if !waits {
		t.since = time.Now()
	}
	t.whole = t.whole || !waits || p.refused.Has(key)
	delete(p.waiting, key)
	p.working[key] = t
	return t
}

// postpone leaves a key's task for the next attempt.
func (p *progress) postpone(key plan.Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting[key] = p.working[key].then(p.waiting[key]).then(task{urgentSince: time.Now()})
	delete(p.working, key)
}

func (p *progress) finish(key plan.Key, refused bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.working, key)
	if refused {
		p.refused.Insert(key)
	} else {
		p.refused.Delete(key)
	}
}

func (p *progress) isRefused(key plan.Key) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.refused.Has(key)
}

func (p *progress) waitingKeys() []plan.Key {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.waiting))
}

func (p *progress) beginRound() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.round, p.roundBegan, p.token = p.round+1, time.Now(), ""
}

// awaitsMark reports whether the round lacks nothing but its mark, and returns what that has to tell.
func (p *progress) awaitsMark() (round int, refused []plan.Key, awaits bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.token != "" || p.hasTask(func(t task) bool { return !t.since.After(p.roundBegan) }) {
		return 0, nil, false
	}
	return p.round, p.refused.UnsortedList(), true
}

func (p *progress) isRound(round int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.round == round
}

// endRound does nothing if another round has begun.
func (p *progress) endRound(round int, token string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.round == round {
		p.token = token
	}
}

// state returns the token of the round's mark, and whether an urgent change has waited for maxDelay.
func (p *progress) state() (token string, behind bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.token, p.hasTask(func(t task) bool {
		return !t.urgentSince.IsZero() && time.Since(t.urgentSince) >= maxDelay
	})
}

func (p *progress) hasTask(matches func(task) bool) bool {
	for _, tasks := range []map[plan.Key]task{p.waiting, p.working} {
		for _, t := range tasks {
			if matches(t) {
				return true
			}
		}
	}
	return false
}
