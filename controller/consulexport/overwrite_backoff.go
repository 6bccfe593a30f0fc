package consulexport

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
)

// This file tells a hand edit, which is repaired, from another writer on our node, such as a second
// cluster with the same node name. Nothing in the catalog says who wrote an instance, so the sign is
// that a repair doesn't last.

const (
	// maxEdits is how often someone else must change an instance, with less than editMemory between
	// the changes, to count as another writer.
	maxEdits   = 3
	editMemory = 10 * time.Minute
)

// overwriteBackoff is protected by the catalog's lock.
type overwriteBackoff struct {
	// claimed has the instances that a Service has asked for while this process ran.
	claimed sets.Set[ref]
	edits   map[ref]edits
	// shared is true while another writer keeps an instance on the node that we don't ask for. No
	// unclaimed instance is removed then, since it may be that writer's.
	shared bool
}

// edits are the changes that others have made to one instance.
type edits struct {
	count int
	last  time.Time
	// ours is the instance as it was before those that we have not yet undone.
	ours    instance
	pending bool
}

func newOverwriteBackoff() overwriteBackoff {
	return overwriteBackoff{claimed: sets.New[ref](), edits: map[ref]edits{}}
}

// observe records that someone else has changed, added or deleted an instance.
func (b *overwriteBackoff) observe(r ref, before instance, exists bool, now time.Time) {
	if !exists && !b.claimed.Has(r) {
		delete(b.edits, r)
		return
	}
	e := b.edits[r]
	if !e.pending {
		e.ours = before
	}
	e.count, e.last, e.pending = e.count+1, now, true
	b.edits[r] = e
}

// wrote records one of our own writes.
func (b *overwriteBackoff) wrote(r ref, v verb, now time.Time) {
	switch e, edited := b.edits[r]; {
	case !b.claimed.Has(r):
		// It may be another cluster's live instance, so one undo is enough to stop us.
		b.edits[r] = edits{count: maxEdits - 1, last: now}
	case v == remove:
		b.claimed.Delete(r)
		delete(b.edits, r)
	case edited:
		e.pending = false
		b.edits[r] = e
	}
}

// expire is called after each read. It forgets old edits, except on another writer's instances that
// still exist: we would remove those again.
func (b *overwriteBackoff) expire(services map[plan.Key]map[string]instance, now time.Time) {
	b.shared = false
	maps.DeleteFunc(b.edits, func(r ref, e edits) bool {
		if _, exists := services[r.key][r.id]; exists && e.count >= maxEdits && !b.claimed.Has(r) {
			b.shared = true
			return false
		}
		return now.Sub(e.last) >= editMemory
	})
	maps.DeleteFunc(b.claimed, func(r ref, _ sets.Empty) bool {
		_, exists := services[r.key][r.id]
		return !exists && b.edits[r].count == 0
	})
}

func (b *overwriteBackoff) any() bool {
	for _, e := range b.edits {
		if e.count >= maxEdits {
			return true
		}
	}
	return false
}

// otherWriter says that another writer is at work on a key.
type otherWriter struct {
	found bool
	// until is when a repair is tried again, or zero.
	until time.Time
}

// filter claims the wanted instances, and returns the changes that may be made. A missing instance
// is always added, which takes nothing from anyone. Changes that come from Kubernetes are always
// written, even to a contested instance.
func (b *overwriteBackoff) filter(
	key plan.Key, want map[string]instance, changes []change, now time.Time,
) (allowed []change, other otherWriter) {
	contested := sets.New[string]()
	for id := range want {
		r := ref{key, id}
		if !b.claimed.Has(r) {
			b.claimed.Insert(r)
			delete(b.edits, r) // They were counted for an instance that we didn't ask for.
		}
		if e := b.edits[r]; e.count >= maxEdits && now.Sub(e.last) < editMemory {
			contested.Insert(id)
			other = otherWriter{true, kube.Earliest(other.until, e.last.Add(editMemory))}
		}
	}
	for _, c := range changes {
		r := ref{key, c.ID}
		switch {
		case b.shared && !b.claimed.Has(r):
			other.found = true
		case contested.Has(c.ID) && c.verb != add && b.edits[r].ours.equal(c.instance):
		default:
			allowed = append(allowed, c)
		}
	}
	return allowed, other
}
