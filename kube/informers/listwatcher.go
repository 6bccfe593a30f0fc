package informers

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
)

const (
	// absentPoll is how often a resource whose CRD is missing is looked for.
	absentPoll = 3 * time.Second
	// forbiddenPoll is longer, because each refusal is a line in the server's audit log.
	forbiddenPoll = 15 * time.Second
)

// listWatcher lists and watches one resource for a reflector. A reflector hides
// most failures, so the listWatcher retries them itself and reports them to its
// status. The reflector sees one complete list, and then one watch that lasts
// until the cache needs a new list.
type listWatcher[T kube.Object] struct {
	Options[T]
	cluster  *Cluster
	resource string
	status   *StreamStatus
	list     listFunc
	watch    func(context.Context, metav1.ListOptions) (watch.Interface, error)
	// cache is what the reflector fills, for the audit to compare with the server.
	cache auditedCache[T]

	// newCollector, if set, is called for each attempt at a list. Its result turns the objects into the
	// list's items as they arrive, with nil for those to leave out.
	newCollector func() func(T) (runtime.Object, error)
	// checkSize, if set, fails once the cache has grown too large.
	checkSize func() error
	// onListing, if set, is called before each attempt at a list.
	onListing func()
	// onResume, if set, is called before the first event of a watch that was interrupted.
	onResume func()
	// onVerified, if set, is told when events may have been missed, and when an audit has shown that none was.
	onVerified func(bool)
	// onInterrupt holds the callbacks of Informer.OnInterrupt.
	onInterrupt []func()
	// onInstall, if set, is called when a missing CRD has been installed.
	onInstall func()

	// listedAt is when the latest list ended.
	listedAt time.Time
	timing   watchTiming
	// missing is true from a list that found no CRD until the resource is served.
	missing atomic.Bool
}

func newListWatcher[T kube.Object, List runtime.Object, R Reader[T, List]](
	c *Cluster, resource string, client func(string) R, opts Options[T],
) *listWatcher[T] {
	reader := client(opts.Namespace)
	lw := &listWatcher[T]{
		Options: opts, cluster: c, resource: resource, status: c.NewStream(resource), watch: reader.Watch,
		list: listWithTimeout(reader.List),
	}
	offerConsistentRead(lw, client)
	return lw
}

// forReflector returns the listWatcher with streamed lists turned off. A streamed list
// starts from the last version that was seen, which a restored server doesn't have.
func (lw *listWatcher[T]) forReflector() cache.ListerWatcher {
	return cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: lw.listAll, WatchFuncWithContext: lw.startWatch,
	}, lw)
}

// IsWatchListSemanticsUnSupported is how client-go asks about streamed lists.
func (*listWatcher[T]) IsWatchListSemanticsUnSupported() bool { return true }

// listAll returns all pages as one list, and fails only if ctx ends. It ignores
// the reflector's options: version "0" would let a lagging server answer.
func (lw *listWatcher[T]) listAll(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	for backoff := kube.Reconnect; ; {
		list, err := lw.tryList(ctx)
		if err == nil {
			lw.listedAt = time.Now()
			if !lw.status.get().loaded {
				// After a later list, the watcher reports this, once the cache has stored the
				// list.
				lw.status.Current()
			}
			return list, nil
		}
		if err := lw.backOff(ctx, &backoff, "list", err); err != nil {
			return nil, err
		}
	}
}

func (lw *listWatcher[T]) tryList(ctx context.Context) (_ *metav1.List, err error) {
	if err := lw.cluster.identity.check(ctx); err != nil {
		return nil, err
	}
	lw.status.Listing()
	lw.interrupted()
	if lw.onListing != nil {
		lw.onListing()
	}
	list := &metav1.List{}
	collect := func(obj T) (runtime.Object, error) { return obj, nil }
	restart := func() {
		list.Items = nil
		if lw.newCollector != nil {
			collect = lw.newCollector()
		}
	}
	restart()
	list.ResourceVersion, err = lw.scan(ctx, restart, func(obj T) error {
		lw.trim(obj)
		item, err := collect(obj)
		if item != nil {
			list.Items = append(list.Items, runtime.RawExtension{Object: item})
		}
		return err
	})
	if lw.isAbsent(err) {
		lw.missing.Store(true)
		return &metav1.List{}, nil
	}
	if err == nil {
		lw.installed()
	}
	return list, err
}

func (lw *listWatcher[T]) narrow(opts metav1.ListOptions) metav1.ListOptions {
	if lw.Selector != nil {
		opts.LabelSelector = lw.Selector.String()
	}
	if lw.Name != "" {
		opts.FieldSelector = "metadata.name=" + lw.Name
	} else if lw.ExceptNamespace != "" {
		opts.FieldSelector = "metadata.namespace!=" + lw.ExceptNamespace
	}
	return opts
}

// trim removes the unused fields from an object that is not in the cache yet.
func (lw *listWatcher[T]) trim(obj T) {
	// A custom resource has its kind in a list and not in a watch, which the
	// audit would take for a difference.
	obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	if !lw.KeepManagedFields {
		obj.SetManagedFields(nil)
	}
	if lw.Trim != nil {
		lw.Trim(obj)
	}
}

func (lw *listWatcher[T]) reportVerified(verified bool) {
	if lw.onVerified != nil {
		lw.onVerified(verified)
	}
}

func (lw *listWatcher[T]) interrupted() {
	for _, f := range lw.onInterrupt {
		f()
	}
}

// isAbsent reports whether an error means that an optional CRD is not installed, or that
// an optional permission is missing.
func (lw *listWatcher[T]) isAbsent(err error) bool {
	if report := lw.cluster.OnForbidden; report != nil && apierrors.IsForbidden(err) {
		report(Forbidden{lw.cluster.Name, lw.resource, lw.Namespace, lw.Name, lw.Optional})
		return true
	}
	return lw.Optional && apierrors.IsNotFound(err) || lw.IfAllowed && apierrors.IsForbidden(err)
}

func (lw *listWatcher[T]) installed() {
	if lw.missing.Swap(false) && lw.onInstall != nil {
		lw.onInstall()
	}
}

// awaitInstall returns an error that makes the reflector list again, once the
// resource is served.
func (lw *listWatcher[T]) awaitInstall(ctx context.Context) error {
	lw.status.Current()
	pause := absentPoll
	if lw.IfAllowed {
		pause = forbiddenPoll
	}
	for {
		if err := kube.Pause(ctx, pause); err != nil {
			return err
		}
		switch _, err := lw.list(ctx, lw.narrow(metav1.ListOptions{Limit: 1})); {
		case err == nil:
			return apierrors.NewResourceExpired(lw.resource + " is served now")
		case lw.isAbsent(err):
			lw.status.Current()
		default:
			_ = lw.backOff(ctx, &wait.Backoff{}, "list", err) // The next pause returns the error if ctx has ended.
		}
	}
}

// backOff reports a failure and waits before the next attempt. It fails only if
// ctx ends.
func (lw *listWatcher[T]) backOff(ctx context.Context, backoff *wait.Backoff, verb string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	lw.fail(verb, err)
	return kube.Pause(ctx, max(backoff.Step(), retryAfter(err)))
}

func (lw *listWatcher[T]) fail(verb string, err error) {
	lw.status.Fail(fmt.Errorf("%s %s: %w", verb, lw.resource, err))
}

// isExpired reports whether the server can't continue from our version.
func isExpired(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}
