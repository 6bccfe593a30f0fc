package registry

import (
	"bytes"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// A Tracker knows when Leases expire, without trusting their writers' clocks.
//
// A Lease expires one lifetime after the observer saw it renewed. When a Lease is first
// seen, its age comes from the time that the API server recorded in managedFields, so an
// informer must not trim those.
//
// No renewal can arrive while the API server is unreachable. An observer should therefore
// act on an expiry only while it is connected, and report each gap to [Tracker.Outage].
//
// The zero value is ready, and safe for concurrent use.
type Tracker struct {
	mu   sync.Mutex
	seen map[types.UID]observation
	// The server's clock read serverTime when ours read localTime.
	serverTime, localTime time.Time
}

type observation struct {
	holder string
	// renewTime comes from the holder's clock, so it is only compared with its previous
	// value.
	renewTime time.Time
	// renewed is when the Lease was renewed, by our clock.
	renewed  time.Time
	lifetime time.Duration
}

func (s observation) expiry() time.Time { return s.renewed.Add(s.lifetime) }

// Observe returns the time at which the Lease expires or expired, by the clock
// that now comes from. The instance is live if that is after now. Call it for
// every version of a Lease as it arrives; repeating a call changes nothing.
func (t *Tracker) Observe(lease *coordinationv1.Lease, now time.Time) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := observation{holder: holder(lease), renewed: now, lifetime: lifetime(lease)}
	if lease.Spec.RenewTime != nil {
		next.renewTime = lease.Spec.RenewTime.Time
	}
	switch last, known := t.seen[lease.UID]; {
	case !known:
		next.renewed = now.Add(-leastAge(lease, t.serverNow(now)))
	case last.holder == next.holder && last.renewTime.Equal(next.renewTime):
		next.renewed = last.renewed
	}
	if t.seen == nil {
		t.seen = map[types.UID]observation{}
	}
	t.seen[lease.UID] = next
	return next.expiry()
}

// Forget frees what is known of a deleted Lease.
func (t *Tracker) Forget(lease *coordinationv1.Lease) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.seen, lease.UID)
}

// Outage records that the API server was out of reach between two times. Each
// Lease that was live at the start gets a whole lifetime from the end.
func (t *Tracker) Outage(start, end time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for uid, s := range t.seen {
		if s.lifetime > 0 && s.expiry().After(start) && s.renewed.Before(end) {
			s.renewed = end
			t.seen[uid] = s
		}
	}
}

// SetServerTime records the Date header of a response that arrived at now.
// Until it is called, the observer's clock is taken to agree with the server's.
func (t *Tracker) SetServerTime(date, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.serverTime, t.localTime = date, now
}

func (t *Tracker) serverNow(now time.Time) time.Time {
	if t.serverTime.IsZero() {
		return now
	}
	return t.serverTime.Add(now.Sub(t.localTime))
}

// leastAge returns how long ago, at the least, the Lease was last renewed.
func leastAge(lease *coordinationv1.Lease, serverNow time.Time) time.Duration {
	stamp, stamped := lease.CreationTimestamp.Time, false
	for _, entry := range lease.ManagedFields {
		// Only the manager that writes renewTime counts, so adding a label doesn't revive an
		// expired Lease.
		if entry.Time != nil && entry.FieldsV1 != nil &&
			bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:renewTime"`)) {
			stamped = true
			if entry.Time.After(stamp) {
				stamp = entry.Time.Time
			}
		}
	}
	// If managedFields was cleared, only the holder's own renewTime is left. It is used if
	// it is plausible.
	if claimed := lease.Spec.RenewTime; !stamped && claimed != nil &&
		claimed.After(stamp) && claimed.Time.Before(serverNow.Add(lifetime(lease))) {
		stamp = claimed.Time
	}
	// The server cuts its stamps to whole seconds.
	return max(0, serverNow.Sub(stamp.Add(time.Second)))
}

// lifetime returns how long one renewal keeps a Lease live.
func lifetime(lease *coordinationv1.Lease) time.Duration {
	if holder(lease) == "" {
		return 0
	}
	ttl := DefaultTTL
	if seconds := lease.Spec.LeaseDurationSeconds; seconds != nil {
		ttl = time.Duration(*seconds) * time.Second
	}
	if labelsOnly(lease) {
		return 2 * ttl // These clients declare 10 s but renew only every 15 s.
	}
	return ttl
}

// holder returns the ID that holds the Lease, or "" if it was released.
func holder(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }
