package kube

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

const (
	// requestTimeout bounds any request but a watch.
	requestTimeout = 45 * time.Second
	pageSize       = 500
	// absentPoll is how often a resource whose CRD is missing is looked for.
	absentPoll = 3 * time.Second
)

// Reconnect paces the attempts to reach a server. The reflector's own backoff
// grows to a minute, which would leave endpoints stale long after an outage.
var Reconnect = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.25, Steps: 5, Cap: 3 * time.Second}

// feed lists and watches one resource for a reflector. A reflector hides most
// failures, so the feed retries them itself and tells its probe.
type feed[T Object] struct {
	Options[T]
	resource string
	probe    *Probe
	list     func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch    func(context.Context, metav1.ListOptions) (watch.Interface, error)
	// admit must succeed before anything is listed.
	admit func(context.Context) error
	// keep, if set, drops objects from a listing as they arrive.
	keep func(T) bool
	// onListing, if set, is called before each attempt at a listing.
	onListing func()

	// lifetime ends with the cluster. A reflector lists with a context that
	// never ends.
	lifetime context.Context
	// absent is true after a listing found that the CRD is not installed.
	absent bool
	// missing lasts from such a listing until the resource is seen to be served.
	missing atomic.Bool
	// onInstall, if set, is called when missing ends.
	onInstall func()
}

func (f *feed[T]) listWatch() cache.ListerWatcher {
	return &cache.ListWatch{ListWithContextFunc: f.listPage, WatchFuncWithContext: f.open}
}

func (f *feed[T]) listPage(_ context.Context, opts metav1.ListOptions) (page runtime.Object, err error) {
	// Version "0" would let a lagging server answer, and turns paging off.
	opts.ResourceVersion, opts.Limit = "", pageSize
	err = f.retry(f.lifetime, "list", apierrors.IsResourceExpired, func() error {
		if opts.Continue == "" {
			if err := f.beginListing(); err != nil {
				return err
			}
		}
		page, err = f.listOnce(f.lifetime, opts)
		if f.absent = f.Optional && apierrors.IsNotFound(err); f.absent {
			f.missing.Store(true)
			page = &metav1.List{}
			return nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var kept []runtime.Object
	if err := meta.EachListItem(page, func(item runtime.Object) error {
		if f.accept(item, true) {
			kept = append(kept, item)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	return page, meta.SetList(page, kept)
}

func (f *feed[T]) listOnce(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return f.list(ctx, f.narrow(opts))
}

func (f *feed[T]) beginListing() error {
	if err := f.admit(f.lifetime); err != nil {
		return err
	}
	f.probe.Listing()
	if f.onListing != nil {
		f.onListing()
	}
	return nil
}

func (f *feed[T]) narrow(opts metav1.ListOptions) metav1.ListOptions {
	if f.Selector != nil {
		opts.LabelSelector = f.Selector.String()
	}
	if f.Name != "" {
		opts.FieldSelector = "metadata.name=" + f.Name
	}
	return opts
}

// accept trims an object, or reports that it is not worth caching.
func (f *feed[T]) accept(item runtime.Object, listed bool) bool {
	obj, ok := item.(T)
	if !ok {
		return true // the reflector reports it
	}
	if listed && f.keep != nil && !f.keep(obj) {
		return false
	}
	if !f.KeepManagedFields {
		obj.SetManagedFields(nil)
	}
	if f.Trim != nil {
		f.Trim(obj)
	}
	return true
}

// open starts a watch, which may begin with a streamed listing.
func (f *feed[T]) open(ctx context.Context, opts metav1.ListOptions) (w watch.Interface, err error) {
	listing := opts.SendInitialEvents != nil
	if f.absent && !listing {
		return nil, f.awaitInstall(ctx)
	}
	// These errors tell the reflector to list, in the way that the server can.
	callsForList := func(err error) bool {
		return isExpired(err) || f.Optional && apierrors.IsNotFound(err) ||
			listing && (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsInternalError(err))
	}
	err = f.retry(ctx, "watch", callsForList, func() error {
		if listing {
			if err := f.beginListing(); err != nil {
				return err
			}
			f.absent = false
		}
		w, err = f.stream(ctx, f.narrow(opts), listing)
		return err
	})
	return w, err
}

// awaitInstall returns an error that makes the reflector list again, once the
// resource is served.
func (f *feed[T]) awaitInstall(ctx context.Context) error {
	f.probe.OK()
	err := wait.PollUntilContextCancel(ctx, absentPoll, false, func(ctx context.Context) (bool, error) {
		err := f.retry(ctx, "list", apierrors.IsNotFound, func() error {
			_, err := f.listOnce(ctx, metav1.ListOptions{Limit: 1})
			return err
		})
		if apierrors.IsNotFound(err) {
			f.probe.OK()
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return err
	}
	if f.missing.Store(false); f.onInstall != nil {
		f.onInstall()
	}
	return apierrors.NewResourceExpired(f.resource + " is served now")
}

// retry calls attempt until it succeeds or fails with a final error.
func (f *feed[T]) retry(ctx context.Context, verb string, final func(error) bool, attempt func() error) error {
	for backoff := Reconnect; ; {
		err := attempt()
		if err == nil || final(err) || ctx.Err() != nil {
			return err
		}
		f.fail(verb, err)
		if err := pause(ctx, max(backoff.Step(), RetryAfter(err))); err != nil {
			return err
		}
	}
}

func (f *feed[T]) fail(verb string, err error) {
	f.probe.Fail(fmt.Errorf("%s %s: %w", verb, f.resource, err))
}

// isExpired reports whether the server can't resume from our version.
func isExpired(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}
