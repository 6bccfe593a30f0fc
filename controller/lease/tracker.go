package lease

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/registry"
)

const (
	labelName = "serviceName"
	// slowAnswer is how long a read may take before it counts as an outage.
	slowAnswer = time.Second
	// failureMemory is how long a failed read counts as an outage that goes on.
	// Reads stop altogether once the Lease in question is seen to be renewed.
	failureMemory = readTimeout + recheck
)

type state int

const (
	live state = iota
	// unconfirmed looked expired at first sight. So does every Lease after an outage
	// that this process didn't see, which is usual: a leader exits in one.
	unconfirmed
	// expired was released, or the server has confirmed that it ran out.
	expired
	malformed
)

// entry is what is known of one Lease.
type entry struct {
	lease    *coordinationv1.Lease
	service  plan.Key
	instance registry.Instance
	state    state
	// expiry stands still once the state is expired.
	expiry time.Time
	// renewed is when the Lease was first seen, or last seen renewed.
	renewed time.Time
	// missing is when a listing lacked it, if one has.
	missing time.Time
	// failure says why it is malformed, or why its expiry can't be verified.
	failure string
}

func (e entry) present() bool { return e.state == live || e.state == unconfirmed }

func (e entry) plansAs(other entry) bool {
	return e.service == other.service && e.state == other.state && e.failure == other.failure &&
		e.instance.Address == other.instance.Address && e.instance.Port == other.instance.Port
}

// tracker knows which instances are live. The mere passing of time changes
// nothing in it: an instance leaves on an event, or when a read is verified.
type tracker struct {
	keep time.Duration
	// changed is called, with mu held, for each service whose plan may differ.
	changed  func(plan.Key)
	expiries registry.Tracker

	mu      sync.Mutex
	entries map[plan.Key]entry
	// members holds the Leases of each service.
	members map[plan.Key]map[plan.Key]bool
	// left is when each service last lost an instance, for as long as that matters.
	left map[plan.Key]time.Time

	// watching is true while the watches are healthy.
	watching bool
	// failed is when a read last failed, if none has worked since.
	failed time.Time
	// outageEnded is when the latest outage ended. The time before the start is one.
	outageEnded time.Time
	// lastOutage is when a read last showed an outage.
	lastOutage time.Time
}

func newTracker(keep time.Duration, changed func(plan.Key)) *tracker {
	return &tracker{
		keep: keep, changed: changed,
		entries: map[plan.Key]entry{},
		members: map[plan.Key]map[plan.Key]bool{},
		left:    map[plan.Key]time.Time{},
	}
}

// observe takes in an event. A renewal costs the same however many Leases there are.
func (r *tracker) observe(change informers.Change[*coordinationv1.Lease], now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old, known := r.current(change.Name, now)
	lease := change.New
	if lease == nil {
		// One that is only missing from a listing, as after a restore, stays a
		// little for its owner to make it again.
		if change.Listed && known && old.present() {
			old.missing = now
			r.entries[change.Name] = old
		} else {
			r.remove(change.Name, now)
		}
		return
	}
	instance, err := registry.Decode(lease)
	if errors.Is(err, registry.ErrNotRegistration) {
		r.remove(change.Name, now)
		return
	}
	if known && old.lease.UID != lease.UID {
		r.expiries.Forget(old.lease)
		known = false
	}
	var before time.Time
	if known {
		before = r.expiries.Observe(old.lease, now)
	}
	e := entry{lease: lease, instance: instance, expiry: r.expiries.Observe(lease, now), renewed: now}
	e.service = cache.NewObjectName(lease.Namespace, cmp.Or(instance.Name, lease.Labels[labelName], lease.Name))
	switch {
	case err != nil:
		e.state, e.failure = malformed, err.Error()
	case known && old.state != malformed && e.expiry.Equal(before): // an edit, and no renewal
		e.state, e.expiry, e.renewed, e.failure = old.state, old.expiry, old.renewed, old.failure
	case ptr.Deref(lease.Spec.HolderIdentity, "") == "":
		e.state = expired
	case !e.expiry.After(now):
		e.state = unconfirmed
	}
	r.put(change.Name, e, now)
}

// setWatching follows the health of the watches. It reads that under the lock,
// as two changes may be reported out of order.
func (r *tracker) setWatching(health func() informers.HealthState, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.watching = health().Healthy; r.watching {
		r.endOutage(now)
	}
}

func (r *tracker) isWatching() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.watching
}

