package main

import (
	"slices"
	"syscall"
	"time"

	"github.com/svcbridge/svcbridge/test/lab"
)

// turnLength is much shorter than the seconds over which a shared machine's speed changes.
const turnLength = 100 * time.Millisecond

// A timedSync is a cold sync that can be paused, together with the cluster that it writes to.
type timedSync struct {
	*mirroring
	daemon *lab.Daemon
	took   time.Duration
}

func (s *timedSync) done() bool { return s.written.count() >= s.services*len(s.remotes) }

func (s *timedSync) signal(signal syscall.Signal) {
	s.west.Signal(signal)
	s.daemon.Signal(signal)
}

// pause ends a turn. The last one counts until the last slice was seen.
func (s *timedSync) pause(began time.Time) {
	s.signal(syscall.SIGSTOP)
	ended := time.Now()
	if s.done() {
		ended = s.written.latest()
	}
	s.took += max(0, ended.Sub(began))
}

// coldSyncPair times a cold sync of the daemon and one of the floor. It returns the daemon, which runs on.
func (b *bench) coldSyncPair(
	run int, east *lab.TestCluster, services, remotes int, seconds *figures,
) (*mirroring, *lab.Daemon) {
	syncs := b.coldSyncs(alternate(run, []contender{ours, floor}), east, services, remotes)
	for who, s := range syncs {
		seconds.add(who, s.took.Seconds())
	}
	syncs[floor].daemon.Stop()
	return syncs[ours].mirroring, syncs[ours].daemon
}

// coldSyncs makes a cold sync of each contender, into a fresh cluster. The same work takes a virtual
// machine up to twice as long from one moment to the next, so they run in short turns.
func (b *bench) coldSyncs(order []contender, east *lab.TestCluster, services, remotes int) map[contender]*timedSync {
	syncs := map[contender]*timedSync{}
	for _, who := range order {
		syncs[who] = &timedSync{mirroring: b.mirroring(east, services, remotes)}
		syncs[who].west.Signal(syscall.SIGSTOP)
	}
	// A start is not interrupted, because a timer that ran out during a pause would cost nothing.
	for _, who := range order {
		s := syncs[who]
		s.west.Signal(syscall.SIGCONT)
		began := time.Now()
		s.daemon = s.start(who)
		defer b.profile(who, s.daemon, "sync")()
		s.written.await(b, 1)
		s.pause(began)
	}
	for slices.ContainsFunc(order, func(who contender) bool { return !syncs[who].done() }) {
		for _, who := range order {
			if s := syncs[who]; !s.done() {
				began := time.Now()
				s.signal(syscall.SIGCONT)
				b.idle(turnLength)
				s.pause(began)
				if s.took > patience || b.ctx.Err() != nil {
					b.Fatalf("saw only %d slices in %v", s.written.count(), s.took)
				}
			}
		}
	}
	for _, s := range syncs {
		s.signal(syscall.SIGCONT)
	}
	return syncs
}
