package consulexport

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/guard"
	"github.com/svcbridge/svcbridge/controller/core/plan"
)

// ref names one instance.
type ref struct {
	key plan.Key
	id  string
}

// snapshot is one read of our node.
type snapshot struct {
	version
	// services has the instances with our tag, by key and ID.
	services map[plan.Key]map[string]instance
	// untagged counts the other instances.
	untagged    int
	aclFiltered bool
}

// version changes whenever something on our node does, as long as the node exists.
type version struct {
	// nodeCreated is 0 if the node doesn't exist.
	nodeCreated, servicesIndex, checksIndex uint64
}

// catalog caches our node's instances: the last read, with our own writes since. It is the guard's
// inventory, in which each Consul service counts as one.
type catalog struct {
	mu sync.Mutex
	snapshot
	// leading is true once a read has begun after this replica became leader. An earlier read may
	// lack the last writes of the leader before.
	leading bool
	// writing has the instances with a write under way, and written those that were written since
	// the latest read began. That read may be older than the cache for both.
	writing, written sets.Set[ref]
	// unsure has the instances whose last write got no answer.
	unsure           sets.Set[ref]
	overwriteBackoff overwriteBackoff
}

func newCatalog() *catalog {
	return &catalog{
		snapshot: snapshot{services: map[plan.Key]map[string]instance{}},
		writing:  sets.New[ref](), written: sets.New[ref](), unsure: sets.New[ref](),
		overwriteBackoff: newOverwriteBackoff(),
	}
}

// Keys implements guard.Inventory.
func (c *catalog) Keys() sets.Set[plan.Key] {
	c.mu.Lock()
	defer c.mu.Unlock()
	return sets.KeySet(c.services)
}

// Total implements guard.Inventory.
func (c *catalog) Total() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.services)
}

// Of implements guard.Inventory.
func (c *catalog) Of(key plan.Key) (output guard.Output) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, i := range c.services[key] {
		output.Count = 1
		if i.Meta[metaHeldSince] != "" {
			output.HeldSince, _ = i.heldSince()
		}
	}
	return output
}

func (c *catalog) instances(key plan.Key) map[string]instance {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.services[key])
}

func (c *catalog) isLeading() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.leading
}

func (c *catalog) isWriting() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.writing) > 0
}

// wasWritten reports whether the cache has writes that no read has seen.
func (c *catalog) wasWritten() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.written) > 0
}

// beginRead is called before each request whose answer goes to replace.
func (c *catalog) beginRead() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.written)
}

// replace stores a read, and returns the keys that someone else has changed. leading is true if
// this replica led when the read began.
func (c *catalog) replace(next snapshot, leading bool, now time.Time) sets.Set[plan.Key] {
	c.mu.Lock()
	defer c.mu.Unlock()
	for r := range c.written.Union(c.writing) {
		i, exists := c.services[r.key][r.id]
		put(next.services, r, i, exists)
	}
	// What a standby sees are the leader's writes, and a lost node is a Consul that has lost its data.
	sameNode := next.nodeCreated != 0 && (c.nodeCreated == 0 || c.nodeCreated == next.nodeCreated)
	if !sameNode {
		c.overwriteBackoff = newOverwriteBackoff()
	}
	changed := sets.New[plan.Key]()
	compare := func(r ref) {
		before, existed := c.services[r.key][r.id]
		after, exists := next.services[r.key][r.id]
		if existed == exists && before.equal(after) {
			return
		}
		changed.Insert(r.key)
		// An instance that returns with an old index comes from a restored snapshot.
		if restored := exists && !existed && after.index <= c.servicesIndex; c.leading && sameNode && !restored &&
			!c.unsure.Has(r) {
			c.overwriteBackoff.observe(r, before, exists, now)
		}
	}
	for key, instances := range c.services {
		for id := range instances {
			compare(ref{key, id})
		}
	}
	for key, instances := range next.services {
		for id := range instances {
			if _, compared := c.services[key][id]; !compared {
				compare(ref{key, id})
			}
		}
	}
	c.snapshot, c.leading = next, leading
	clear(c.unsure)
	c.overwriteBackoff.expire(c.services, now)
	return changed
}

func put(services map[plan.Key]map[string]instance, r ref, i instance, exists bool) {
	switch {
	case !exists:
		delete(services[r.key], r.id)
		if len(services[r.key]) == 0 {
			delete(services, r.key)
		}
	case services[r.key] == nil:
		services[r.key] = map[string]instance{r.id: i}
	default:
		services[r.key][r.id] = i
	}
}

// beginWrite is called before changes are sent. endWrite must follow.
func (c *catalog) beginWrite(key plan.Key, changes []change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ch := range changes {
		c.writing.Insert(ref{key, ch.ID})
	}
}

// endWrite records what came of the changes.
func (c *catalog) endWrite(key plan.Key, changes []change, result outcome, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ch := range changes {
		c.writing.Delete(ref{key, ch.ID})
	}
	for _, ch := range result.unanswered {
		c.unsure.Insert(ref{key, ch.ID})
	}
	for _, ch := range result.applied {
		r := ref{key, ch.ID}
		put(c.services, r, ch.applyTo(c.services[key][ch.ID]), ch.verb != remove)
		c.written.Insert(r)
		c.overwriteBackoff.wrote(r, ch.verb, now)
	}
}

// withoutContested leaves out the changes that would undo another writer's work again.
func (c *catalog) withoutContested(
	key plan.Key, want map[string]instance, changes []change, now time.Time,
) (allowed []change, _ otherWriter) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.overwriteBackoff.filter(key, want, changes, now)
}

// others describes what other writers have done on our node.
func (c *catalog) others() (untagged int, contested, aclFiltered bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.untagged, c.overwriteBackoff.any(), c.aclFiltered
}
