package writer

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// MutationCache knows the objects of one kind that are ours, by name and by origin. It
// is an informer's cache plus our own writes, which it remembers until the
// cache shows them. Without that, a source that goes A→B→A before the echo of
// B would be compared with the cached A, and the copy would stay at B.
type MutationCache[T kube.Object] struct {
	informer *informers.Informer[T]
	instance string
	// changed is told of every origin whose objects changed.
	changed func(origin meta.Origin, echo bool)
	// observed is told of each name once the ledger has taken in its change. A
	// second handler on the informer could run before that.
	observed func(cache.ObjectName)

	mu       sync.RWMutex
	byName   map[cache.ObjectName]*cacheEntry[T]
	byOrigin map[meta.Producer]*producerEntries[T]
	seen     string // the newest version that the informer has delivered
}

type cacheEntry[T kube.Object] struct {
	obj    T
	origin meta.Origin
	// ahead marks a write of ours that the informer has not delivered yet.
	ahead   bool
	deleted bool
}

type producerEntries[T kube.Object] struct {
	byKey map[cache.ObjectName][]*cacheEntry[T]
	count int
}

func NewMutationCache[T kube.Object](informer *informers.Informer[T], instance string, changed func(meta.Origin, bool), observed func(cache.ObjectName)) *MutationCache[T] {
	l := &MutationCache[T]{
		informer: informer, instance: instance, changed: changed, observed: observed,
		byName: map[cache.ObjectName]*cacheEntry[T]{}, byOrigin: map[meta.Producer]*producerEntries[T]{},
	}
	informer.OnChange(func(change informers.Change[T]) {
		l.observe(change)
		observed(change.Name)
	})
	informer.OnInterrupt(l.dropWrites)
	return l
}

func (l *MutationCache[T]) observe(change informers.Change[T]) {
	var none T
	gone := change.New == none
	latest := change.New
	if gone {
		latest = change.Old
	}

	l.mu.Lock()
	// An object that a list lacks may have its version from before a restore.
	if latest != none && (!gone || !change.Listed) && meta.IsNewer(latest.GetResourceVersion(), l.seen) {
		l.seen = latest.GetResourceVersion()
	}
	before := l.byName[change.Name]
	echo, superseded := before.compare(latest, gone)
	after := before
	if !superseded {
		after = l.classify(change.New, before)
		l.put(change.Name, after)
	}
	l.mu.Unlock()

	if before != nil {
		l.changed(before.origin, echo || change.Listed)
	}
	if after != nil && (before == nil || after.origin != before.origin) {
		l.changed(after.origin, change.Listed)
	}
}

// compare places an event relative to a write of ours: as its echo, or as
// something that the write has already replaced.
func (r *cacheEntry[T]) compare(obj T, gone bool) (echo, superseded bool) {
	var none T
	switch {
	case r == nil || !r.ahead || obj == none:
		return false, false
	case gone && obj.GetUID() == r.obj.GetUID():
		return r.deleted, false
	case meta.IsNewer(obj.GetResourceVersion(), r.obj.GetResourceVersion()):
		return false, false
	default:
		return true, r.deleted || obj.GetResourceVersion() != r.obj.GetResourceVersion()
	}
}

// classify returns the record for an object, or nil if it is not ours. An
// object keeps the origin that we know it by, so damaged marks are repaired.
func (l *MutationCache[T]) classify(obj T, before *cacheEntry[T]) *cacheEntry[T] {
	var none T
	if obj == none {
		return nil
	}
	if before != nil && before.obj.GetUID() == obj.GetUID() && meta.IsPartlyLabelled(obj, l.instance) {
		return &cacheEntry[T]{obj: obj, origin: before.origin}
	}
	if origin, ok := meta.OriginOf(obj); ok && meta.IsOwnedBy(obj, l.instance) {
		return &cacheEntry[T]{obj: obj, origin: origin}
	}
	return nil
}