// endOutage gives each instance one more TTL. The start is left open because an
// outage is noticed late; those who expired before it stay so by their state.
func (r *tracker) endOutage(now time.Time) {
	r.expiries.Outage(time.Time{}, now)
	r.outageEnded, r.failed = now, time.Time{}
}

// unverified records a read of a Lease that failed.
func (r *tracker) unverified(name plan.Key, err error, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failed = now
	if e, ok := r.entries[name]; ok && e.present() {
		e.failure = kube.Redact(err)
		r.put(name, e, now)
	}
}

// verified records a read of a Lease; stored is nil if there was none. It
// returns false if that has settled nothing.
func (r *tracker) verified(name plan.Key, stored *coordinationv1.Lease, began, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A slow answer excuses an instance once, or a server that is always slow
	// would keep the dead alive.
	if began.Before(r.failed.Add(failureMemory)) || now.Sub(began) > slowAnswer && r.entries[name].renewed.After(r.lastOutage) {
		r.endOutage(now)
		r.lastOutage = now
	}
	e, ok := r.current(name, now)
	if !ok || !e.present() {
		return true
	}
	e.failure = ""
	settled := true
	switch {
	case e.expiry.After(began):
	case !r.watching:
		settled = false
	case stored == nil || !isRegistration(stored):
		r.remove(name, now)
		return true
	case stored.UID != e.lease.UID || stored.ResourceVersion != e.lease.ResourceVersion:
		settled = false // the watch is behind
	default:
		e.state = expired
	}
	r.put(name, e, now)
	return settled
}

func isRegistration(lease *coordinationv1.Lease) bool {
	_, err := registry.Decode(lease)
	return !errors.Is(err, registry.ErrNotRegistration)
}

// get returns the entry of a well-formed registration.
func (r *tracker) get(name plan.Key, now time.Time) (entry, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e, ok := r.current(name, now)
	return e, ok && e.state != malformed
}

// current returns an entry with the time that outages have added.
func (r *tracker) current(name plan.Key, now time.Time) (entry, bool) {
	e, ok := r.entries[name]
	if ok && e.present() {
		e.expiry = r.expiries.Observe(e.lease, now)
		if !e.missing.IsZero() { // it may as well have been released, so a long TTL is not waited out
			e.expiry = kube.Earliest(e.expiry, slices.MaxFunc([]time.Time{e.missing, r.outageEnded}, time.Time.Compare).Add(registry.DefaultTTL))
		}
	}
	return e, ok
}

// accountsFor reports whether a stored Lease would add no instance.
func (r *tracker) accountsFor(stored *coordinationv1.Lease) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	e, ok := r.entries[cache.MetaObjectToName(stored)]
	return ok && e.lease.UID == stored.UID && (e.state == live || e.lease.ResourceVersion == stored.ResourceVersion)
}

func (r *tracker) put(name plan.Key, e entry, now time.Time) {
	old, known := r.entries[name]
	r.entries[name] = e
	if known && old.plansAs(e) {
		return
	}
	if known {
		r.unlink(name, old, now)
	}
	if r.members[e.service] == nil {
		r.members[e.service] = map[plan.Key]bool{}
	}
	r.members[e.service][name] = true
	r.changed(e.service)
}

func (r *tracker) remove(name plan.Key, now time.Time) {
	if old, known := r.entries[name]; known {
		delete(r.entries, name)
		r.expiries.Forget(old.lease)
		r.unlink(name, old, now)
	}
}

func (r *tracker) unlink(name plan.Key, old entry, now time.Time) {
	if delete(r.members[old.service], name); len(r.members[old.service]) == 0 {
		delete(r.members, old.service)
	}
	if old.present() {
		r.noteLeaving(old.service, now)
	}
	r.changed(old.service)
}

func (r *tracker) noteLeaving(service plan.Key, now time.Time) {
	r.left[service] = now
	time.AfterFunc(max(r.keep, registry.DefaultTTL), func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.left[service].Equal(now) {
			delete(r.left, service)
		}
	})
}

func (r *tracker) keys() []plan.Key {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.members))
}

// registered is all that the planner needs to know of one name.
type registered struct {
	entries []entry
	// left is when an instance last left, and back when the latest outage ended.
	left, outageEnded time.Time
	watching          bool
}

func (r *tracker) service(key plan.Key) registered {
	r.mu.Lock()
	defer r.mu.Unlock()
	svc := registered{left: r.left[key], outageEnded: r.outageEnded, watching: r.watching}
	for name := range r.members[key] {
		svc.entries = append(svc.entries, r.entries[name])
	}
	return svc
}
