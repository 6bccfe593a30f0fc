package kube

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
)

// An idle cluster and a dead link both send nothing. To tell them apart the
// server is asked to end each watch soon: a live one does, a dead one can't.
// The next watch is also authorized anew, which reveals a withdrawn permission.
const (
	watchLength  = 20 * time.Second // plus up to a quarter
	watchGrace   = 10 * time.Second
	silenceLimit = watchLength + watchLength/4 + watchGrace
	// settle is how long a watch must last to prove recovery. A server that
	// can't resume accepts the watch first and sends its refusal as an event.
	settle = 300 * time.Millisecond
)

var (
	errSilent      = errors.New("the connection is open, but the server has gone silent")
	errClosedEarly = errors.New("the connection was closed without an answer")
)

// stream opens one watch that may not stay silent for longer than silenceLimit.
func (f *feed[T]) stream(parent context.Context, opts metav1.ListOptions, listing bool) (watch.Interface, error) {
	if !listing { // a large listing may need longer; relay ends that watch
		opts.TimeoutSeconds = ptr.To(int64(wait.Jitter(watchLength, 0.25).Seconds()))
	}
	ctx, cancel := context.WithCancelCause(parent)
	watchdog := time.AfterFunc(silenceLimit, func() { cancel(errSilent) })
	upstream, err := f.watch(ctx, opts)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if _, real := upstream.(*watch.StreamWatcher); err == nil && !real {
		// client-go turns a timeout or a reset into an empty watch.
		err = errClosedEarly
	}
	if err != nil {
		watchdog.Stop()
		cancel(err)
		return nil, err
	}

	events := make(chan watch.Event)
	downstream := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer upstream.Stop()
		defer watchdog.Stop()
		defer cancel(nil)
		f.relay(ctx, upstream.ResultChan(), events, downstream.StopChan(), watchdog, listing)
		if errors.Is(context.Cause(ctx), errSilent) {
			f.fail("watch", errSilent)
		}
	}()
	return downstream, nil
}

// relay passes events on until either side ends, and reads the evidence in them.
func (f *feed[T]) relay(ctx context.Context, in <-chan watch.Event, out chan<- watch.Event, stop <-chan struct{}, watchdog *time.Timer, listing bool) {
	var settled, finished <-chan time.Time
	if !listing {
		settled = time.After(settle)
	}
	for {
		var event watch.Event
		var open bool
		select {
		case <-settled:
			f.probe.OK()
			continue
		case <-finished:
			return
		case <-stop:
			return
		case event, open = <-in:
		}
		if !open || ctx.Err() != nil {
			return
		}
		watchdog.Reset(silenceLimit)

		switch event.Type {
		case watch.Error:
			settled = nil
			if !listing && f.noteWatchError(apierrors.FromObject(event.Object)) {
				// Resuming is cheaper than the relist that this event would cause,
				// and keeps deletions apart.
				return
			}
		case watch.Bookmark:
			if obj, ok := event.Object.(T); ok && listing && obj.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true" {
				listing, settled, finished = false, time.After(settle), time.After(watchLength)
			}
		default:
			if !f.accept(event.Object, listing) {
				continue
			}
		}
		select {
		case out <- event:
		case <-stop:
			return
		}
	}
}

// noteWatchError tells the probe of an error event, and reports whether it only
// says that the connection broke.
func (f *feed[T]) noteWatchError(err error) (broke bool) {
	broke = apierrors.HasStatusCause(err, "ClientWatchDecoding")
	if broke || !isExpired(err) {
		f.fail("watch", err)
	}
	return broke
}
