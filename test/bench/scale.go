package main

import (
	"time"

	"github.com/svcbridge/svcbridge/test/lab"
)

// benchScale does all that needs 10,000 mirrors from one remote, since their cold sync takes long.
func benchScale(b *bench) {
	east, small, large := b.cluster("east"), b.size(1000), b.size(10000)
	var cpu paired
	b.seed(east, 0, small, exported)
	b.nested(func() {
		m := b.mirroring(east, small, 1)
		_, daemon := m.coldSync(ours)
		b.repeat(func(int) { cpu.add(true, m.cpuPerChange(daemon)) })
	})
	b.seed(east, small, large, exported)
	var restart []float64
	var audited audit
	b.coldSyncsAtScale(east, large, 1, "1 remote",
		func(m *mirroring, daemon *lab.Daemon) { cpu.add(false, m.cpuPerChange(daemon)) },
		func(m *mirroring, seconds float64) {
			restart = append(restart, seconds)
			audited.measure(m)
		})
	b.compare("CPU for each change, 10,000 Services against 1,000", cpu, "ms", "×", 1.2)
	b.atMost("Restart at 10,000 Services, until a change is applied", restart, "s", 5)
	b.record("CPU for one audit, 10,000 Services", audited.cpu, "s")
	b.record("Requests for one audit, 10,000 Services", audited.requests, "")
	b.atMost("Repairs counted by that audit", audited.repairs, "", 0)
	b.atMost("Peak memory with that audit", audited.memory, "MiB", 128)
}

func benchScaleRemotes(b *bench) {
	east, services := b.cluster("east"), b.size(1000)
	b.seed(east, 0, services, exported)
	b.coldSyncsAtScale(east, services, 10, "10 remotes", func(*mirroring, *lab.Daemon) {}, func(*mirroring, float64) {})
}

// coldSyncsAtScale times cold syncs against the floor's. After each of its own, the daemon restarts, and so does the release.
func (b *bench) coldSyncsAtScale(east *lab.TestCluster, services, remotes int, label string, synced func(*mirroring, *lab.Daemon), restarted func(*mirroring, float64)) {
	var cold, memory figures
	b.repeat(func(run int) {
		b.inTurn(run, []contender{ours, floor}, func(who contender) {
			m := b.mirroring(east, services, remotes)
			seconds, daemon := m.coldSync(who)
			if cold.add(who, seconds); who == floor {
				return
			}
			synced(m, daemon)
			first := b.peak(daemon)
			lab.Check(b, daemon.Terminate(b.ctx))
			seconds, second := m.restart(ours)
			memory.add(ours, max(first, second))
			restarted(m, seconds)
			if b.release != "" {
				_, peak := m.restart(release)
				memory.add(release, peak)
			}
		})
	})
	b.againstFloor("Cold sync, 10,000 Services from "+label, cold, "s", 1.15)
	b.memory("Peak memory with a restart, 10,000 Services from "+label, memory, 128)
}

func (m *mirroring) cpuPerChange(daemon *lab.Daemon) float64 {
	m.idle(time.Second) // the echoes of the sync are not changes
	defer m.profile(ours, daemon, "changes")()
	before, count := m.usage(daemon.Process).CPU, m.size(2000)
	m.stream(count, 200, nil)
	return milliseconds(m.usage(daemon.Process).CPU-before) / float64(count)
}

// restart runs a daemon on existing mirrors. It returns the seconds until a change is applied, and the peak memory.
func (m *mirroring) restart(who contender) (seconds, peak float64) {
	began := time.Now()
	daemon := m.start(who)
	saveProfile := m.profile(who, daemon, "restart")
	seconds = m.untilChanged(began)
	m.awaitIdle(daemon)
	peak = m.peak(daemon)
	saveProfile()
	lab.Check(m, daemon.Terminate(m.ctx))
	return seconds, peak
}
