package pods

import (
	"context"
	"testing"
	"time"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// Each step fails unless the right clusters come to serve both Services. How long that takes is
// the benchmark's business.
func TestLossOfAClusterOnDefaultValues(t *testing.T) {
	ctx := t.Context()
	f := lab.Must(rig.StartFailover(ctx, newFleet(t, rig.FailoverClusters...)))(t)
	// This is twice the default --failback-after.
	const hold = 10 * time.Second
	for _, fault := range []struct {
		name          string
		inject        func(context.Context, time.Duration) (rig.Traffic, lab.Repair, error)
		costsRequests bool
	}{
		{"a cut path", f.CutPodPath, true},
		{"a dead cluster", f.Kill, true},
		{"a lost API server", f.LoseAPIServer, false},
	} {
		traffic, repair, err := fault.inject(ctx, hold)
		if err != nil {
			t.Fatalf("%s: %v", fault.name, err)
		}
		t.Logf("%s: merged, %v; in place, %v", fault.name, traffic.Merged, traffic.InPlace)
		if err := traffic.Err(); err != nil && !fault.costsRequests {
			t.Errorf("%s: %v", fault.name, err)
		}

		if traffic, err = f.Return(ctx, repair, hold); err != nil {
			t.Fatalf("the return from %s: %v", fault.name, err)
		}
		t.Logf("the return: merged, %v; in place, %v", traffic.Merged, traffic.InPlace)
		if err := traffic.Err(); err != nil {
			t.Errorf("the return from %s: %v", fault.name, err)
		}
	}
}
