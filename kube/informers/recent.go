package informers

import (
	"sync"

	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// Recent is an informer plus our own latest writes, for the kinds that a
// controller writes itself. Acting on the cache alone would repeat each write
// whose echo is still on its way. It needs one handler, set with its OnChange.
type Recent[T kube.Object] struct {
	*Informer[T]

	mu      sync.Mutex
	written map[cache.ObjectName]T
	seen    string // the version of the latest event
}

// NewRecent wraps an informer.
func NewRecent[T kube.Object](informer *Informer[T]) *Recent[T] {
	return &Recent[T]{Informer: informer, written: map[cache.ObjectName]T{}}
}

// OnChange sets the handler, which finds Get up to date with the change. Before
// a relist, which can swallow echoes, it gets a change without objects for each
// write that had none yet.
func (r *Recent[T]) OnChange(handle func(Change[T])) {
	r.Informer.OnChange(func(change Change[T]) {
		r.observe(change)
		handle(change)
	})
	r.lw.onInterrupt = append(r.lw.onInterrupt, func() {
		r.mu.Lock()
		dropped := r.written
		r.written, r.seen = map[cache.ObjectName]T{}, ""
		r.mu.Unlock()
		for name := range dropped {
			handle(Change[T]{Name: name, Listed: true})
		}
	})
}

func (r *Recent[T]) observe(change Change[T]) {
	var none T
	latest := change.New
	if latest == none {
		latest = change.Old
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if latest != none && !change.Listed {
		r.seen = latest.GetResourceVersion()
	}
	if write, ok := r.written[change.Name]; ok && (change.New == none || !isAhead(write, change.New)) {
		delete(r.written, change.Name)
	}
}

// Wrote remembers the server's answer to a write.
func (r *Recent[T]) Wrote(obj T) {
	r.lw.trim(obj)
	r.mu.Lock()
	defer r.mu.Unlock()
	// The echo, and even a deletion after it, can be faster than the answer.
	if meta.IsNewer(obj.GetResourceVersion(), r.seen) {
		r.written[cache.MetaObjectToName(obj)] = obj
	}
}

// Get returns the newest known version of an object, or nil.
func (r *Recent[T]) Get(name cache.ObjectName) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	cached := r.Informer.Get(name)
	if write, ok := r.written[name]; ok && isAhead(write, cached) {
		return write
	}
	return cached
}

func isAhead[T kube.Object](written, cached T) bool {
	var none T
	return cached == none || meta.IsNewer(written.GetResourceVersion(), cached.GetResourceVersion())
}
