package informers

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// Relay has the objects of a cluster whose own API server is not read.
type Relay interface {
	// Read makes a consistent read of one object. It returns a NotFound error if the relay has none.
	Read(ctx context.Context, resource string, name cache.ObjectName) (metav1.Object, error)
	// Carries reports whether the relay would have a Service of a name that a selector matches. Otherwise one
	// that it lacks may well exist. The selector may be nil.
	Carries(name cache.ObjectName, selector labels.Selector) bool
	// Slices returns new copies of a Service's slices. complete is false if it has others that can't be read.
	// It is called only from within a method of the Feed.
	Slices(service cache.ObjectName) (_ []*discoveryv1.EndpointSlice, complete bool)
}

// Feed fills the informers of a Cluster in place of lists and watches, so that controllers can't tell it
// from any other. Its methods call their handlers, and must not be called concurrently.
type Feed struct {
	cluster   *Cluster
	relay     Relay
	status    *StreamStatus
	informers map[string][]fedInformer
}

// fedInformer is an Informer of any type.
type fedInformer interface {
	// put stores an object, or removes the one of that name if obj is nil.
	put(name cache.ObjectName, obj metav1.Object, listed bool)
	setInstalled(bool)
	Names() []cache.ObjectName
}

// noServer refuses every request.
type noServer struct{}

func (noServer) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("this cluster's API server is not read")
}

// noClient lets controllers name the generated accessors of a fed cluster, which are never called.
var noClient = sync.OnceValue(func() *kube.Client {
	client, err := kube.NewClient("", &rest.Config{Transport: noServer{}}, kube.DefaultLimits)
	utilruntime.Must(err) // This configuration is always valid.
	return client
})

// NewFedCluster returns a cluster with no informers. Use its Feed only once it is set up.
func NewFedCluster(name string, relay Relay, opts ClusterOptions) (*Cluster, *Feed) {
	c := NewCluster(name, noClient(), opts)
	c.identity = &identity{}
	status := newStreamStatus("objects")
	status.relayed = true
	c.feed = &Feed{cluster: c, relay: relay, status: c.include(status), informers: map[string][]fedInformer{}}
	return c, c.feed
}

// Identify records the cluster's ID, which may be "". It returns false if the caches are those of another
// cluster. They must then get nothing more, and the Cluster counts as replaced.
func (f *Feed) Identify(id string) bool { return f.cluster.identity.observe(id) == nil }

// Fail records that the caches may be out of date.
func (f *Feed) Fail(err error) { f.status.Fail(err) }

// FailRelay is Fail for a fault that says nothing about the cluster itself.
func (f *Feed) FailRelay(err error) { f.status.failRelay(err) }

// Recover ends a failure, unless the cluster was replaced.
func (f *Feed) Recover() {
	if f.cluster.Replaced() {
		f.status.Fail(errReplaced)
	} else {
		f.status.ClearFailure()
	}
}

// Put stores an object as a watch event would, or removes the one of that name if obj is nil. The object is
// shared, and not trimmed.
func (f *Feed) Put(resource string, name cache.ObjectName, obj metav1.Object) {
	for _, informer := range f.informers[resource] {
		informer.put(name, obj, false)
	}
	f.loadFollowed()
}

// PutSlice stores or removes a slice, which it may change.
func (f *Feed) PutSlice(slice *discoveryv1.EndpointSlice, deleted bool) {
	s := f.cluster.slices
	if s == nil {
		return
	}
	service := meta.ServiceOf(slice)
	s.mu.Lock()
	waits := s.services[service] != nil && !s.services[service].loaded
	s.mu.Unlock()
	if waits {
		f.ReloadSlices(service)
		return
	}
	s.lw.trim(slice)
	_ = (*sliceStore)(s).observe(slice, deleted) // It never fails.
}

// Replace makes the caches hold these objects and the relay's slices, as a list would. A resource that has
// no entry counts as not installed.
func (f *Feed) Replace(objects map[string][]metav1.Object) {
	f.status.Listing()
	for resource, informers := range f.informers {
		listed, installed := objects[resource]
		for _, informer := range informers {
			replace(informer, listed, installed)
		}
	}
	if s := f.cluster.slices; s != nil {
		s.mu.Lock()
		followed := sets.KeySet(s.services)
		s.mu.Unlock()
		for service := range followed {
			f.ReloadSlices(service)
		}
	}
	f.loadFollowed()
	f.status.Loaded()
}

