package main

import (
	"time"

	"github.com/svcbridge/svcbridge/test/lab"
)

// auditWindow returns when, after a daemon's start, each cache has its first audit and none its
// second. A cache's audits are 0.75 to 1.25 periods apart.
func auditWindow(began time.Time, period time.Duration) (from, until time.Time) {
	return began.Add(period * 3 / 4), began.Add(period * 3 / 2)
}

// cost is what a daemon has used since it started.
type cost struct {
	lab.Usage
	metrics lab.Metrics
}

func (c cost) reads() float64 { return c.metrics.Sum("svcbridge_api_requests_total", "verb=GET") }

// costsBetween reads the daemons' costs at two times. The scrapes of the metrics lie outside that window.
func (b *bench) costsBetween(from, until time.Time, daemons ...*lab.Daemon) (before, after []cost) {
	if late := time.Since(from); late > 0 {
		b.Fatalf("the start took %v too long, so an audit may have begun; run this on an idle machine", late)
	}
	before, after = make([]cost, len(daemons)), make([]cost, len(daemons))
	b.idle(time.Until(from.Add(-2 * time.Second)))
	for i, daemon := range daemons {
		before[i].metrics = lab.Must(daemon.Metrics(b.ctx))(b)
	}
	b.idle(time.Until(from))
	for i, daemon := range daemons {
		before[i].Usage = b.usage(daemon.Process)
	}
	b.idle(time.Until(until))
	for i, daemon := range daemons {
		after[i].Usage = b.usage(daemon.Process)
	}
	for i, daemon := range daemons {
		after[i].metrics = lab.Must(daemon.Metrics(b.ctx))(b)
	}
	return before, after
}

// audit has the figures of one audit of every cache, in a daemon that does nothing else.
type audit struct{ cpu, requests, repairs, memory []float64 }

func (a *audit) measure(m *mirroring) {
	const (
		repairsMetric = "svcbridge_audit_repairs_total"
		pageSize      = 500
	)
	period := 40 * time.Second
	if m.quick {
		period = 12 * time.Second
	}
	from, until := auditWindow(time.Now(), period)
	// The election's requests would be counted with the audit's.
	daemon := m.start(ours, "--audit-period="+period.String(), "--leader-elect=false")
	defer daemon.Stop()
	m.awaitIdle(daemon)
	defer m.profile(ours, daemon, "audit")()
	costsBefore, costsAfter := m.costsBetween(from, until, daemon)
	before, after := costsBefore[0], costsAfter[0]

	made := after.reads() - before.reads()
	// Both clusters have that many Services and as many slices.
	if least := float64(4 * m.services / pageSize); made < least {
		m.Fatalf("the daemon made %v reads, and an audit of every cache takes at least %v", made, least)
	}
	// No event was lost, so a repair is a fault at any size.
	lab.Check(m, after.metrics.Check(0, repairsMetric))
	a.cpu, a.requests = append(a.cpu, (after.CPU-before.CPU).Seconds()), append(a.requests, made)
	a.repairs = append(a.repairs, after.metrics.Sum(repairsMetric))
	a.memory = append(a.memory, mebibytes(after.PeakRSS))
}
