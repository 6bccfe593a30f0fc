package informers

import (
	"cmp"
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// watchRequest is one of the requests that a watcher consists of.
type watchRequest struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	// silence ends a request that the server has not ended in time.
	silence *time.Timer
	// from is the version after which the request asks for events.
	from   string
	length time.Duration
	// waiting is the audit that the request was made short for, or nil.
	waiting *audit
	askedAt time.Time
	// changes counts the events other than bookmarks.
	changes int

	// answered is closed once the fields below it are set.
	answered   chan struct{}
	answeredAt time.Time
	stream     watch.Interface
	err        error
}

// ask makes a request, and waits for the server's answer.
func (w *watcher[T]) ask(ctx context.Context) *watchRequest {
	r := w.newRequest(ctx)
	w.submit(r)
	return r
}

// askEarly makes a request while another is still being read, and doesn't wait.
func (w *watcher[T]) askEarly(ctx context.Context) *watchRequest {
	r := w.newRequest(ctx)
	go w.submit(r)
	return r
}

func (w *watcher[T]) newRequest(ctx context.Context) *watchRequest {
	r := &watchRequest{length: w.timing.length(), askedAt: time.Now(), answered: make(chan struct{})}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	w.mu.Lock()
	r.from, r.waiting = w.version, w.audit.ifWaiting()
	w.mu.Unlock()
	if r.waiting != nil {
		r.length = min(r.length, (shortWatchLength + w.timing.overlap()).Truncate(time.Second))
	}
	r.silence = time.AfterFunc(r.length+watchGrace, func() { r.cancel(errSilent) })
	return r
}

func (w *watcher[T]) submit(r *watchRequest) {
	defer close(r.answered)
	opts := w.narrow(metav1.ListOptions{
		ResourceVersion: r.from, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(r.length.Seconds())),
	})
	r.stream, r.err = w.watch(r.ctx, opts)
	if r.err != nil {
		r.err = cmp.Or(context.Cause(r.ctx), r.err)
	}
	r.answeredAt = time.Now()
}

// close ends a request, which may be nil.
func (r *watchRequest) close() {
	if r == nil {
		return
	}
	r.silence.Stop()
	r.cancel(nil)
	<-r.answered
	if r.err == nil {
		r.stream.Stop()
	}
}

// errReplacedByShort means that a request was given up for the short one that an audit needs.
var errReplacedByShort = errors.New("the audit needs a short watch")

// follow relays the events of an accepted request until it ends. It returns the time up to which
// every event has arrived, and the next request if that was asked for early.
func (w *watcher[T]) follow(ctx context.Context, r *watchRequest) (complete time.Time, next *watchRequest, _ error) {
	next, err := w.relay(ctx, r)
	ended, due := time.Now(), r.answeredAt.Add(r.length)
	// The server's own timer began at some moment between the request and its answer.
	lasted, early := ended.Sub(r.answeredAt), ended.Before(r.askedAt.Add(r.length-time.Second))
	switch {
	case errors.Is(err, errReplacedByShort):
		return ended, next, nil
	case early && (err == nil || kube.IsBrokenWatch(err)) && lasted >= minCutLength &&
		!w.cluster.consistent.status.failing():
		// If the server is gone, the next request shows that at once.
		w.timing.observeCut(lasted)
		return time.Time{}, next, errInterrupted
	case err != nil:
		return time.Time{}, next, err
	case lasted < minWatchLength: // client-go turns a timeout or a reset into an empty watch.
		return time.Time{}, next, errClosedEarly
	case early || ended.After(due.Add(maxGap)):
		return time.Time{}, next, errInterrupted
	}

	w.mu.Lock()
	// A server ends a watch on time even if it has more to send. So the watch has caught up
	// only if it was idle or has reached the audit's version.
	if r.waiting != nil && (r.changes == 0 || !meta.IsNewer(r.waiting.version, w.version)) {
		r.waiting.caughtUp = true
	}
	verified := w.verified
	w.mu.Unlock()
	if verified {
		w.status.Current()
	}
	return kube.Earliest(ended, due), next, nil
}

// relay sends a request's events on to the reflector until it ends. Meanwhile it asks for the next
// request, if that takes long to be accepted or an audit needs a short one.
func (w *watcher[T]) relay(ctx context.Context, r *watchRequest) (next *watchRequest, _ error) {
	var askNext <-chan time.Time
	if overlap := w.timing.overlap(); overlap > 0 {
		askNext = time.After(time.Until(r.answeredAt.Add(r.length - overlap)))
	}
	var shortAnswered <-chan struct{}
	// A request that overlaps with the one before it repeats that one's last events.
	relayed := w.version
	for {
		select {
		case <-r.ctx.Done():
			return next, context.Cause(r.ctx)
		case <-askNext:
			next = w.askEarly(ctx)
		case <-w.shorten:
			w.mu.Lock()
			waiting := w.audit.ifWaiting()
			w.mu.Unlock()
			if waiting != nil && waiting != r.waiting {
				next.close()
				next = w.askEarly(ctx)
				askNext, shortAnswered = nil, next.answered
			}
		case <-shortAnswered:
			return next, errReplacedByShort
		case event, open := <-r.stream.ResultChan():
			if !open || r.ctx.Err() != nil {
				return next, context.Cause(r.ctx)
			}
			obj, ok := event.Object.(T)
			if !ok {
				return next, apierrors.FromObject(event.Object)
			}
			if event.Type != watch.Bookmark {
				r.changes++
			}
			if r.from != relayed && !meta.IsNewer(obj.GetResourceVersion(), relayed) {
				continue
			}
			if err := w.deliver(r.ctx, event.Type, obj); err != nil {
				return next, err
			}
		}
	}
}

// deliver sends one event on to the reflector, and records its version.
func (w *watcher[T]) deliver(ctx context.Context, kind watch.EventType, obj T) error {
	version, name := obj.GetResourceVersion(), cache.MetaObjectToName(obj)
	if kind != watch.Bookmark {
		w.trim(obj)
	}
	if !w.send(ctx, watch.Event{Type: kind, Object: obj}) {
		return context.Cause(ctx)
	}
	w.mu.Lock()
	w.version = version
	if w.audit != nil && kind != watch.Bookmark {
		w.audit.changed[name] = version
	}
	w.mu.Unlock()
	if w.checkSize != nil {
		if err := w.checkSize(); err != nil {
			return apierrors.NewResourceExpired(err.Error())
		}
	}
	return nil
}
