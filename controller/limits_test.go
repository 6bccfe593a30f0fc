package controller_test

import (
	"testing"
	"time"

	"github.com/svcbridge/svcbridge/test/fakeapi/daemon"
)

func TestTheServiceLimitRefusesOnlyNewKeysAndOffersFreedRoom(t *testing.T) {
	withSource(t, 2, []string{"--max-services-per-source=2"}, func(f *fixture) {
		f.set("late", entry{endpoints: 1})
		f.expect("late", "=0 refused TooManyServices")
		f.set("k0", entry{endpoints: 3})
		f.expect("k0", "k0=3 synced")
		f.remove("k1")
		f.expect("late", "late=1 synced")
	})
}

func TestTheEndpointLimit(t *testing.T) {
	withSource(t, 1, []string{"--max-endpoints-per-source=10"}, func(f *fixture) {
		f.set("late", entry{endpoints: 10})
		f.expect("late", "=0 refused TooManyEndpoints")
		// An existing Service may pass the limit by a tenth.
		f.set("k0", entry{endpoints: 11})
		f.expect("k0", "k0=11 synced")
		f.set("k0", entry{endpoints: 12})
		f.expect("k0", "k0=11 degraded TooManyEndpoints")
		if refused := f.daemon.RefusedEndpoints()[f.reconciler.Producer]; refused != 11 {
			f.t.Errorf("%d endpoints count as refused, want 11", refused)
		}
		f.remove("k0")
		daemon.Run(20 * time.Second)
		f.expect("late", "late=10 synced")
		if refused := f.daemon.RefusedEndpoints(); len(refused) > 0 {
			f.t.Errorf("still refused: %v", refused)
		}
	})
}

func TestTheLargestLimitsRefuseNothing(t *testing.T) {
	const largest = "=9223372036854775807"
	withSource(t, 1, []string{"--max-endpoints-per-source" + largest, "--max-services-per-source" + largest},
		func(f *fixture) {
			f.set("k0", entry{endpoints: 5})
			f.expect("k0", "k0=5 synced")
		})
}
