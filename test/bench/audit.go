package main

import (
	"time"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// benchAudit measures one audit of every cache, in a daemon that does nothing
// else. A cache's audits are 0.75 to 1.25 periods apart, so the time from 0.75
// to 1.5 periods after the daemon's start holds each first audit and no second.
func benchAudit(b *bench) {
	const (
		repairsMetric = "svcbridge_audit_repairs_total"
		pageSize      = 500
	)
	period := 80 * time.Second
	if b.quick {
		period = 12 * time.Second
	}
	east, services := b.cluster("east"), b.size(10000)
	b.seed(east, 0, services, exported)
	m := b.mirroring(east, services, 1)
	_, first := m.coldSync(false)
	lab.Check(b, first.Terminate(b.ctx))

	var cpu, requests, repairs, memory []float64
	b.repeat(func(int) {
		began := time.Now()
		// The election's requests would be counted with the audit's.
		daemon := m.startDaemon("--audit-period="+period.String(), "--leader-elect=false")
		lab.Eventually(b, func() error { return rig.CheckIdle(b.ctx, daemon, services) })
		b.idle(time.Until(began.Add(period * 2 / 3)))
		before, usedBefore := lab.Must(daemon.Metrics(b.ctx))(b), b.usage(daemon.Process)
		if took := time.Since(began); took > period*3/4 {
			b.Fatalf("the daemon took %v to become idle, so its first audit may have begun; run this on an idle machine", took)
		}
		b.idle(time.Until(began.Add(period * 3 / 2)))
		used, after := b.usage(daemon.Process), lab.Must(daemon.Metrics(b.ctx))(b)

		reads := func(metrics lab.Metrics) float64 { return metrics.Sum("svcbridge_api_requests_total", "verb=GET") }
		made := reads(after) - reads(before)
		// Both clusters have that many Services and as many slices.
		if least := float64(4 * services / pageSize); made < least {
			b.Fatalf("the daemon made %v reads, and an audit of every cache takes at least %v", made, least)
		}
		// No event was lost, so a repair is a fault at any size.
		lab.Check(b, after.Check(0, repairsMetric))
		cpu, requests = append(cpu, (used.CPU-usedBefore.CPU).Seconds()), append(requests, made)
		repairs, memory = append(repairs, after.Sum(repairsMetric)), append(memory, mebibytes(used.PeakRSS))
	})
	b.record("CPU for one audit, 10,000 Services", cpu, "s")
	b.record("Requests for one audit, 10,000 Services", requests, "")
	b.atMost("Repairs counted by that audit", repairs, "", 0)
	b.atMost("Peak memory with that audit", memory, "MiB", 200)
}
