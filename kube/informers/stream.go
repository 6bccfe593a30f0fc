package informers

import (
	"context"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube"
)

// Sink is a cache that keeps objects in a form of its own, and so never holds a whole list of them.
type Sink[T kube.Object] interface {
	// List begins an attempt at a list. add gets each object, and commit is called if they are complete.
	List() (add func(T), commit func())
	// Observe gets each watch event. If it returns an error, everything is listed again.
	Observe(obj T, deleted bool) error
	// SetVerified is called with false when events may have been missed, and with true once a list or an
	// audit has shown that the cache is right.
	SetVerified(bool)

	// Names and Matches are for the audit. Matches reports whether the cache agrees with the server's
	// object, which is nil if the server has none of that name.
	Names() []cache.ObjectName
	Matches(name cache.ObjectName, obj T) bool
}

// Stream keeps a sink current for as long as a cluster runs, with the health and the audits of an Informer.
// The cluster must not have started yet.
func Stream[T kube.Object, List runtime.Object, R Reader[T, List]](
	c *Cluster, resource string, client func(namespace string) R, opts Options[T], sink Sink[T],
) {
	store := &sinkStore[T]{Sink: sink, lw: newListWatcher(c, resource, client, opts)}
	store.lw.cache, store.lw.onVerified = store, sink.SetVerified
	store.lw.newCollector = store.newCollector
	store.lw.checkSize = store.takeError
	c.Go(func(ctx context.Context) {
		cache.NewReflectorWithOptions(store.lw.forReflector(), newObject[T](), store,
			cache.ReflectorOptions{Name: c.Name}).RunWithContext(ctx)
	})
}

// sinkStore is a Sink as the store of a reflector.
type sinkStore[T kube.Object] struct {
	Sink[T]
	lw *listWatcher[T]
	// commit is that of the latest attempt at a list.
	commit func()
	// refusal is an error of Observe that the watch has not seen yet.
	refusal atomic.Pointer[error]
}

func (s *sinkStore[T]) Add(obj any) error    { return s.observe(obj.(T), false) }
func (s *sinkStore[T]) Update(obj any) error { return s.observe(obj.(T), false) }
func (s *sinkStore[T]) Delete(obj any) error { return s.observe(obj.(T), true) }
func (s *sinkStore[T]) Resync() error        { return nil }

func (s *sinkStore[T]) observe(obj T, deleted bool) error {
	if err := s.Observe(obj, deleted); err != nil {
		s.refusal.Store(&err)
	}
	return nil
}

func (s *sinkStore[T]) takeError() error { return ptr.Deref(s.refusal.Swap(nil), nil) }

func (s *sinkStore[T]) newCollector() func(T) (runtime.Object, error) {
	var add func(T)
	add, s.commit = s.List()
	return func(obj T) (runtime.Object, error) {
		add(obj)
		return nil, nil
	}
}

func (s *sinkStore[T]) Replace([]any, string) error {
	s.commit()
	s.commit = nil
	s.refusal.Store(nil)
	s.SetVerified(true)
	s.lw.status.Loaded()
	return nil
}

func (s *sinkStore[T]) matches(name cache.ObjectName, obj T) bool { return s.Matches(name, obj) }
