package writer

import (
	"context"
	"errors"
	"slices"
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
}

// IsOutputOf reports whether a Service, which may be nil, has the ownership labels
// of one controller of this installation.
func (o Options) IsOutputOf(controller string, svc *corev1.Service) bool {
	return svc != nil && meta.IsOwnedBy(svc, o.Instance) && svc.Labels[meta.LabelController] == controller
}

// Writer makes the local cluster's Services and EndpointSlices match plans.
// docs/architecture.md lists its promises. Every write is conditional on the
// version or the UID that it was decided on, so a stale cache costs a retry and
// never a foreign object.
//
// Calls for different origins may run concurrently; those for one must not.
type Writer struct {
	Options
	client client
	// namespace is the only one that may be written, or "" for all.
	namespace string
	services  *MutationCache[*corev1.Service]
	slices    *MutationCache[*discoveryv1.EndpointSlice]
	// namespaces is nil when the daemon is confined to one.
	namespaces *informers.Informer[*corev1.Namespace]
	// waiting has the origins that wait for a Service's name to be free or for a
	// namespace to exist. A name without a namespace is that of a namespace.
	waiting  queue.Dependencies[meta.Origin, cache.ObjectName]
	changed  func(origin meta.Origin, echo bool)
	backoff  *overwriteBackoff
	throttle *writeThrottle
}

