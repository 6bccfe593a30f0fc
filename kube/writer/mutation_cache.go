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
	byOrigin map[meta.Producer]producerEntries[T]
	// quiet has the objects that are being written without an echo, with the versions of the
	// events that have arrived meanwhile.
	quiet map[cache.ObjectName][]string
	// bySource is empty unless the objects are slices.
	bySource sourceIndex
	// seen is the newest version that the informer has delivered.
	seen string
}

type cacheEntry[T kube.Object] struct {
	obj    T
	origin meta.Origin
	// ahead is true for a write of ours that the informer has not delivered yet.
	ahead   bool
	deleted bool
	// quiet is true if the event of that write needs no plan.
	quiet bool
}

type producerEntries[T kube.Object] struct {
	byKey map[cache.ObjectName][]*cacheEntry[T]
	count int
}

// NewMutationCache wraps an informer of a kind that is written. client is the
// generated accessor. If a watch is interrupted, handle also gets a change
// without objects for each write whose event had not arrived.
func NewMutationCache[T kube.Object, C ObjectClient[T]](
	w *Writer, informer *informers.Informer[T], client func(namespace string) C, handle func(informers.Change[T]),
) *MutationCache[T] {
	c := &MutationCache[T]{
		Informer: informer, writer: w, handle: handle, client: func(namespace string) ObjectClient[T] {
			return client(namespace)
		},
		byName: map[cache.ObjectName]*cacheEntry[T]{}, byOrigin: map[meta.Producer]producerEntries[T]{},
		quiet: map[cache.ObjectName][]string{}, bySource: sourceIndex{},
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
	// The version of an object that a list lacks is ignored, because it may be from before a
	// restore.
	if latest != none && (!gone || !change.Listed) && meta.IsNewer(latest.GetResourceVersion(), c.seen) {
		c.seen = latest.GetResourceVersion()
	}
	before := c.byName[change.Name]
	ownWrite, superseded := before.compare(latest, gone)
	after := before
	if !superseded {
		after = c.classify(change.New, before)
		c.put(change.Name, after)
	}
	echo := !gone && ownWrite && before.quiet
	if early, writing := c.quiet[change.Name]; writing && !gone && !echo && after != nil &&
		(before == nil || after.origin == before.origin) {
		// Only the response can tell whose event this is.
		c.quiet[change.Name], echo = append(early, latest.GetResourceVersion()), true
	}
	c.mu.Unlock()

	if before != nil && !echo {
		c.writer.changed(before.origin, ownWrite || change.Listed)
	}
	if after != nil && !echo && (before == nil || after.origin != before.origin) {
		c.writer.changed(after.origin, change.Listed)
	}
	c.handle(change)
}

// compare relates an event to our latest write of the object. ownWrite is true if one of
// our writes caused the event or came after it. superseded is true if the event is older
// than that write.
func (e *cacheEntry[T]) compare(obj T, gone bool) (ownWrite, superseded bool) {
	var none T
	switch {
	case e == nil || !e.ahead || obj == none:
		return false, false
	case gone && obj.GetUID() == e.obj.GetUID():
		return e.deleted, false
	case meta.IsNewer(obj.GetResourceVersion(), e.obj.GetResourceVersion()):
		return false, false
	default:
		return true, e.deleted || obj.GetResourceVersion() != e.obj.GetResourceVersion()
	}
}

// classify returns the entry for an object, or nil if it is not ours. An
// object keeps the origin that we know it by, so damaged ownership labels are repaired.
// Only a Service that was emptied can pass to another origin.
func (c *MutationCache[T]) classify(obj T, before *cacheEntry[T]) *cacheEntry[T] {
	var none T
	if obj == none {
		return nil
	}
	origin, labelled := meta.OriginOf(obj)
	labelled = labelled && meta.IsOwnedBy(obj, c.writer.Instance)
	known := before != nil && before.obj.GetUID() == obj.GetUID() && meta.IsPartlyLabelled(obj, c.writer.Instance)
	takenOver := known && labelled && meta.IsEmptied(before.obj) && !meta.IsEmptied(obj)
	switch {
	case known && !takenOver:
		return &cacheEntry[T]{obj: obj, origin: before.origin}
	case labelled:
		return &cacheEntry[T]{obj: obj, origin: origin}
	}
	return nil
}

// put replaces the entry for a name, or removes it if entry is nil.
func (c *MutationCache[T]) put(name cache.ObjectName, entry *cacheEntry[T]) {
	if old := c.byName[name]; old != nil && !old.deleted {
		group, key := c.byOrigin[old.origin.Producer], old.origin.Key
		group.byKey[key] = slices.DeleteFunc(group.byKey[key], func(x *cacheEntry[T]) bool { return x == old })
		if len(group.byKey[key]) == 0 {
			delete(group.byKey, key)
		}
		group.count--
		c.bySource.remove(old.origin, old.obj)
		c.byOrigin[old.origin.Producer] = group
		if group.count == 0 {
			delete(c.byOrigin, old.origin.Producer)
		}
	}
	delete(c.byName, name)
	if entry == nil {
		return
	}
	c.byName[name] = entry
	if entry.deleted {
		return
	}
	group := c.byOrigin[entry.origin.Producer]
	if group.byKey == nil {
		group.byKey = map[cache.ObjectName][]*cacheEntry[T]{}
	}
	group.byKey[entry.origin.Key] = append(group.byKey[entry.origin.Key], entry)
	group.count++
	c.bySource.add(entry.origin, entry.obj)
	c.byOrigin[entry.origin.Producer] = group
}

// withoutEcho keeps the event of a write that is about to be made from having its origin planned
// again. The returned function must be called after the write.
func (c *MutationCache[T]) withoutEcho(origin meta.Origin, name cache.ObjectName) (end func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.quiet[name] = nil
	return func() {
		c.mu.Lock()
		foreign := c.quiet[name]
		delete(c.quiet, name)
		c.mu.Unlock()
		if len(foreign) > 0 {
			c.writer.changed(origin, false)
		}
	}
}

// wrote remembers the server's answer to a create or an update.
func (c *MutationCache[T]) wrote(origin meta.Origin, obj T) {
	c.Trim(obj)
	c.mu.Lock()
	defer c.mu.Unlock()
	name := cache.MetaObjectToName(obj)
	early, quiet := c.quiet[name]
	if quiet {
		c.quiet[name] = slices.DeleteFunc(early, func(version string) bool {
			return version == obj.GetResourceVersion()
		})
	}
	// The watch event can arrive before the response, and then there is nothing to remember.
	if meta.IsNewer(obj.GetResourceVersion(), c.seen) {
		c.put(name, &cacheEntry[T]{obj: obj, origin: origin, ahead: true, quiet: quiet})
	}
}

// deleted remembers that an object is gone.
func (c *MutationCache[T]) deleted(obj T) {
	name := cache.MetaObjectToName(obj)
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry := c.byName[name]; entry != nil && entry.obj.GetUID() == obj.GetUID() &&
		entry.obj.GetDeletionTimestamp() == nil {
		c.put(name, &cacheEntry[T]{obj: entry.obj, origin: entry.origin, ahead: true, deleted: true})
	}
}

// dropWrites forgets our undelivered writes after the watch was interrupted. No event will
// ever arrive for an object that was created and deleted while the watch was down.
func (c *MutationCache[T]) dropWrites() {
	dropped := map[cache.ObjectName]meta.Origin{}
	c.mu.Lock()
	c.seen = ""
	for _, name := range slices.Collect(maps.Keys(c.byName)) {
		if entry := c.byName[name]; entry.ahead {
			c.put(name, c.classify(c.Informer.Get(name), entry))
			dropped[name] = entry.origin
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
	entry := c.byName[name]
	if entry == nil {
		// The informer stores an object before it calls observe.
		obj = c.Informer.Get(name)
		entry = c.classify(obj, nil)
		if entry == nil {
			return obj, nil
		}
	}
	if entry.deleted {
		return obj, nil
	}
	return entry.obj, &entry.origin
}

// of returns the objects of one origin.
func (c *MutationCache[T]) of(origin meta.Origin) []T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	entries := c.byOrigin[origin.Producer].byKey[origin.Key]
	objects := slices.Grow([]T(nil), len(entries))
	for _, entry := range entries {
		objects = append(objects, entry.obj)
	}
	return objects
}

func (c *MutationCache[T]) keys(producer meta.Producer) []cache.ObjectName {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Keys(c.byOrigin[producer].byKey))
}

func (c *MutationCache[T]) count(producer meta.Producer) int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byOrigin[producer].count
}

func (c *MutationCache[T]) producers() []meta.Producer {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Keys(c.byOrigin))
}
