package informers

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
)

// Reader is the reading part of a generated client.
type Reader[T kube.Object, List runtime.Object] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Options narrow what an informer caches. The zero value takes everything in
// the cluster's scope.
type Options[T kube.Object] struct {
	Namespace string
	Name      string
	Selector  labels.Selector
	// ExceptNamespace is left out. It applies only to Stream.
	ExceptNamespace string
	// Optional treats a resource as empty for as long as its CRD is not installed.
	Optional bool
	// IfAllowed treats it as empty for as long as the account may not list it.
	IfAllowed bool
	// Trim, if set, removes the fields that no controller reads before an object is cached.
	Trim func(T)
	// KeepManagedFields caches managedFields, which is otherwise dropped to save memory.
	KeepManagedFields bool
}

// Informer is a typed informer whose failures count towards the health of its cluster. Its
// objects must not be changed.
//
// It calls its handlers one after another. client-go's SharedIndexInformer would add two
// goroutines and a buffer for each of them, in each of hundreds of clusters.
type Informer[T kube.Object] struct {
	store      cache.Indexer
	controller cache.Controller
	// mutations does nothing unless KUBE_CACHE_MUTATION_DETECTOR is set.
	mutations cache.MutationDetector
	lw        *listWatcher[T]
	get       func(context.Context, cache.ObjectName) (T, error)
	handlers  []func(Change[T])
}

// Inform returns the informer for a resource of a cluster that has not started
// yet. client is a generated accessor, such as c.Client.AppsV1().Deployments. All
// who ask for the same objects share one informer, so they must agree on Trim.
func Inform[T kube.Object, List runtime.Object, R Reader[T, List]](
	c *Cluster, resource string, client func(namespace string) R, opts Options[T],
) *Informer[T] {
	opts.Namespace = cmp.Or(opts.Namespace, c.Namespace)
	key := scope{resource: resource, namespace: opts.Namespace, name: opts.Name}
	if opts.Selector != nil {
		key.selector = opts.Selector.String()
	}
	switch {
	case c.shared[key] != nil:
	case c.feed != nil:
		c.shared[key] = newFedInformer(c, resource, opts)
	default:
		c.shared[key] = newInformer(c, resource, client, opts)
	}
	i := c.shared[key].(*Informer[T])
	c.Health.include(i.lw.status)
	return i
}

func newInformer[T kube.Object, List runtime.Object, R Reader[T, List]](
	c *Cluster, resource string, client func(string) R, opts Options[T],
) *Informer[T] {
	lw := newListWatcher(c, resource, client, opts)
	i := &Informer[T]{
		mutations: cache.NewCacheMutationDetector(resource),
		lw:        lw,
		get: func(ctx context.Context, name cache.ObjectName) (T, error) {
			return client(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
		},
	}
	store, controller := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: lw.forReflector(), ObjectType: newObject[T](), Indexers: cache.Indexers{},
		Handler: cache.ResourceEventHandlerDetailedFuncs{
			AddFunc: i.added, UpdateFunc: i.updated, DeleteFunc: i.deleted,
		},
	})
	i.store, i.controller, lw.cache = store.(cache.Indexer), controller, i
	c.informers = append(c.informers, lw.status)
	return i
}

func (i *Informer[T]) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { i.mutations.Run(ctx.Done()) })
	if i.lw.cluster.feed != nil {
		return
	}
	running.Go(func() {
		if cache.WaitFor(ctx, "", i.controller.HasSyncedChecker()) {
			i.lw.status.Loaded()
		}
	})
	i.controller.RunWithContext(ctx)
}

func (i *Informer[T]) added(obj any, initial bool) {
	i.mutations.AddObject(obj)
	i.notify(Change[T]{Name: cache.MetaObjectToName(obj.(T)), New: obj.(T), Listed: initial})
}

func (i *Informer[T]) updated(old, obj any) {
	i.mutations.AddObject(obj)
	if !sameObject(old.(T), obj.(T)) {
		i.notify(Change[T]{Name: cache.MetaObjectToName(obj.(T)), Old: old.(T), New: obj.(T)})
	}
}

func (i *Informer[T]) deleted(obj any) {
	name, err := cache.DeletionHandlingObjectToName(obj)
	utilruntime.Must(err) // The store has made a key of the same object.
	unseen, listed := obj.(cache.DeletedFinalStateUnknown)
	if listed {
		obj = unseen.Obj
	}
	old, _ := obj.(T)
	i.notify(Change[T]{Name: name, Old: old, Listed: listed})
}

func (i *Informer[T]) notify(change Change[T]) {
	for _, handle := range i.handlers {
		handle(change)
	}
}

