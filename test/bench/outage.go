package main

import (
	"context"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// failedRequests adds up the failures of all runs, since a median would hide one bad run.
type failedRequests struct{ failed, all int }

func (f *failedRequests) add(traffic rig.Traffic) {
	f.failed += len(traffic.Merged.Failed()) + len(traffic.InPlace.Failed())
	f.all += len(traffic.Merged) + len(traffic.InPlace)
}

func (b *bench) noneFails(measure string, f failedRequests) {
	b.atMost("Failed requests "+measure, []float64{float64(f.failed)}, "of "+strconv.Itoa(f.all), 0)
}

// benchOutage measures what the loss of a cluster costs the clients in another, in real pods.
func benchOutage(b *bench) {
	fleet := rig.NewFleet(b, lab.FleetOptions{Names: rig.FailoverClusters})
	f := lab.Must(rig.StartFailover(b.ctx, fleet))(b)
	// The API server stays away for longer than the two minutes after which the daemon withdraws a
	// cluster whose addresses have never answered.
	hold, apiServerHold := 10*time.Second, 150*time.Second
	if b.quick {
		hold, apiServerHold = 0, 0
	}

	var returns failedRequests
	suffer := func(
		name string, fault func(context.Context, time.Duration) (rig.Traffic, lab.Repair, error),
		duration time.Duration,
	) rig.Traffic {
		traffic, repair, err := fault(b.ctx, duration)
		lab.Check(b, err)
		back := lab.Must(f.Return(b.ctx, repair, hold))(b)
		returns.add(back)
		b.Logf("%s: merged, %v; in place, %v", name, traffic.Merged, traffic.InPlace)
		if err := back.Err(); err != nil {
			b.Logf("the return: %v", err)
		}
		return traffic
	}
	outage := func(name string, fault func(context.Context, time.Duration) (rig.Traffic, lab.Repair, error)) {
		var merged, inPlace []float64
		b.repeat(func(int) {
			// Otherwise each fault would begin at the same point between two path checks.
			b.idle(rand.N(hold + 1))
			traffic := suffer(name, fault, hold)
			merged = append(merged, traffic.Merged.Outage().Seconds())
			inPlace = append(inPlace, traffic.InPlace.Outage().Seconds())
		})
		b.atMost("Requests fail after "+name+", merged Service", merged, "s", 10)
		b.atMost("Requests fail after "+name+", in place", inPlace, "s", 10)
	}
	outage("a cluster's death", f.Kill)
	outage("a cut of the path to its pods", f.CutPodPath)

	var withoutAPIServer failedRequests
	withoutAPIServer.add(suffer("a lost API server", f.LoseAPIServer, apiServerHold))
	b.noneFails("while only its API server is lost", withoutAPIServer)
	b.noneFails("in all returns from those faults", returns)
}
