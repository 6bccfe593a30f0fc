package queue

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Dependencies records which keys depend on which names, so that a change of a
// name can queue its keys. The zero value is empty. It is safe for concurrent use.
type Dependencies[K, N comparable] struct {
	mu         sync.Mutex
	names      map[K][]N
	dependents map[N]sets.Set[K]
}

// Add makes a key depend on one more name.
func (d *Dependencies[K, N]) Add(key K, name N) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.add(key, name)
}

func (d *Dependencies[K, N]) add(key K, name N) {
	if d.names == nil {
		d.names, d.dependents = map[K][]N{}, map[N]sets.Set[K]{}
	}
	if d.dependents[name] == nil {
		d.dependents[name] = sets.New[K]()
	}
	d.dependents[name].Insert(key)
	d.names[key] = append(d.names[key], name)
}

// Set replaces the names that a key depends on, and returns the earlier ones.
func (d *Dependencies[K, N]) Set(key K, names []N) (before []N) {
	d.mu.Lock()
	defer d.mu.Unlock()
	before = d.names[key]
	delete(d.names, key)
	for _, name := range before {
		if d.dependents[name].Delete(key).Len() == 0 {
			delete(d.dependents, name)
		}
	}
	for _, name := range names {
		d.add(key, name)
	}
	return before
}

// Dependents returns the keys that depend on a name, in no order.
func (d *Dependencies[K, N]) Dependents(name N) []K {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.dependents[name].UnsortedList()
}

// Keys returns every key that depends on something, in no order.
func (d *Dependencies[K, N]) Keys() []K {
	d.mu.Lock()
	defer d.mu.Unlock()
	return sets.KeySet(d.names).UnsortedList()
}

// Names returns every name that some key depends on, in no order.
func (d *Dependencies[K, N]) Names() []N {
	d.mu.Lock()
	defer d.mu.Unlock()
	return sets.KeySet(d.dependents).UnsortedList()
}
