package writer

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/queue"
)

// Options are the flags that the writer obeys.
type Options struct {
	Instance         string
	DryRun           bool
	Adopt            bool
	CreateNamespaces bool
	WriteEndpoints   bool
}

// IsOutputOf reports whether a Service, which may be nil, has the ownership labels
// of one controller of this installation.
func (o Options) IsOutputOf(controller string, svc *corev1.Service) bool {
	return svc != nil && meta.IsOwnedBy(svc, o.Instance) && svc.Labels[meta.LabelController] == controller
}

// Writer makes the local cluster's Services and EndpointSlices match plans.
// docs/architecture.md lists its promises. Every write is conditional on the resource
// version or UID in the cache, so an outdated cache causes a retry and never changes
// someone else's object.
//
// Calls for different origins may run concurrently; those for one origin must not.
type Writer struct {
	Options
	client client
	// namespace is the only one that may be written, or "" for all.
	namespace string
	services  *MutationCache[*corev1.Service]
	slices    *MutationCache[*discoveryv1.EndpointSlice]
	// endpoints is nil without --write-endpoints.
	endpoints *MutationCache[*endpointsObject]
	// oldSlices finds the slices that an old tool has left, by their Service.
	oldSlices       func(service string) []*discoveryv1.EndpointSlice
	warnOfEndpoints sync.Once
	// namespaces is nil when the daemon is confined to one.
	namespaces *informers.Informer[*corev1.Namespace]
	// waiting has the origins that wait for a Service's name to be free or for a
	// namespace to exist. A name without a namespace is that of a namespace.
	waiting  queue.Dependencies[meta.Origin, cache.ObjectName]
	changed  func(origin meta.Origin, bulk bool)
	backoff  *overwriteBackoff
	throttle *writeThrottle
}

// New adds the writer's informers to the local cluster. changed is called for each origin that
// should be planned again. Its argument bulk is false only if someone else has just changed the
// origin's output.
func New(local *informers.Cluster, opts Options, bulkSlots BulkSlots, changed func(origin meta.Origin, bulk bool)) *Writer {
	// All Services are cached, or name conflicts would be invisible.
	services := local.Services(labels.Everything())
	ownSlices := informers.Inform(local, "endpointslices", local.Client.DiscoveryV1().EndpointSlices, informers.Options[*discoveryv1.EndpointSlice]{
		Selector: meta.OwnSliceSelector(opts.Instance),
		Trim:     informers.CompactSlice,
	})
	w := &Writer{
		Options:   opts,
		client:    local.Client,
		namespace: local.Namespace,
		changed:   changed,
		backoff:   newOverwriteBackoff(),
		throttle:  newWriteThrottle(bulkSlots),
	}
	w.services = NewMutationCache(w, services, w.client.CoreV1().Services, func(c informers.Change[*corev1.Service]) { w.wake(c.Name) })
	w.slices = NewMutationCache(w, ownSlices, w.client.DiscoveryV1().EndpointSlices, func(informers.Change[*discoveryv1.EndpointSlice]) {})
	w.watchOldSlices(local)
	if opts.WriteEndpoints {
		w.watchEndpoints(local)
	}
	if local.Namespace == "" {
		client := func(string) typedcorev1.NamespaceInterface { return local.Client.CoreV1().Namespaces() }
		w.namespaces = informers.Inform(local, "namespaces", client, informers.Options[*corev1.Namespace]{
			Trim: func(ns *corev1.Namespace) { ns.Labels, ns.Annotations = nil, nil },
		})
		w.namespaces.OnChange(func(c informers.Change[*corev1.Namespace]) { w.wake(c.Name) })
	}
	return w
}

// Services returns the Services of an origin, as of our latest write.
func (w *Writer) Services(origin meta.Origin) []*corev1.Service { return w.services.of(origin) }

// Service returns the local Service of a name, whoever made it, or nil.
func (w *Writer) Service(name cache.ObjectName) *corev1.Service { return w.services.Get(name) }

// AllServices returns every local Service, whoever made it.
func (w *Writer) AllServices() []*corev1.Service { return w.services.List() }

// Slices returns the EndpointSlices of an origin, as of our latest write.
func (w *Writer) Slices(origin meta.Origin) []*discoveryv1.EndpointSlice { return w.slices.of(origin) }

// Owns reports whether an object of any kind has the ownership labels of an origin.
func (w *Writer) Owns(origin meta.Origin, obj metav1.Object) bool {
	labelled, ok := meta.OriginOf(obj)
	return ok && labelled == origin && meta.IsOwnedBy(obj, w.Instance)
}

// SetOwnership gives an object of another kind the ownership labels of an origin and the
// wanted keys, as on a Service. It replaces objectMeta's maps and doesn't change the old
// ones.
func (w *Writer) SetOwnership(origin meta.Origin, objectMeta *metav1.ObjectMeta, labels, annotations map[string]string) {
	(&reconciliation{Writer: w, origin: origin}).mergeMeta(objectMeta, labels, annotations)
}

// Keys returns the keys for which a producer has a Service or a slice.
func (w *Writer) Keys(producer meta.Producer) sets.Set[cache.ObjectName] {
	return sets.New(w.services.keys(producer)...).Insert(w.slices.keys(producer)...)
}

// Count returns how many Services a producer has.
func (w *Writer) Count(producer meta.Producer) int { return w.services.count(producer) }

// Producers returns every producer that has a Service or a slice, whether it still runs or not.
func (w *Writer) Producers() []meta.Producer {
	return sets.New(w.services.producers()...).Insert(w.slices.producers()...).UnsortedList()
}