// put replaces the record for a name, or removes it if r is nil.
func (l *MutationCache[T]) put(name cache.ObjectName, r *cacheEntry[T]) {
	if old := l.byName[name]; old != nil && !old.deleted {
		h, key := l.byOrigin[old.origin.Producer], old.origin.Key
		if h.byKey[key] = slices.DeleteFunc(h.byKey[key], func(x *cacheEntry[T]) bool { return x == old }); len(h.byKey[key]) == 0 {
			delete(h.byKey, key)
		}
		if h.count--; h.count == 0 {
			delete(l.byOrigin, old.origin.Producer)
		}
	}
	delete(l.byName, name)
	if r == nil {
		return
	}
	l.byName[name] = r
	if r.deleted {
		return
	}
	h := l.byOrigin[r.origin.Producer]
	if h == nil {
		h = &producerEntries[T]{byKey: map[cache.ObjectName][]*cacheEntry[T]{}}
		l.byOrigin[r.origin.Producer] = h
	}
	h.byKey[r.origin.Key] = append(h.byKey[r.origin.Key], r)
	h.count++
}

// Wrote remembers the server's answer to a create or an update.
func (l *MutationCache[T]) Wrote(origin meta.Origin, obj T) {
	l.informer.Trim(obj)
	l.mu.Lock()
	defer l.mu.Unlock()
	// The echo can be faster than the answer.
	if meta.IsNewer(obj.GetResourceVersion(), l.seen) {
		l.put(cache.MetaObjectToName(obj), &cacheEntry[T]{obj: obj, origin: origin, ahead: true})
	}
}

// Deleted remembers that an object is gone.
func (l *MutationCache[T]) Deleted(obj T) {
	name := cache.MetaObjectToName(obj)
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.byName[name]; r != nil && r.obj.GetUID() == obj.GetUID() && r.obj.GetDeletionTimestamp() == nil {
		l.put(name, &cacheEntry[T]{obj: r.obj, origin: r.origin, ahead: true, deleted: true})
	}
}

// dropWrites goes back to what the cache has, after an interruption. An object that
// was created and deleted while the watch was down will never have an echo.
func (l *MutationCache[T]) dropWrites() {
	dropped := map[cache.ObjectName]meta.Origin{}
	l.mu.Lock()
	l.seen = ""
	for _, name := range slices.Collect(maps.Keys(l.byName)) {
		if r := l.byName[name]; r.ahead {
			l.put(name, l.classify(l.informer.Get(name), r))
			dropped[name] = r.origin
		}
	}
	l.mu.Unlock()
	for name, origin := range dropped {
		l.changed(origin, true)
		l.observed(name)
	}
}

// Get returns the newest known object of a name, ours or not, and its origin
// if that is known.
func (l *MutationCache[T]) Get(name cache.ObjectName) (obj T, origin *meta.Origin) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	r := l.byName[name]
	if r == nil {
		// The cache may be a step ahead of its handler.
		obj = l.informer.Get(name)
		if r = l.classify(obj, nil); r == nil {
			return obj, nil
		}
	}
	if r.deleted {
		return obj, nil
	}
	return r.obj, &r.origin
}

// of returns the objects of one origin.
func (l *MutationCache[T]) of(origin meta.Origin) []T {
	l.mu.RLock()
	defer l.mu.RUnlock()
	var objects []T
	if h := l.byOrigin[origin.Producer]; h != nil {
		for _, r := range h.byKey[origin.Key] {
			objects = append(objects, r.obj)
		}
	}
	return objects
}

func (l *MutationCache[T]) keys(producer meta.Producer) []cache.ObjectName {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if h := l.byOrigin[producer]; h != nil {
		return slices.Collect(maps.Keys(h.byKey))
	}
	return nil
}

func (l *MutationCache[T]) count(producer meta.Producer) int {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if h := l.byOrigin[producer]; h != nil {
		return h.count
	}
	return 0
}

func (l *MutationCache[T]) producers() []meta.Producer {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.Collect(maps.Keys(l.byOrigin))
}
