package main

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func benchSync(b *bench) {
	east, services := b.cluster("east"), b.size(1000)
	b.seed(east, 0, services, exported)
	var cold paired
	b.repeat(func(run int) {
		b.versus(run, func(floor bool) {
			seconds, _ := b.mirroring(east, services, 1).coldSync(floor)
			cold.add(floor, seconds)
		})
	})
	b.ratio("Cold sync, 1,000 Services of 10 endpoints", cold, "s", 1.15)
}

// benchLatency gives the floor and the daemon two clusters each, and a second of
// changes in turn. A machine's speed drifts by more than they differ.
func benchLatency(b *bench) {
	const perSecond = 50
	var p50, p99 paired
	var memory []float64
	b.repeat(func(int) {
		start := func(floor bool) (*mirroring, *lab.Daemon) {
			east, services := b.cluster("east"), b.size(1000)
			b.seed(east, 0, services, exported)
			m := b.mirroring(east, services, 1)
			_, daemon := m.coldSync(floor)
			return m, daemon
		}
		floor, _ := start(true)
		ours, daemon := start(false)
		var latencies paired
		for range b.size(1000) / perSecond {
			latencies.base = append(latencies.base, floor.stream(perSecond, perSecond, nil)...)
			latencies.ours = append(latencies.ours, ours.stream(perSecond, perSecond, nil)...)
		}
		for isFloor, all := range map[bool][]float64{true: latencies.base, false: latencies.ours} {
			slices.Sort(all)
			p50.add(isFloor, percentile(all, 50))
			p99.add(isFloor, percentile(all, 99))
		}
		memory = append(memory, mebibytes(b.usage(daemon.Process).PeakRSS))
	})
	b.ratio("Remote write to local slice at 50 changes a second, p50", p50, "ms", 1.1)
	b.ratio("Remote write to local slice at 50 changes a second, p99", p99, "ms", 1.5)
	b.atMost("Peak memory, 1,000 Services", memory, "MiB", 50)
}

// benchRequests counts in the API servers' audit logs, which leave out the
// election's Lease.
func benchRequests(b *bench) {
	east, services := b.cluster("east"), b.size(1000)
	b.seed(east, 0, services, exported)
	for part := range 50 { // 5,000 endpoints, in slices of Kubernetes' default size
		east.PutSlice(sourceSlice(0, fmt.Sprint("part-", part), 1<<20+part*100, 100))
	}
	m := b.mirroring(east, services, 1)
	lab.Check(b, rig.Install(b.ctx, m.west.Cluster))
	lab.Check(b, rig.Install(b.ctx, east.Cluster))
	home, reader := rig.New(b, m.west), rig.Reader(east)
	start := func() *lab.Daemon {
		daemon := b.daemon(m.west, home.Args("--remote-kubeconfig=east="+reader.Kubeconfig)...)
		lab.Eventually(b, func() error { return rig.CheckIdle(b.ctx, daemon, services) })
		return daemon
	}
	// count returns all requests but watches, and the writes among them.
	count := func(during func()) (requests, writes float64) {
		local, remote := home.Audit(), east.Audit(reader)
		during()
		b.idle(time.Second) // for whatever follows late
		all := append(local(), remote()...)
		return float64(len(all.Reads()) + len(all.Writes())), float64(len(all.Writes()))
	}
	daemon := start()
	m.written.await(b, services+50)

	var perChange, big, restart, idle []float64
	b.repeat(func(int) {
		requests, _ := count(func() { m.stream(b.size(100), 50, nil) })
		perChange = append(perChange, requests/float64(b.size(100)))
		_, writes := count(func() {
			var sent marks
			lab.Check(b, m.change(m.east, sourceSlice(0, "part-7", 1<<20+700, 100), &sent))
			delays(b, &sent, &m.arrived)
		})
		big = append(big, writes)
	})
	// The period is longer than a watch lasts.
	_, writes := count(func() { b.idle(time.Duration(b.size(30000)) * time.Millisecond) })
	idle = append(idle, writes)
	lab.Check(b, daemon.Terminate(b.ctx))
	b.repeat(func(int) {
		_, writes := count(func() { lab.Check(b, start().Terminate(b.ctx)) })
		restart = append(restart, writes)
	})
	b.atMost("Requests for each endpoint change", perChange, "", 1)
	b.atMost("Writes on restart", restart, "", 0)
	b.atMost("Writes in 30 idle seconds", idle, "", 0)
	b.atMost("Writes when one endpoint of 5,000 changes", big, "", 1)
}

