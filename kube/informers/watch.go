package informers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// An idle cluster and a dead connection both send nothing. To tell them apart, each watch
// asks the server to end it soon, which only a live server can do. The next watch is also
// authorized again, which reveals a withdrawn permission.
const (
	// watchLength is the shortest timeout of a watch. Jitter adds up to a quarter.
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
	// errShorten ends a watch request so that a short one can follow.
	errShorten = errors.New("the audit needs a short watch")
)

// watcher is the one watch that a reflector sees. It consists of many requests.
type watcher[T kube.Object] struct {
	*listWatcher[T]
	events chan watch.Event
	stop   context.CancelFunc

	mu sync.Mutex
	// version is that of the latest event, or else of the list.
	version string
	// verified is false from an interruption until an audit has passed.
	verified bool
	// audit is nil unless one is under way.
	audit *audit
	// endRequest ends the watch request that is open.
	endRequest context.CancelCauseFunc
}

func (w *watcher[T]) ResultChan() <-chan watch.Event { return w.events }
func (w *watcher[T]) Stop()                          { w.stop() }

func (lw *listWatcher[T]) startWatch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	if lw.missing.Load() {
		if err := lw.awaitInstall(ctx); ctx.Err() == nil {
			return nil, err
		}
		return watch.NewFake(), nil // The reflector would log the context's end as a failure.
	}
	ctx, stop := context.WithCancel(ctx)
	w := &watcher[T]{listWatcher: lw, events: make(chan watch.Event), stop: stop, version: opts.ResourceVersion}
	go func() {
		defer close(w.events)
		if err := w.run(ctx); ctx.Err() == nil {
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
		if ctx.Err() != nil || isExpired(err) || w.isAbsent(err) {
			return err
		}
		if w.verified {
			backoff = kube.Reconnect
		}
		if !errors.Is(err, errInterrupted) {
			w.fail("watch", err)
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
	complete := w.listedAt
	for first := true; ; first = false {
		var err error
		complete, err = w.request(ctx, func() error {
			if resuming := first && resumed; resuming && w.onResume != nil {
				w.onResume()
			} else if !resuming && time.Since(complete) >= maxGap {
				return errInterrupted
			}
			if first {
				stopAudits = w.startAudits(ctx, resumed, cancel)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
}

// request makes one watch request, and calls opened once the server has accepted
// it. It returns the time up to which every event has arrived.
func (w *watcher[T]) request(ctx context.Context, opened func() error) (complete time.Time, _ error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	length := wait.Jitter(watchLength, 0.25).Truncate(time.Second)
	w.mu.Lock()
	waiting := w.audit.ifWaiting()
	if waiting != nil {
		length = shortWatchLength
	}
	opts := w.narrow(metav1.ListOptions{ResourceVersion: w.version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(length.Seconds()))})
	w.endRequest = nil
	w.mu.Unlock()
	defer time.AfterFunc(length+watchGrace, func() { cancel(errSilent) }).Stop()

	stream, err := w.watch(ctx, opts)
	if err != nil {
		return time.Time{}, cmp.Or(context.Cause(ctx), err)
	}
	defer stream.Stop()
	began := time.Now()
	w.mu.Lock()
	w.endRequest = cancel
	w.mu.Unlock()
	if err := opened(); err != nil {
		return time.Time{}, err
	}

	changes, err := w.relay(ctx, stream.ResultChan())
	switch lasted := time.Since(began); {
	case errors.Is(err, errShorten):
		return time.Now(), nil
	case err != nil:
		return time.Time{}, err
	case lasted < minWatchLength: // client-go turns a timeout or a reset into an empty watch.
		return time.Time{}, errClosedEarly
	case lasted < length-time.Second || lasted > length+maxGap:
		return time.Time{}, errInterrupted
	}

	w.mu.Lock()
	// A server ends a watch on time even if it has more to send. So the watch has caught up
	// only if it was idle or has reached the audit's version.
	if waiting != nil && (changes == 0 || !meta.IsNewer(waiting.version, w.version)) {
		waiting.caughtUp = true
	}
	verified := w.verified
	w.mu.Unlock()
	if verified {
		w.status.Current()
	}
	return began.Add(length), nil
}

// relay sends events on to the reflector until the stream ends. It returns the number of
// events other than bookmarks.
func (w *watcher[T]) relay(ctx context.Context, stream <-chan watch.Event) (changes int, _ error) {
	for {
		var event watch.Event
		var open bool
		select {
		case event, open = <-stream:
		case <-ctx.Done():
		}
		if !open || ctx.Err() != nil {
			return changes, context.Cause(ctx)
		}
		obj, ok := event.Object.(T)
		if !ok {
			return changes, apierrors.FromObject(event.Object)
		}
		version, name := obj.GetResourceVersion(), cache.MetaObjectToName(obj)
		if event.Type != watch.Bookmark {
			changes++
			w.trim(obj)
		}
		if !w.send(ctx, event) {
			return changes, context.Cause(ctx)
		}
		w.mu.Lock()
		if w.version = version; w.audit != nil && event.Type != watch.Bookmark {
			w.audit.changed[name] = version
		}
		w.mu.Unlock()
		if w.checkSize != nil {
			if err := w.checkSize(); err != nil {
				return changes, apierrors.NewResourceExpired(err.Error())
			}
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
