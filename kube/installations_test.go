package kube

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhichInstallationHasTheInstance(t *testing.T) {
	now := time.Now()
	// released and held return a Lease that was created and last renewed that long ago.
	released := func(created, renewed time.Duration) coordinationv1.Lease {
		return coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now.Add(-created))},
			Spec:       coordinationv1.LeaseSpec{RenewTime: new(metav1.NewMicroTime(now.Add(-renewed)))},
		}
	}
	held := func(created, renewed time.Duration) coordinationv1.Lease {
		lease := released(created, renewed)
		lease.Spec.HolderIdentity = new("pod")
		return lease
	}
	confined := func(lease coordinationv1.Lease) coordinationv1.Lease {
		lease.Annotations = map[string]string{annotationWork: `{"holder": "an earlier pod", "confined": true}`}
		return lease
	}
	const (
		second, minute, hour, day = time.Second, time.Minute, time.Hour, 24 * time.Hour

		ignored, theirs, ours, apart = "ignored", "theirs", "ours", "apart"
	)
	for name, test := range map[string]struct {
		own, other coordinationv1.Lease
		want       string
	}{
		"an older one runs":                    {held(0, 0), held(hour, second), theirs},
		"it has stopped since we were refused": {released(hour, minute), released(day, 30*minute), theirs},
		"it has been down for over a day":      {released(3*day, minute), held(4*day, 2*day), ignored},
		"it was uninstalled before we came":    {held(0, 0), released(hour, 2*second), ignored},
		"it was killed just before we came":    {held(2*second, 0), held(day, 5*second), theirs},
		"and its Lease has expired since":      {released(minute, minute), held(day, minute+5*second), ignored},
		"a younger one came since we renewed":  {held(hour, second), held(0, 0), ours},
		"one came just after we were killed":   {held(day, minute+5*second), held(minute, 0), theirs},
		"it was killed long before we came":    {held(minute, 0), held(day, hour), ignored},
		"a younger one runs":                   {held(hour, 0), held(minute, 0), ours},
		"we restart beside a refused one":      {released(day, minute), released(hour, second), ours},
		"a younger one came while we were off": {released(day, hour), held(minute, second), theirs},
		"and has stopped again":                {released(day, hour), released(minute, second), ignored},
		"both came in the same second":         {held(0, 0), held(0, 0), theirs},
		"an older confined one has no leader":  {held(hour, 0), confined(released(day, second)), apart},
		"a younger one is confined":            {held(hour, 0), confined(held(minute, 0)), apart},
	} {
		test.own.Namespace, test.other.Namespace = "b", "a"
		got := ours
		switch other, counts := compareLeases(&test.own, &test.other, now); {
		case !counts:
			got = ignored
		case other.Precedes:
			got = theirs
		case other.Confined:
			got = apart
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
