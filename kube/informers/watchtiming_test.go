package informers

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
)

var proxies = map[string]faults{
	"passes each request on late": {delay: 1200 * time.Millisecond},
	"passes it on very late":      {delay: 4 * time.Second},
	"answers each watch late":     {lateAnswer: 1200 * time.Millisecond},
	"ends each response":          {closeAfter: 15 * time.Second},
	"breaks off each response":    {closeAfter: 15 * time.Second, breakOff: true},
	"does both":                   {delay: 1200 * time.Millisecond, closeAfter: 15 * time.Second, breakOff: true},
}

// behindEachProxy runs a test on a fixture that has loaded through a proxy.
func behindEachProxy(t *testing.T, auditPeriod time.Duration, test func(*testing.T, *fixture, faults)) {
	for name, proxy := range proxies {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, auditPeriod, Options[*corev1.ConfigMap]{})
				f.setFaults(proxy)
				f.start()
				f.expectInSyncAfter(13 * time.Second)
				f.takeChanges()
				test(t, f, proxy)
			})
		})
	}
}

func TestAProxyCostsOneAuditForEachOfItsHabits(t *testing.T) {
	behindEachProxy(t, 0, func(t *testing.T, f *fixture, proxy faults) {
		const changes = 2000
		since := f.cluster.Health.State().Since
		for i := range changes {
			f.set("cm0", fmt.Sprint(i))
			elapse(250 * time.Millisecond)
		}
		f.expectInSyncAfter(5 * time.Second)
		want := 2 // The first list is among them.
		if proxy.delay > 0 && proxy.closeAfter > 0 {
			want++
		}
		if f.listCount() > want || f.cluster.Health.State().Since != since {
			t.Errorf("%d lists, and the health is %+v", f.listCount(), f.cluster.Health.State())
		}
		// Watches that overlap must neither repeat an event nor lose one.
		seen := f.takeChanges()
		for i, change := range seen {
			if got := change.New.Data["value"]; got != fmt.Sprint(i) {
				t.Fatalf("change %d has the value %s", i, got)
			}
		}
		if len(seen) != changes {
			t.Errorf("%d of %d changes have arrived", len(seen), changes)
		}
	})
}

func TestARestoreBehindAProxyIsFoundWheneverItHappens(t *testing.T) {
	behindEachProxy(t, 0, func(_ *testing.T, f *fixture, _ faults) {
		for i := range 100 {
			backup := f.version()
			f.set("cm0", "undone")
			elapse(30*time.Second + time.Duration(i)*250*time.Millisecond)
			f.restore(backup)
			// The server's version has passed the cache's before any watch can ask.
			f.set("cm1", fmt.Sprint(i))
			f.set("cm2", fmt.Sprint(i))
			f.expectInSyncAfter(2 * time.Minute)
		}
	})
}

func TestTheAuditRepairsACacheBehindAProxy(t *testing.T) {
	behindEachProxy(t, time.Minute, func(t *testing.T, f *fixture, proxy faults) {
		elapse(time.Minute)
		lossy := proxy
		lossy.loseEvents = true
		f.setFaults(lossy)
		f.set("cm0", "lost")
		f.setFaults(proxy)
		f.expectInSyncAfter(2 * time.Minute)
		if repairs(t, "configmaps") != 1 {
			t.Errorf("%v repairs, want 1", repairs(t, "configmaps"))
		}
	})
}

func TestWatchesStayShortOnlyAfterARecentCut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var timing watchTiming
		timing.observeCut(15 * time.Second)
		if length := timing.length(); length < 10*time.Second || length > 13*time.Second {
			t.Errorf("after a cut, a watch lasts %v", length)
		}
		elapse(cutMemory)
		if timing.length() < watchLength {
			t.Errorf("long after a cut, a watch lasts %v", timing.length())
		}
	})
}
