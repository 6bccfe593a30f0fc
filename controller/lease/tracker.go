package lease

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/queue"
	"github.com/svcbridge/svcbridge/registry"
)

const (
	labelName = "serviceName"
	// slowAnswer is how long a read may take before it counts as an outage.
	slowAnswer = time.Second
	// failureMemory is how long after a failed read the outage is assumed to go on. No
	// further read may show its end, since reads stop once the Lease is seen to be renewed.
	failureMemory = readTimeout + recheck
)

type state int

const (
	live state = iota
	// unconfirmed means that the Lease looked expired when it was first seen. So does every
	// Lease after an outage that this process didn't see. That is common, because a leader
	// exits during an outage.
	unconfirmed
	// expired means that the Lease was released, or that the server has confirmed its
	// expiry.
	expired
	malformed
)

// entry is what is known of one Lease.
type entry struct {
	lease    *coordinationv1.Lease
	service  plan.Key
	instance registry.Instance
	state    state
	// expiry no longer changes once the state is expired.
	expiry time.Time
	// renewed is when the Lease was first seen, or last seen renewed.
	renewed time.Time
	// missing is when a list first lacked the Lease, or zero.
	missing time.Time
	// failure says why it is malformed, or why its expiry can't be verified.
	failure string
}

func (e entry) present() bool { return e.state == live || e.state == unconfirmed }

func (e entry) plansAs(other entry) bool {
	return e.service == other.service && e.state == other.state && e.failure == other.failure &&
		e.instance.Address == other.instance.Address && e.instance.Port == other.instance.Port
}

// tracker knows which instances are live. Time alone changes nothing in it: an instance
// leaves only on a watch event, or when a read has confirmed its expiry.
type tracker struct {
	keep time.Duration
	// changed is called, with mu held, for each service whose plan may differ.
	changed  func(plan.Key)
	expiries registry.Tracker

	mu      sync.Mutex
	entries map[plan.Key]entry
	// members has the service of each Lease, and so the Leases of each service.
	members queue.Dependencies[plan.Key, plan.Key]
	// left is when each service last lost an instance, for as long as that matters.
	left map[plan.Key]time.Time

	// watching is true while the watches are healthy.
	watching bool
	// failed is when a read last failed, if none has worked since.
	failed time.Time
	// outageEnded is when the latest outage ended. The time before the process started
	// counts as an outage.
	outageEnded time.Time
	// lastOutage is when a read last showed an outage.
	lastOutage time.Time
}

func newTracker(keep time.Duration, changed func(plan.Key)) *tracker {
	return &tracker{
		keep: keep, changed: changed,
		entries: map[plan.Key]entry{},
		left:    map[plan.Key]time.Time{},
	}
}

// observe records a watch event. A renewal costs the same however many Leases there are.
func (t *tracker) observe(change informers.Change[*coordinationv1.Lease], now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old, known := t.current(change.Name, now)
	lease := change.New
	if lease == nil {
		// A Lease that is only missing from a list, as after a restore, stays for a short
		// while so that its owner can create it again.
		if change.Listed && known && old.present() {
			old.missing = now
			t.entries[change.Name] = old
		} else {
			t.remove(change.Name, now)
		}
		return
	}
	instance, err := registry.Decode(lease)
	if errors.Is(err, registry.ErrNotRegistration) {
		t.remove(change.Name, now)
		return
	}
	if known && old.lease.UID != lease.UID {
		t.expiries.Forget(old.lease)
		known = false
	}
	var before time.Time
	if known {
		before = t.expiries.Observe(old.lease, now)
	}
	e := entry{lease: lease, instance: instance, expiry: t.expiries.Observe(lease, now), renewed: now}
	e.service = cache.NewObjectName(lease.Namespace, cmp.Or(instance.Name, lease.Labels[labelName], lease.Name))
	switch {
	case err != nil:
		e.state, e.failure = malformed, err.Error()
	case known && old.state != malformed && e.expiry.Equal(before): // The Lease was edited but not renewed.
		e.state, e.expiry, e.renewed, e.failure = old.state, old.expiry, old.renewed, old.failure
	case ptr.Deref(lease.Spec.HolderIdentity, "") == "":
		e.state = expired
	case !e.expiry.After(now):
		e.state = unconfirmed
	}
	t.put(change.Name, e, now)
}

// setWatching follows the health of the watches. It reads that under the lock,
// as two changes may be reported out of order.
func (t *tracker) setWatching(health func() informers.HealthState, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watching = health().Healthy
	if t.watching {
		t.endOutage(now)
	}
}

