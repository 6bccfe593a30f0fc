package queue

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/workqueue"

	"github.com/svcbridge/svcbridge/metrics"
)

// Lane says how urgent a key is.
type Lane int

const (
	// Bulk is for initial lists, resyncs and the watch events that our own writes cause.
	Bulk Lane = iota
	// Live is for real changes.
	Live
)

func (l Lane) String() string { return [...]string{"bulk", "live"}[l] }

const (
	// maxLiveStreak is how many live keys may be handed out while a bulk key waits.
	maxLiveStreak = 4

	firstBackoff = 20 * time.Millisecond
	maxBackoff   = 30 * time.Second
)

// Queue hands keys to workers. Its contract:
//
//   - A key waits at most once, and is never with two workers. Added while a
//     worker has it, it waits again afterwards.
//   - In a lane, each sender's keys are first in, first out, and the senders are
//     served round-robin. A key that two senders have added waits in the FIFO in
//     which it has fewer keys ahead of it.
//   - Adding a waiting bulk key as live moves it to the live lane; nothing moves
//     a key the other way.
//   - Live keys go first, but every fifth key is a bulk key, so bulk work finishes.
//   - Bulk keys never occupy more than bulkWorkers workers. Any further workers
//     are therefore free for live keys, however slow bulk work is.
//
// Serve starts its workers. All methods are safe for concurrent use.
type Queue[K comparable] struct {
	name        string
	bulkWorkers int
	backoff     workqueue.TypedRateLimiter[K]
	work        prometheus.Observer
	retries     prometheus.Counter

	mu       sync.Mutex
	entries  map[K]*entry[K]
	timers   map[K]*timer
	lanes    [2]lane[K]
	bulkBusy int
	// shared is nil unless the queue shares a limit with others.
	shared *BulkLimit
	// liveStreak counts the live keys that were handed out since the last bulk key.
	liveStreak int
	closed     bool
	// dispatch hands out the keys that are due. It is called with the lock held, and does nothing before Serve.
	dispatch func()
}

// entry is a key that is waiting, with a worker, or both.
type entry[K comparable] struct {
	key    K
	lane   Lane
	sender string
	// position increases from the head of a FIFO to its tail.
	position   int
	since      time.Time
	waiting    bool
	working    bool
	prev, next *entry[K]
}

type timer struct {
	*time.Timer
	due  time.Time
	lane Lane
}

// Item is a key that a worker is processing.
type Item[K comparable] struct {
	Key   K
	Lane  Lane
	taken time.Time
}

// New returns an empty queue whose metrics carry name.
func New[K comparable](name string, bulkWorkers int) *Queue[K] {
	q := &Queue[K]{
		name:        name,
		bulkWorkers: bulkWorkers,
		backoff:     workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstBackoff, maxBackoff),
		work:        metrics.QueueWork.WithLabelValues(name),
		retries:     metrics.QueueRetries.WithLabelValues(name),
		entries:     map[K]*entry[K]{},
		timers:      map[K]*timer{},
		dispatch:    func() {},
	}
	for _, l := range []Lane{Bulk, Live} {
		q.lanes[l].depth = metrics.QueueDepth.WithLabelValues(name, l.String())
		q.lanes[l].wait = metrics.QueueWait.WithLabelValues(name, l.String())
	}
	return q
}

// Add makes key wait in the given lane.
func (q *Queue[K]) Add(key K, lane Lane) { q.AddFrom("", key, lane) }

// AddFrom is Add for a queue that has several senders. They are served round-robin, so
// many keys from one sender don't delay the keys of the others.
func (q *Queue[K]) AddFrom(sender string, key K, lane Lane) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.add(sender, key, lane)
}

func (q *Queue[K]) add(sender string, key K, lane Lane) {
	e := q.entries[key]
	switch {
	case q.closed:
		return
	case e == nil:
		e = &entry[K]{key: key}
		q.entries[key] = e
	case e.waiting && lane < e.lane,
		e.waiting && lane == e.lane && q.lanes[lane].ahead(e) <= q.lanes[lane].length(sender):
		return
	case e.waiting && !e.working:
		q.lanes[e.lane].remove(e)
	}
	if !e.waiting || lane != e.lane {
		e.since = time.Now()
	}
	e.waiting, e.lane, e.sender = true, lane, sender
	if !e.working {
		q.lanes[lane].push(e)
		q.dispatch()
	}
}

// AddAfter adds key once delay has passed. A key has only one timer, so of two delays the
// later one is dropped. The worker must then ask for that one again.
func (q *Queue[K]) AddAfter(key K, lane Lane, delay time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return
	}
	t := &timer{due: time.Now().Add(delay), lane: lane}
	if old := q.timers[key]; old != nil {
		old.lane = max(old.lane, lane)
		if !t.due.Before(old.due) {
			return
		}
		old.Stop()
		t.lane = old.lane
	}
	q.timers[key] = t
	t.Timer = time.AfterFunc(delay, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.timers[key] == t {
			delete(q.timers, key)
			q.add("", key, t.lane)
		}
	})
}

// CancelTimer undoes AddAfter and Retry for a key whose delay has not passed.
func (q *Queue[K]) CancelTimer(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if t := q.timers[key]; t != nil {
		t.Stop()
		delete(q.timers, key)
	}
}

// Retry adds a failed item again after its backoff, which doubles with each
// failure up to 30 s, and no sooner than atLeast. It reports whether this is
// the key's first failure since Forget.
func (q *Queue[K]) Retry(item Item[K], atLeast time.Duration) (first bool) {
	first = q.backoff.NumRequeues(item.Key) == 0
	q.retries.Inc()
	q.AddAfter(item.Key, item.Lane, max(atLeast, q.backoff.When(item.Key)))
	return first
}

// Forget resets the backoff of key.
func (q *Queue[K]) Forget(key K) { q.backoff.Forget(key) }

func (q *Queue[K]) next() *entry[K] {
	live, bulk := q.lanes[Live].first(), q.lanes[Bulk].first()
	if bulk != nil && q.hasBulkWorker() && (live == nil || q.liveStreak >= maxLiveStreak) {
		return bulk
	}
	return live
}

func (q *Queue[K]) take(e *entry[K]) Item[K] {
	now := time.Now()
	q.lanes[e.lane].pop()
	q.lanes[e.lane].wait.Observe(now.Sub(e.since).Seconds())
	e.waiting, e.working = false, true
	q.liveStreak++
	if e.lane == Bulk {
		q.liveStreak = 0
		q.bulkBusy++
		q.shared.add(1)
	}
	return Item[K]{Key: e.key, Lane: e.lane, taken: now}
}

// Working reports whether a key is with a worker.
func (q *Queue[K]) Working(key K) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := q.entries[key]
	return e != nil && e.working
}

func (q *Queue[K]) finish(item Item[K]) {
	q.work.Observe(time.Since(item.taken).Seconds())
	if item.Lane == Bulk {
		q.bulkBusy--
		q.shared.add(-1)
	}
	if e := q.entries[item.Key]; e.waiting {
		e.working = false
		q.lanes[e.lane].push(e)
	} else {
		delete(q.entries, item.Key)
	}
}

// ShutDown drops the waiting keys, the timers and the queue's metrics.
func (q *Queue[K]) ShutDown() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	for _, t := range q.timers {
		t.Stop()
	}
	clear(q.timers)
	metrics.ForgetQueue(q.name)
}
