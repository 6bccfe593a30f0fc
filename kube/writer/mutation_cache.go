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

// MutationCache is an informer's cache plus our own writes, which it remembers
// until the informer delivers them. Without that, a source that goes A→B→A before
// the event for B arrives would be compared with the cached A, and the copy would
// stay at B. It also finds our objects by their origin.
//
// client-go's MutationCache can't do this job. It doesn't know of our deletes, it
// forgets a write after a fixed time or number, it can't be emptied when a restore
// sets resource versions back, and it can't tell our own write's event from another's.
type MutationCache[T kube.Object] struct {
	*informers.Informer[T]
	writer *Writer
	client func(namespace string) ObjectClient[T]
	// handle is called for each change once Get shows it. A second handler on the
	// informer could run before that.
	handle func(informers.Change[T])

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

// NewMutationCache wraps an informer of a kind that is written. client is the
// generated accessor. If a watch is interrupted, handle also gets a change
// without objects for each write whose event had not arrived.
func NewMutationCache[T kube.Object, C ObjectClient[T]](w *Writer, informer *informers.Informer[T], client func(namespace string) C, handle func(informers.Change[T])) *MutationCache[T] {
	c := &MutationCache[T]{
		Informer: informer, writer: w, handle: handle, client: func(namespace string) ObjectClient[T] { return client(namespace) },
		byName: map[cache.ObjectName]*cacheEntry[T]{}, byOrigin: map[meta.Producer]*producerEntries[T]{},
	}
	informer.OnChange(c.observe)
	informer.OnInterrupt(c.dropWrites)
	return c
}

func (c *MutationCache[T]) observe(change informers.Change[T]) {
	var none T
	gone := change.New == none
	latest := change.New
	if gone {
		latest = change.Old
	}

	c.mu.Lock()
	// An object that a list lacks may have its version from before a restore.
	if latest != none && (!gone || !change.Listed) && meta.IsNewer(latest.GetResourceVersion(), c.seen) {
		c.seen = latest.GetResourceVersion()
	}
	before := c.byName[change.Name]
	echo, superseded := before.compare(latest, gone)
	after := before
	if !superseded {
		after = c.classify(change.New, before)
		c.put(change.Name, after)
	}
	c.mu.Unlock()

	if before != nil {
		c.writer.changed(before.origin, echo || change.Listed)
	}
	if after != nil && (before == nil || after.origin != before.origin) {
		c.writer.changed(after.origin, change.Listed)
	}
	c.handle(change)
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

// classify returns the entry for an object, or nil if it is not ours. An
// object keeps the origin that we know it by, so damaged ownership labels are repaired.
func (c *MutationCache[T]) classify(obj T, before *cacheEntry[T]) *cacheEntry[T] {
	var none T
	if obj == none {
		return nil
	}
	if before != nil && before.obj.GetUID() == obj.GetUID() && meta.IsPartlyLabelled(obj, c.writer.Instance) {
		return &cacheEntry[T]{obj: obj, origin: before.origin}
	}
	if origin, ok := meta.OriginOf(obj); ok && meta.IsOwnedBy(obj, c.writer.Instance) {
		return &cacheEntry[T]{obj: obj, origin: origin}
	}
	return nil
}

// put replaces the entry for a name, or removes it if r is nil.
func (c *MutationCache[T]) put(name cache.ObjectName, r *cacheEntry[T]) {
	if old := c.byName[name]; old != nil && !old.deleted {
		h, key := c.byOrigin[old.origin.Producer], old.origin.Key
		if h.byKey[key] = slices.DeleteFunc(h.byKey[key], func(x *cacheEntry[T]) bool { return x == old }); len(h.byKey[key]) == 0 {
			delete(h.byKey, key)
		}
		if h.count--; h.count == 0 {
			delete(c.byOrigin, old.origin.Producer)
		}
	}
	delete(c.byName, name)
	if r == nil {
		return
	}
	c.byName[name] = r
	if r.deleted {
		return
	}
	h := c.byOrigin[r.origin.Producer]
	if h == nil {
		h = &producerEntries[T]{byKey: map[cache.ObjectName][]*cacheEntry[T]{}}
		c.byOrigin[r.origin.Producer] = h
	}
	h.byKey[r.origin.Key] = append(h.byKey[r.origin.Key], r)
	h.count++
}

// wrote remembers the server's answer to a create or an update.
func (c *MutationCache[T]) wrote(origin meta.Origin, obj T) {
	c.Trim(obj)
	c.mu.Lock()
	defer c.mu.Unlock()
	// The echo can be faster than the answer.
	if meta.IsNewer(obj.GetResourceVersion(), c.seen) {
		c.put(cache.MetaObjectToName(obj), &cacheEntry[T]{obj: obj, origin: origin, ahead: true})
	}
}

// deleted remembers that an object is gone.
func (c *MutationCache[T]) deleted(obj T) {
	name := cache.MetaObjectToName(obj)
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.byName[name]; r != nil && r.obj.GetUID() == obj.GetUID() && r.obj.GetDeletionTimestamp() == nil {
		c.put(name, &cacheEntry[T]{obj: r.obj, origin: r.origin, ahead: true, deleted: true})
	}
}

// dropWrites goes back to what the cache has, after an interruption. An object that
// was created and deleted while the watch was down will never have an echo.
func (c *MutationCache[T]) dropWrites() {
	dropped := map[cache.ObjectName]meta.Origin{}
	c.mu.Lock()
	c.seen = ""
	for _, name := range slices.Collect(maps.Keys(c.byName)) {
		if r := c.byName[name]; r.ahead {
			c.put(name, c.classify(c.Informer.Get(name), r))
			dropped[name] = r.origin
		}
	}
	c.mu.Unlock()
	for name, origin := range dropped {
		c.writer.changed(origin, true)
		c.handle(informers.Change[T]{Name: name, Listed: true})
	}
}

// Get returns the newest known object of a name, ours or not, or nil.
func (c *MutationCache[T]) Get(name cache.ObjectName) T {
	obj, _ := c.withOrigin(name)
	return obj
}

// withOrigin is Get with the object's origin, which is nil unless it is ours.
func (c *MutationCache[T]) withOrigin(name cache.ObjectName) (obj T, origin *meta.Origin) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	r := c.byName[name]
	if r == nil {
		// The cache may be a step ahead of its handler.
		obj = c.Informer.Get(name)
		if r = c.classify(obj, nil); r == nil {
			return obj, nil
		}
	}
	if r.deleted {
		return obj, nil
	}
	return r.obj, &r.origin
}

// of returns the objects of one origin.
func (c *MutationCache[T]) of(origin meta.Origin) []T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var objects []T
	if h := c.byOrigin[origin.Producer]; h != nil {
		for _, r := range h.byKey[origin.Key] {
			objects = append(objects, r.obj)
		}
	}
	return objects
}

func (c *MutationCache[T]) keys(producer meta.Producer) []cache.ObjectName {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if h := c.byOrigin[producer]; h != nil {
		return slices.Collect(maps.Keys(h.byKey))
	}
	return nil
}

func (c *MutationCache[T]) count(producer meta.Producer) int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if h := c.byOrigin[producer]; h != nil {
		return h.count
	}
	return 0
}

func (c *MutationCache[T]) producers() []meta.Producer {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Keys(c.byOrigin))
}