func (t *tracker) isWatching() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.watching
}

// endOutage gives each instance one more TTL. It passes no start time, because an outage
// is noticed late. Leases that expired before the outage stay expired, since their state
// says so.
func (t *tracker) endOutage(now time.Time) {
	t.expiries.Outage(time.Time{}, now)
	t.outageEnded, t.failed = now, time.Time{}
}

// unverified records a read of a Lease that failed.
func (t *tracker) unverified(name plan.Key, err error, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failed = now
	if e, ok := t.entries[name]; ok && e.present() {
		e.failure = kube.Redact(err)
		t.put(name, e, now)
	}
}

// verified records a read of a Lease; stored is nil if there was none. It returns false if
// the Lease must be read again.
func (t *tracker) verified(name plan.Key, stored *coordinationv1.Lease, began, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	// A slow response extends an instance's life only once per renewal. Otherwise no
	// instance would ever expire on a server that is always slow.
	if began.Before(t.failed.Add(failureMemory)) ||
		now.Sub(began) > slowAnswer && t.entries[name].renewed.After(t.lastOutage) {
		t.endOutage(now)
		t.lastOutage = now
	}
	e, ok := t.current(name, now)
	if !ok || !e.present() {
		return true
	}
	e.failure = ""
	settled := true
	switch {
	case e.expiry.After(began):
	case !t.watching:
		settled = false
	case stored == nil || !isRegistration(stored):
		t.remove(name, now)
		return true
	case stored.UID != e.lease.UID || stored.ResourceVersion != e.lease.ResourceVersion:
		settled = false // The watch has not delivered the latest version yet.
	default:
		e.state = expired
	}
	t.put(name, e, now)
	return settled
}

func isRegistration(lease *coordinationv1.Lease) bool {
	_, err := registry.Decode(lease)
	return !errors.Is(err, registry.ErrNotRegistration)
}

// get returns the entry of a well-formed registration.
func (t *tracker) get(name plan.Key, now time.Time) (entry, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, ok := t.current(name, now)
	return e, ok && e.state != malformed
}

// current returns an entry with the time that outages have added.
func (t *tracker) current(name plan.Key, now time.Time) (entry, bool) {
	e, ok := t.entries[name]
	if ok && e.present() {
		e.expiry = t.expiries.Observe(e.lease, now)
		// A missing Lease may have been released, so it gets at most the default TTL.
		if !e.missing.IsZero() {
			e.expiry = kube.Earliest(e.expiry,
				slices.MaxFunc([]time.Time{e.missing, t.outageEnded}, time.Time.Compare).Add(registry.DefaultTTL))
		}
	}
	return e, ok
}

// accountsFor reports whether a stored Lease would add no instance.
func (t *tracker) accountsFor(stored *coordinationv1.Lease) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, ok := t.entries[cache.MetaObjectToName(stored)]
	return ok && e.lease.UID == stored.UID && (e.state == live || e.lease.ResourceVersion == stored.ResourceVersion)
}

func (t *tracker) put(name plan.Key, e entry, now time.Time) {
	old, known := t.entries[name]
	t.entries[name] = e
	if known && old.plansAs(e) {
		return
	}
	if known {
		t.unlink(name, old, now)
	}
	t.members.Add(name, e.service)
	t.changed(e.service)
}

func (t *tracker) remove(name plan.Key, now time.Time) {
	if old, known := t.entries[name]; known {
		delete(t.entries, name)
		t.expiries.Forget(old.lease)
		t.unlink(name, old, now)
	}
}

func (t *tracker) unlink(name plan.Key, old entry, now time.Time) {
	t.members.Set(name, nil)
	if old.present() {
		t.noteLeaving(old.service, now)
	}
	t.changed(old.service)
}

func (t *tracker) noteLeaving(service plan.Key, now time.Time) {
	t.left[service] = now
	time.AfterFunc(max(t.keep, registry.DefaultTTL), func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.left[service].Equal(now) {
			delete(t.left, service)
		}
	})
}

// registered is all that the planner needs to know of one name.
type registered struct {
	entries []entry
	// left is when an instance last left, and outageEnded is when the latest outage ended.
	left, outageEnded time.Time
	watching          bool
}

func (t *tracker) service(key plan.Key) registered {
	t.mu.Lock()
	defer t.mu.Unlock()
	svc := registered{left: t.left[key], outageEnded: t.outageEnded, watching: t.watching}
	for _, name := range t.members.Dependents(key) {
		svc.entries = append(svc.entries, t.entries[name])
	}
	return svc
}