func replace(informer fedInformer, listed []metav1.Object, installed bool) {
	informer.setInstalled(installed)
	gone := sets.New(informer.Names()...)
	for _, obj := range listed {
		gone.Delete(cache.MetaObjectToName(obj))
		informer.put(cache.MetaObjectToName(obj), obj, true)
	}
	for name := range gone {
		informer.put(name, nil, true)
	}
}

// loadFollowed loads the slices of the Services that a handler has just begun to follow.
func (f *Feed) loadFollowed() {
	if s := f.cluster.slices; s != nil {
		s.mu.Lock()
		waiting := s.unfed
		s.unfed = nil
		s.mu.Unlock()
		for _, service := range waiting {
			f.ReloadSlices(service)
		}
	}
}

// ReloadSlices takes all of a Service's slices from the relay, if they are followed. They count as loaded
// only once they are complete, so that no planner takes a slice that can't be read for one that is gone.
func (f *Feed) ReloadSlices(service cache.ObjectName) {
	s := f.cluster.slices
	if s == nil {
		return
	}
	list, complete := f.relay.Slices(service)
	var packed []packedSlice
	for _, slice := range list {
		s.lw.trim(slice)
		packed = append(packed, pack(slice))
	}
	s.change(func() []sliceChange {
		set := s.services[service]
		if set == nil || set.loaded && sameSlices(set.slices, packed) || !set.loaded && !complete {
			return nil
		}
		set.loaded = true
		s.assign(service, set, slices.Clip(packed))
		return []sliceChange{{service: service}}
	})
}

func newFedInformer[T kube.Object](c *Cluster, resource string, opts Options[T]) *Informer[T] {
	i := &Informer[T]{
		store:     cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{}),
		mutations: cache.NewCacheMutationDetector(resource),
		lw:        newFedListWatcher(c, resource, opts),
		get: func(ctx context.Context, name cache.ObjectName) (T, error) {
			read, err := c.feed.relay.Read(ctx, resource, name)
			obj, _ := read.(T)
			return obj, err
		},
	}
	c.feed.informers[resource] = append(c.feed.informers[resource], i)
	return i
}

// newFedListWatcher returns a listWatcher that never runs, and only describes what is cached.
func newFedListWatcher[T kube.Object](c *Cluster, resource string, opts Options[T]) *listWatcher[T] {
	return &listWatcher[T]{Options: opts, cluster: c, resource: resource, status: c.feed.status}
}

func (i *Informer[T]) put(name cache.ObjectName, untyped metav1.Object, listed bool) {
	var none T
	obj, _ := untyped.(T)
	if obj != none && !i.lw.selects(obj) {
		obj = none
	}
	old := i.Get(name)
	switch obj {
	case old:
		return
	case none:
		utilruntime.Must(i.store.Delete(old)) // The store has made a key of the same object.
	default:
		utilruntime.Must(i.store.Add(obj)) // Every object has a key.
		i.mutations.AddObject(obj)
		if old != none && sameObject(old, obj) {
			return
		}
	}
	// As with a list, only the first one's objects and the missing ones count as listed.
	i.notify(Change[T]{Name: name, Old: old, New: obj, Listed: listed && (obj == none || !i.HasLoaded())})
}

func (i *Informer[T]) setInstalled(installed bool) {
	if installed {
		i.lw.installed()
	} else {
		i.lw.missing.Store(true)
	}
}

// selects does what the server does for a list.
func (lw *listWatcher[T]) selects(obj T) bool {
	inNamespace := lw.Namespace == "" || obj.GetNamespace() == "" || obj.GetNamespace() == lw.Namespace
	return inNamespace && (lw.Name == "" || obj.GetName() == lw.Name) &&
		(lw.Selector == nil || lw.Selector.Matches(labels.Set(obj.GetLabels())))
}