func benchBusy(b *bench) {
	east, services := b.cluster("east"), b.size(5000)
	b.seed(east, 0, services, exported)
	var p99 []float64
	b.repeat(func(int) {
		m := b.mirroring(east, services, 1)
		m.startDaemon()
		m.written.await(b, 1)
		// Changes hit all Services alike, so many are of one that has no mirror yet.
		p99 = append(p99, percentile(m.stream(services, 20, func() bool { return m.written.count() >= services }), 99))
	})
	b.atMost("A live change during a cold sync of 5,000 Services, p99", p99, "ms", 250)
}

func benchScale(b *bench) {
	east, small, large := b.cluster("east"), b.size(1000), b.size(10000)
	cpuPerChange := func(m *mirroring, daemon *lab.Daemon) float64 {
		b.idle(time.Second) // the echoes of the sync are not changes
		before, count := b.usage(daemon.Process).CPU, b.size(2000)
		m.stream(count, 200, nil)
		return milliseconds(b.usage(daemon.Process).CPU-before) / float64(count)
	}
	var cpu paired // the floor's place is taken by the daemon at the small size
	var restart []float64
	atSize := func(services, remotes int, label string) {
		var cold paired
		var memory []float64
		b.repeat(func(run int) {
			b.versus(run, func(floor bool) {
				m := b.mirroring(east, services, remotes)
				seconds, daemon := m.coldSync(floor)
				if cold.add(floor, seconds); floor {
					return
				}
				if remotes == 1 {
					cpu.add(false, cpuPerChange(m, daemon))
				}
				peak := b.usage(daemon.Process).PeakRSS
				lab.Check(b, daemon.Terminate(b.ctx))
				began := time.Now()
				daemon = m.startDaemon()
				if seconds := m.untilChanged(began); remotes == 1 {
					restart = append(restart, seconds)
				}
				lab.Eventually(b, func() error { return rig.CheckIdle(b.ctx, daemon, large) })
				memory = append(memory, mebibytes(max(peak, b.usage(daemon.Process).PeakRSS)))
			})
		})
		b.ratio("Cold sync, 10,000 Services from "+label, cold, "s", 1.15)
		b.atMost("Peak memory with a restart, 10,000 Services from "+label, memory, "MiB", 200)
	}

	b.seed(east, 0, small, exported)
	b.repeat(func(int) {
		m := b.mirroring(east, small, 1)
		_, daemon := m.coldSync(false)
		cpu.add(true, cpuPerChange(m, daemon))
	})
	atSize(small, 10, "10 remotes")
	b.seed(east, small, large, exported)
	atSize(large, 1, "1 remote")
	b.compare("CPU for each change, 10,000 Services against 1,000", cpu, "ms", "×", 1.2)
	b.atMost("Restart at 10,000 Services, until a change is applied", restart, "s", 5)
}

func benchUnexported(b *bench) {
	east, services := b.cluster("east"), b.size(1000)
	var memory paired
	measure := func(without bool) {
		b.repeat(func(int) {
			_, daemon := b.mirroring(east, services, 1).coldSync(false)
			memory.add(without, mebibytes(b.usage(daemon.Process).PeakRSS))
		})
	}
	b.seed(east, 0, services, exported)
	measure(true)
	b.seed(east, services, services+b.size(10000))
	measure(false)
	b.compare("Peak memory with 10,000 unexported Services against none", memory, "MiB", "×", 1.1)
}

func benchHandover(b *bench) {
	east, services := b.cluster("east"), b.size(1000)
	b.seed(east, 0, services, exported)
	m := b.mirroring(east, services, 1)
	_, leader := m.coldSync(false)
	handOver := func(signal syscall.Signal) (seconds []float64) {
		for range b.runs {
			standby := m.startDaemon()
			lab.Eventually(b, func() error {
				metrics, err := standby.Metrics(b.ctx)
				if err != nil {
					return err
				}
				return metrics.Check(2, "svcbridge_source_healthy")
			})
			began := time.Now()
			leader.Signal(signal)
			lab.Must(leader.Wait(b.ctx))(b)
			seconds, leader = append(seconds, m.untilChanged(began)), standby
		}
		return seconds
	}
	b.atMost("From SIGTERM until the standby has written", handOver(syscall.SIGTERM), "s", 2)
	b.atMost("From SIGKILL until the standby has written", handOver(syscall.SIGKILL), "s", 20)
}