// Change is one change of a cached object. Old is nil for a new object, and
// New for a deleted one.
type Change[T kube.Object] struct {
	Name     cache.ObjectName
	Old, New T
	// Listed is true if the change was learned from a list and not from a watch event. That
	// is so for the objects of the first list, and for those that a later list lacks.
	Listed bool
}

// OnChange adds a handler, which must not block. The informer counts as loaded
// only once each handler has seen the first listing.
func (i *Informer[T]) OnChange(handle func(Change[T])) { i.handlers = append(i.handlers, handle) }

// Installed is false while the CRD of an optional resource is known to be missing, and while
// one with IfAllowed is forbidden.
func (i *Informer[T]) Installed() bool { return !i.lw.missing.Load() }

// HasLoaded reports whether each handler has seen the first listing.
func (i *Informer[T]) HasLoaded() bool { return i.lw.status.get().loaded }

// OnInstall sets the one function that is called when a missing CRD has been installed.
func (i *Informer[T]) OnInstall(f func()) { i.lw.onInstall = f }

// OnInterrupt calls f when the events that have not arrived may never do so: before a list,
// and once an interrupted watch has caught up. The server may have been restored, so the
// resource versions that were seen so far can't be compared with later ones.
func (i *Informer[T]) OnInterrupt(f func()) { i.lw.onInterrupt = append(i.lw.onInterrupt, f) }

// Resource returns the resource's plural name.
func (i *Informer[T]) Resource() string { return i.lw.resource }

// Trim removes the same fields from an object as the cache does.
func (i *Informer[T]) Trim(obj T) { i.lw.trim(obj) }

// Read fetches an untrimmed object from the server, with a consistent read.
func (i *Informer[T]) Read(ctx context.Context, name cache.ObjectName) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	return i.get(ctx, name)
}

// Get returns a cached object, or nil.
func (i *Informer[T]) Get(name cache.ObjectName) T {
	item, _, _ := i.store.GetByKey(name.String())
	obj, _ := item.(T)
	return obj
}

// List returns every cached object, in no order.
func (i *Informer[T]) List() []T { return typed[T](i.store.List()) }

func typed[T kube.Object](items []any) []T {
	objects := make([]T, len(items))
	for n, item := range items {
		objects[n] = item.(T)
	}
	return objects
}

// Names returns the name of every cached object, in no order.
func (i *Informer[T]) Names() []cache.ObjectName {
	objects := i.List()
	names := make([]cache.ObjectName, len(objects))
	for n, obj := range objects {
		names[n] = cache.MetaObjectToName(obj)
	}
	return names
}

func (i *Informer[T]) matches(name cache.ObjectName, obj T) bool {
	var none T
	cached := i.Get(name)
	return cached == obj || cached != none && obj != none && sameObject(cached, obj)
}

// sameObject looks at the content too, since a restored server gives out the
// same resource versions again, for other changes.
func sameObject[T kube.Object](a, b T) bool {
	return a.GetResourceVersion() == b.GetResourceVersion() && reflect.DeepEqual(a, b)
}

// Index adds an index, and returns the function that looks objects up in it.
func (i *Informer[T]) Index(values func(T) []string) func(value string) []T {
	name := fmt.Sprint(len(i.store.GetIndexers()))
	utilruntime.Must(i.store.AddIndexers(cache.TypedIndexersToIndexers(cache.TypedIndexers[T]{
		name: func(obj T) ([]string, error) { return values(obj), nil },
	})))
	return func(value string) []T {
		items, _ := i.store.ByIndex(name, value) // This fails only for an unknown index.
		return typed[T](items)
	}
}

// Confirm checks the cache against one consistent read, and returns
// ErrCacheBehind if they differ. notFound is true if the server has no such
// object at all, as opposed to one that the selector leaves out.
func (i *Informer[T]) Confirm(ctx context.Context, name cache.ObjectName) (notFound bool, err error) {
	var none T
	live, err := i.Read(ctx, name)
	notFound = apierrors.IsNotFound(err)
	if err != nil && !notFound {
		return false, fmt.Errorf("read %s %s: %w", i.lw.resource, name, err)
	}
	cached := i.Get(name)
	agrees := cached == none
	if !notFound && (i.lw.Selector == nil || i.lw.Selector.Matches(labels.Set(live.GetLabels()))) {
		agrees = cached != none && cached.GetResourceVersion() == live.GetResourceVersion()
	}
	if !agrees {
		return false, fmt.Errorf("confirm %s %s: %w", i.lw.resource, name, kube.ErrCacheBehind)
	}
	if feed := i.lw.cluster.feed; feed != nil && !feed.relay.Carries(name, i.lw.Selector) {
		return false, nil
	}
	return notFound, nil
}
