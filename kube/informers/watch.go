package informers

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/svcbridge/svcbridge/kube"
)

// An idle cluster and a dead connection both send nothing. To tell them apart, each watch
// asks the server to end it soon, which only a live server can do. The next watch is also
// authorized again, which reveals a withdrawn permission.
const (
	// watchLength is the shortest timeout of a watch that no proxy cuts. Jitter adds up to a quarter.
	watchLength = 20 * time.Second
	// shortWatchLength is used while an audit waits for changes in flight.
	shortWatchLength = 3 * time.Second
	// watchGrace is how late a watch may end before it counts as failed.
	watchGrace = 10 * time.Second
	// minWatchLength is how long a watch must last to count as working. A server that can't
	// resume first accepts the watch, and then sends its refusal as an event.
	minWatchLength = 300 * time.Millisecond
	// maxGap is the time between two watches from which on an audit is needed. No
	// watch breaks if the server is restored in that gap, and etcd restarts in seconds.
	maxGap = time.Second
)

var (
	errSilent      = errors.New("the connection is open, but the server has gone silent")
	errClosedEarly = errors.New("the connection was closed without an answer")
	// errInterrupted doesn't make the stream fail, but the cache must pass an audit before
	// it counts as current again.
	errInterrupted = errors.New("the watch did not end or start on time")
)

// watcher is the one watch that a reflector sees. It consists of many requests.
type watcher[T kube.Object] struct {
	*listWatcher[T]
	events chan watch.Event
	stop   context.CancelFunc
	// shorten tells the open request that an audit waits for changes in flight.
	shorten chan struct{}

	mu sync.Mutex
	// version is that of the latest event, or else of the list. Only run changes it, so run may
	// read it without the lock.
	version string
	// verified is false from an interruption or a failed audit until an audit has passed.
	verified bool
	// audit is nil unless one is under way.
	audit *audit
}

func (w *watcher[T]) ResultChan() <-chan watch.Event { return w.events }
func (w *watcher[T]) Stop()                          { w.stop() }

func (lw *listWatcher[T]) startWatch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	if lw.missing.Load() {
		err := lw.awaitInstall(ctx)
		if ctx.Err() == nil {
			return nil, err
		}
		return watch.NewFake(), nil // The reflector would log the context's end as a failure.
	}
	ctx, stop := context.WithCancel(ctx)
	w := &watcher[T]{
		listWatcher: lw, events: make(chan watch.Event), stop: stop, shorten: make(chan struct{}, 1),
		version: opts.ResourceVersion,
	}
	go func() {
		defer close(w.events)
		err := w.run(ctx)
		if ctx.Err() == nil {
			// The reflector pauses before it lists, for up to a minute if this is frequent.
			w.fail("watch", fmt.Errorf("%w; listing them again", err))
			w.send(ctx, watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired(err.Error()).ErrStatus})
		}
	}()
	return w, nil
}

// run watches until ctx ends or the cache needs a new list, and returns why.
//
// After an interruption it resumes where it was, so that deletions still arrive
// as events. But a server whose etcd was restored accepts any version and then
// skips events, so only an audit makes the cache count as current again.
func (w *watcher[T]) run(ctx context.Context) error {
	backoff := kube.Reconnect
	for resumed := false; ; resumed = true {
		w.verified = !resumed
		err := w.watchUntilInterrupted(ctx, resumed)
		if ctx.Err() == nil {
			w.reportVerified(false)
		}
		if ctx.Err() != nil || isExpired(err) || w.isAbsent(err) {
			return err
		}
		if w.verified {
			backoff = kube.Reconnect
		}
		if !errors.Is(err, errInterrupted) {
			w.fail("watch", err)
			w.timing.forgetCut()
		}
		if err := kube.Pause(ctx, max(backoff.Step(), kube.RetryAfter(err))); err != nil {
			return err
		}
	}
}

// watchUntilInterrupted makes one watch request after another, while the audits run beside
// them. It returns at the first request that fails or doesn't end on time.
func (w *watcher[T]) watchUntilInterrupted(ctx context.Context, resumed bool) error {
	if resumed {
		if err := w.cluster.identity.check(ctx); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stopAudits := func() {}
	defer func() { stopAudits() }()
	defer cancel(nil)

	// complete is the time up to which every event has arrived.
	complete, request := w.listedAt, w.ask(ctx)
	defer func() { request.close() }()
	for first := true; ; first = false {
		<-request.answered
		if request.err != nil {
			return request.err
		}
		w.timing.observeLatency(request.answeredAt.Sub(request.askedAt))
		if resuming := first && resumed; resuming && w.onResume != nil {
			w.onResume()
		} else if !resuming && request.answeredAt.Sub(complete) >= maxGap {
			return errInterrupted
		}
		if first {
			stopAudits = w.startAudits(ctx, resumed, cancel)
		}
		var next *watchRequest
		var err error
		complete, next, err = w.follow(ctx, request)
		request.close()
		request = next
		if err != nil {
			return err
		}
		if request == nil {
			request = w.ask(ctx)
		}
	}
}

func (w *watcher[T]) send(ctx context.Context, event watch.Event) bool {
	select {
	case w.events <- event:
		return true
	case <-ctx.Done():
		return false
	}
}