// New adds the writer's informers to the local cluster. While live writes
// are slow, at most bulkSlots others are under way. changed is told of each
// origin that should be planned again; echo is true if the cause is our own
// write or a listing.
func New(local *informers.Cluster, opts Options, bulkSlots int, changed func(origin meta.Origin, echo bool)) *Writer {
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

// Slices returns the EndpointSlices of an origin, as of our latest write.
func (w *Writer) Slices(origin meta.Origin) []*discoveryv1.EndpointSlice { return w.slices.of(origin) }

// Owns reports whether an object of any kind bears the marks of an origin.
func (w *Writer) Owns(origin meta.Origin, obj metav1.Object) bool {
	marked, ok := meta.OriginOf(obj)
	return ok && marked == origin && meta.IsOwnedBy(obj, w.Instance)
}

// SetOwnership gives an object of another kind the marks of an origin and the wanted
// keys, as on a Service. It replaces meta's maps and doesn't change them.
func (w *Writer) SetOwnership(origin meta.Origin, meta *metav1.ObjectMeta, labels, annotations map[string]string) {
	(&reconciliation{Writer: w, origin: origin}).mergeMeta(meta, labels, annotations)
}

// Keys returns the keys for which a producer has a Service or a slice.
func (w *Writer) Keys(producer meta.Producer) sets.Set[cache.ObjectName] {
	return sets.New(w.services.keys(producer)...).Insert(w.slices.keys(producer)...)
}

// Count returns how many Services a producer has.
func (w *Writer) Count(producer meta.Producer) int { return w.services.count(producer) }

// Producers returns all that have a Service, whether they still run or not.
func (w *Writer) Producers() []meta.Producer { return w.services.producers() }

// Forget ends the waits of a producer that has stopped.
func (w *Writer) Forget(producer meta.Producer) {
	for _, origin := range w.waiting.Keys() {
		if origin.Producer == producer {
			w.waiting.Set(origin, nil)
		}
	}
}

// wake has the origins that wait for a name planned again.
func (w *Writer) wake(name cache.ObjectName) {
	for _, origin := range w.waiting.Dependents(name) {
		w.changed(origin, true)
	}
}

// Apply makes wanted the whole output of an origin, as far as trust allows. A
// failure with one Service doesn't stop the work on the others.
func (w *Writer) Apply(ctx context.Context, origin meta.Origin, wanted []meta.DesiredService, trust Trust) (Result, error) {
	p := &reconciliation{Writer: w, origin: origin, trust: trust}
	w.waiting.Set(origin, nil)
	var errs []error
	for _, want := range wanted {
		errs = append(errs, p.apply(ctx, want))
	}
	if len(p.result.Services) == len(wanted) {
		w.waiting.Set(origin, nil)
	}
	// After a rename, the old name stays until the new one works.
	if err := errors.Join(errs...); err != nil || p.lacksEndpoints || len(wanted) > 0 && len(p.result.Services) == 0 {
		err = errors.Join(err, p.updateReplaced(ctx, wanted))
		return p.result, err
	}
	err := p.removeUnwanted(ctx, wanted)
	return p.result, err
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

func (p *reconciliation) apply(ctx context.Context, want meta.DesiredService) error {
	name := cache.MetaObjectToName(want.Service)
	if want.Requires != "" && meta.FindService(p.result.Services, cache.NewObjectName(name.Namespace, want.Requires)) == nil &&
		meta.FindService(p.Services(p.origin), name) == nil {
		return nil
	}
	if ready, err := p.ensureNamespace(ctx, name); !ready {
		return err
	}
	svc, err := p.ensureService(ctx, want)
	if svc == nil {
		return err
	}
	p.result.Services = append(p.result.Services, svc)
	// Endpoints must keep moving also while a change of the Service fails.
	problems := len(p.result.Problems)
	if err := errors.Join(err, p.ensureSlices(ctx, svc, want)); err != nil {
		return err
	}
	// The predecessor's endpoints go only once all of ours are in place.
	if slices.ContainsFunc(p.result.Problems[problems:], func(p meta.Problem) bool { return p.Reason != meta.ReasonAddressDropped }) {
		p.lacksEndpoints = p.lacksEndpoints || !p.staysReady(svc, nil, nil)
		return nil
	}
	return p.removeOldEndpoints(ctx, svc)
}

// updateReplaced keeps the Services current that stay only because their
// replacements can't be made. It never creates one.
func (p *reconciliation) updateReplaced(ctx context.Context, wanted []meta.DesiredService) error {
	var errs []error
	for _, want := range wanted {
		for _, old := range want.Replaces {
			current := meta.FindService(p.Services(p.origin), cache.MetaObjectToName(old.Service))
			if current != nil && current.DeletionTimestamp == nil && !needsRecreation(current, old.Service) {
				_, err := p.writeService(ctx, current, old)
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(errs...)
}

func (p *reconciliation) removeUnwanted(ctx context.Context, wanted []meta.DesiredService) error {
	isWanted := func(name cache.ObjectName) bool {
		return slices.ContainsFunc(wanted, func(want meta.DesiredService) bool { return cache.MetaObjectToName(want.Service) == name })
	}
	for _, svc := range p.services.of(p.origin) {
		if !isWanted(cache.MetaObjectToName(svc)) && svc.DeletionTimestamp == nil && p.isTrusted(Confirmed) {
			if err := p.services.Delete(ctx, p.origin, svc); err != nil {
				return err
			}
		}
	}
	for _, slice := range p.slices.of(p.origin) {
		if !isWanted(parentOf(slice)) && p.isTrusted(Confirmed) {
			if err := p.slices.Delete(ctx, p.origin, slice); err != nil {
				return err
			}
		}
	}
	return nil
}

// isTrusted reports whether the pass has the trust that a step needs, and notes it in
// the result if not.
func (p *reconciliation) isTrusted(needed Trust) bool {
	p.result.Withheld = p.result.Withheld || p.trust < needed
	return p.trust >= needed
}

func (p *reconciliation) report(reason, format string, args ...any) {
	p.result.Problems = append(p.result.Problems, meta.Problemf(reason, format, args...))
}

func (p *reconciliation) retryAt(t time.Time) { p.result.RetryAt = kube.Earliest(p.result.RetryAt, t) }

// rejectedRetry is the least time after which a rejected write is tried again.
// Jitter makes it up to twice as long.
const rejectedRetry = 15 * time.Second

// unlessRejected turns the server's verdict that an object is invalid into a
// problem. The write is repeated at a slow pace, because an admission policy
// denies with the same code, and no event tells us when the policy goes.
func (p *reconciliation) unlessRejected(err error) error {
	if apierrors.IsInvalid(err) {
		p.report(meta.ReasonRejected, "%v; correct this at the source, or in the admission policy that denies it", err)
		p.retryAt(time.Now().Add(wait.Jitter(rejectedRetry, 1)))
		return nil
	}
	return err
}

func (p *reconciliation) write(verb, resource string, name cache.ObjectName) Write {
	return Write{Controller: p.origin.Controller, Verb: verb, Resource: resource, Name: name}
}