// Forget stops waking the origins of a producer that has stopped.
func (w *Writer) Forget(producer meta.Producer) {
	for _, origin := range w.waiting.Keys() {
		if origin.Producer == producer {
			w.waiting.Set(origin, nil)
		}
	}
}

// wake queues the origins that wait for a name.
func (w *Writer) wake(name cache.ObjectName) {
	for _, origin := range w.waiting.Dependents(name) {
		w.changed(origin, true)
	}
}

// Apply makes wanted the whole output of an origin, as far as trust allows. A
// failure with one Service doesn't stop the work on the others.
func (w *Writer) Apply(ctx context.Context, origin meta.Origin, wanted []meta.DesiredService, trust Trust) (Result, error) {
	r := &reconciliation{Writer: w, origin: origin, trust: trust}
	w.waiting.Set(origin, nil)
	var errs []error
	for _, want := range wanted {
		errs = append(errs, r.apply(ctx, want))
	}
	if len(r.result.Services) == len(wanted) {
		w.waiting.Set(origin, nil)
	}
	// After a rename, the old name stays until the new one works.
	if err := errors.Join(errs...); err != nil || r.lacksEndpoints || len(wanted) > 0 && len(r.result.Services) == 0 {
		err = errors.Join(err, r.updateReplaced(ctx, wanted), r.detach(ctx, wanted))
		return r.result, err
	}
	err := r.removeUnwanted(ctx, wanted)
	return r.result, err
}

// reconciliation is one call of Apply.
type reconciliation struct {
	*Writer
	origin meta.Origin
	trust  Trust
	result Result
	// lacksEndpoints is true if a problem has left a Service without a ready endpoint.
	lacksEndpoints bool
}

func (r *reconciliation) apply(ctx context.Context, want meta.DesiredService) error {
	if want.Attach {
		return r.attach(ctx, want)
	}
	name := cache.MetaObjectToName(want.Service)
	if want.Requires != "" && meta.FindService(r.result.Services, cache.NewObjectName(name.Namespace, want.Requires)) == nil &&
		meta.FindService(r.Services(r.origin), name) == nil {
		return nil
	}
	if ready, err := r.ensureNamespace(ctx, name); !ready {
		return err
	}
	svc, err := r.ensureService(ctx, want)
	if svc == nil {
		return err
	}
	r.result.Services = append(r.result.Services, svc)
	// The slices are written even if the update of the Service failed, so that endpoints
	// stay current.
	problems := len(r.result.Problems)
	err = errors.Join(err, r.ensureSlices(ctx, svc, want))
	// An old tool's endpoints are replaced only once all of ours are in place.
	complete := err == nil && !slices.ContainsFunc(r.result.Problems[problems:], func(p meta.Problem) bool { return p.Reason != meta.ReasonAddressDropped })
	if complete || r.ownEndpoints(svc) != nil {
		err = errors.Join(err, r.ensureEndpoints(ctx, svc))
	}
	if err != nil || !complete {
		r.lacksEndpoints = r.lacksEndpoints || !r.staysReady(svc, nil, nil)
		return err
	}
	return r.removeOldEndpoints(ctx, svc)
}

// updateReplaced keeps the Services current that stay only because their
// replacements can't be made. It never creates one.
func (r *reconciliation) updateReplaced(ctx context.Context, wanted []meta.DesiredService) error {
	var errs []error
	for _, want := range wanted {
		for _, old := range want.Replaces {
			current := meta.FindService(r.Services(r.origin), cache.MetaObjectToName(old.Service))
			if current != nil && current.DeletionTimestamp == nil && !needsRecreation(current, old.Service) {
				_, err := r.writeService(ctx, current, old)
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(errs...)
}

func (r *reconciliation) removeUnwanted(ctx context.Context, wanted []meta.DesiredService) error {
	for _, svc := range r.services.of(r.origin) {
		if !isWanted(wanted, cache.MetaObjectToName(svc)) && svc.DeletionTimestamp == nil && r.isTrusted(Confirmed) {
			if err := r.services.Delete(ctx, r.origin, svc); err != nil {
				return err
			}
		}
	}
	return r.removeSlices(ctx, wanted, func(*discoveryv1.EndpointSlice) bool { return true })
}

func isWanted(wanted []meta.DesiredService, name cache.ObjectName) bool {
	return slices.ContainsFunc(wanted, func(want meta.DesiredService) bool { return cache.MetaObjectToName(want.Service) == name })
}

// isTrusted reports whether the reconciliation has the trust that a step needs. If not, it
// sets Withheld in the result.
func (r *reconciliation) isTrusted(needed Trust) bool {
	r.result.Withheld = r.result.Withheld || r.trust < needed
	return r.trust >= needed
}

func (r *reconciliation) report(reason, format string, args ...any) {
	r.result.Problems = append(r.result.Problems, meta.Problemf(reason, format, args...))
}

func (r *reconciliation) retryAt(t time.Time) { r.result.RetryAt = kube.Earliest(r.result.RetryAt, t) }

// rejectedRetry is the least time after which a rejected write is tried again.
// Jitter makes it up to twice as long.
const rejectedRetry = 15 * time.Second

// unlessRejected turns an Invalid error into a reported problem, and returns any other
// error. The write is still retried slowly, because an admission policy denies with the
// same code, and no event tells us when the policy is removed.
func (r *reconciliation) unlessRejected(err error) error {
	if apierrors.IsInvalid(err) {
		r.report(meta.ReasonRejected, "%v; correct this at the source, or in the admission policy that denies it", err)
		r.retryAt(time.Now().Add(wait.Jitter(rejectedRetry, 1)))
		return nil
	}
	return err
}
