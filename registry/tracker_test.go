package registry

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// stamped returns a Lease of 10 s as the server stores it after a renewal.
func stamped(serverTime, holderTime time.Time) *coordinationv1.Lease {
	lease := labelsOnlyLease()
	lease.Annotations[annotationFormat] = formatVersion
	lease.CreationTimestamp = metav1.NewTime(epoch.Add(-time.Hour))
	lease.Spec.RenewTime = new(metav1.NewMicroTime(holderTime))
	lease.ManagedFields = []metav1.ManagedFieldsEntry{{
		Time:     new(metav1.NewTime(serverTime.Truncate(time.Second))),
		FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:renewTime":{}}}`),
	}}
	return lease
}

func TestFirstSightIsNeverEarlyAndAtMostTwoSecondsLate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		span := func(label string, low, high time.Duration) time.Duration {
			return time.Duration(rapid.Int64Range(int64(low), int64(high)).Draw(t, label))
		}
		renewed := epoch.Add(span("renewed", 0, time.Second))
		age := span("age", 0, time.Minute)
		now := renewed.Add(age + span("observer's skew", -time.Hour, time.Hour))
		var tracker Tracker
		tracker.SetServerTime(renewed.Add(age).Truncate(time.Second), now)
		expiry := tracker.Observe(stamped(renewed, renewed.Add(span("holder's skew", -time.Hour, time.Hour))), now)
		if late := expiry.Sub(now.Add(DefaultTTL - age)); late < 0 || late > 2*time.Second {
			t.Fatalf("expiry is %s late", late)
		}
	})
}

func TestTracker(t *testing.T) {
	at := func(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }
	type lease = coordinationv1.Lease
	// Each case starts with a Lease that was renewed, and seen, at 0. It is seen again at 50.
	for name, c := range map[string]struct {
		change func(*Tracker, *lease)
		expiry int
	}{
		"no renewal":               {func(*Tracker, *lease) {}, 10},
		"clock that goes back":     {func(_ *Tracker, l *lease) { l.Spec.RenewTime.Time = at(-999) }, 60},
		"release":                  {func(_ *Tracker, l *lease) { l.Spec.HolderIdentity = nil }, 50},
		"existing client":          {func(_ *Tracker, l *lease) { l.Annotations = nil }, 20},
		"outage while live":        {func(t *Tracker, _ *lease) { t.Outage(at(9), at(45)) }, 55},
		"outage after it was dead": {func(t *Tracker, _ *lease) { t.Outage(at(11), at(45)) }, 10},
		"label added before first sight": {func(t *Tracker, l *lease) {
			t.Forget(l)
			l.ManagedFields = append(l.ManagedFields, metav1.ManagedFieldsEntry{
				Time: new(metav1.NewTime(at(49))), FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{}}}`),
			})
		}, 11},
		"no managedFields, plausible renewTime": {func(t *Tracker, l *lease) {
			t.Forget(l)
			l.ManagedFields, l.Spec.RenewTime.Time = nil, at(45)
		}, 56},
		"no managedFields, renewTime in the future": {func(t *Tracker, l *lease) {
			t.Forget(l)
			l.ManagedFields, l.Spec.RenewTime.Time = nil, at(999)
		}, 11 - 3600},
	} {
		var tracker Tracker
		l := stamped(epoch, epoch)
		tracker.Observe(l, epoch)
		c.change(&tracker, l)
		if got := tracker.Observe(l, at(50)); !got.Equal(at(c.expiry)) {
			t.Errorf("%s: expires at %s, want %d s", name, got.Sub(epoch), c.expiry)
		}
	}
}
