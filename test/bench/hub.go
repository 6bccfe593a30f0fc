package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// member starts a daemon that is a member of a hub.
func (b *bench) member(hub, local *lab.TestCluster, name string, args ...string) *lab.Daemon {
	account := lab.Must(rig.Enrol(b.ctx, hub.Cluster, name))(b)
	return b.daemon(local, append(args, "--cluster-name="+name, "--hub-kubeconfig="+account.Kubeconfig)...)
}

// benchHubLatency is benchLatency for a reader with a link and one with a hub.
func benchHubLatency(b *bench) {
	const perSecond = 50
	services := b.size(1000)
	var setups []*mirroring
	for range 2 {
		east := b.cluster("east")
		b.seed(east, 0, services, exported)
		setups = append(setups, b.mirroring(east, services, 1))
	}
	direct, relayed, hub := setups[0], setups[1], b.cluster("hub")
	direct.coldSync(ours)
	publisher := b.member(hub, relayed.east, relayed.remotes[0])
	reader := b.member(hub, relayed.west, "west")
	relayed.written.await(b, services)
	// A record's first update also removes its managedFields, which a running fleet has behind it.
	for _, m := range setups {
		m.stream(services, 4*perSecond, nil)
	}
	defer b.profile(ours, publisher, "publisher")()
	defer b.profile(ours, reader, "reader")()

	var p50, p99 paired
	b.repeat(func(int) {
		latencies := map[*mirroring][]float64{}
		for range b.size(1000) / perSecond {
			slices.Reverse(setups)
			for _, m := range setups {
				latencies[m] = append(latencies[m], m.stream(perSecond, perSecond, nil)...)
			}
		}
		for m, all := range latencies {
			slices.Sort(all)
			p50.add(m == direct, percentile(all, 50))
			p99.add(m == direct, percentile(all, 99))
		}
	})
	b.compare("Remote write to local slice through a hub, p50", p50, "ms", "× link", 1.7)
	b.compare("Remote write to local slice through a hub, p99", p99, "ms", "× link", 1.7)
}

// hubFleet is a hub with one publishing daemon, east0, and simulated members beside it.
type hubFleet struct {
	*bench
	hub, east *lab.TestCluster
	publisher *lab.Daemon
	members   []*simulatedMember
}

func benchHubFleet(b *bench) {
	members := b.size(300)
	f := &hubFleet{bench: b, hub: b.cluster("hub"), east: b.cluster("east")}
	b.seed(f.east, 0, servicesPerRemote, exported)
	b.seed(f.east, servicesPerRemote, servicesPerRemote+1)
	emptyHub := f.serverCPU(f.hub, f.window)
	// It imports nothing, so that its own API server has only the load of being a source.
	f.publisher = b.member(f.hub, f.east, "east0", "--import-namespaces=!*", "--leader-elect=false")

	f.grow(3)
	few := f.sourceLoad()
	f.grow(members)
	many := f.sourceLoad()
	b.compare("Requests to a member's own API server, 300 members against 3",
		paired{[]float64{many.requests}, []float64{few.requests}}, "a minute", "×", 1.1)
	b.compare("That server's CPU with 10 changes a second, 300 members against 3",
		paired{[]float64{many.cpu}, []float64{few.cpu}}, "ms a second", "×", 1.1)

	f.measureHub(emptyHub)
	b.nested(f.compareMemory)
}

// window is long enough for every watch to be renewed, and for several heartbeats.
func (f *hubFleet) window() { f.idle(time.Duration(f.size(60000)) * time.Millisecond) }

// serverCPU returns the milliseconds that an API server uses a second.
func (f *hubFleet) serverCPU(cluster *lab.TestCluster, during func()) float64 {
	began, before := time.Now(), lab.Must(cluster.APIServerUsage())(f).CPU
	during()
	return milliseconds(lab.Must(cluster.APIServerUsage())(f).CPU-before) / time.Since(began).Seconds()
}

// changing changes one of east's Services for as long as a window lasts.
func (f *hubFleet) changing(service, perSecond int) {
	f.paced(f.size(60*perSecond), perSecond, nil, func(int) error {
		return f.change(f.east, sliceOf(service), &marks{})
	})
}

// grow adds members until there are that many, and waits until the publishing daemon reads them all.
func (f *hubFleet) grow(members int) {
	var names []string
	for n := 1 + len(f.members); n < members; n++ {
		names = append(names, fmt.Sprint("east", n))
	}
	f.members = append(f.members, f.simulateMembers(f.hub, names)...)
	f.awaitHealthy(f.publisher, len(f.members))
}

// awaitHealthy also counts the hub and the local cluster.
func (f *hubFleet) awaitHealthy(daemon *lab.Daemon, members int) {
	lab.Eventually(f, func() error {
		metrics, err := daemon.Metrics(f.ctx)
		if err != nil {
			return err
		}
		return metrics.Check(float64(members+2), "svcbridge_source_healthy")
	})
}

type sourceLoad struct{ requests, cpu float64 }

// sourceLoad measures east's own API server, to which no other member has a connection.
func (f *hubFleet) sourceLoad() (load sourceLoad) {
	requests := func() float64 {
		return lab.Must(f.publisher.Metrics(f.ctx))(f).Sum("svcbridge_api_requests_total", "cluster=local")
	}
	began, before := time.Now(), requests()
	load.cpu = f.serverCPU(f.east, func() {
		// Three windows even out how many watches happen to be renewed.
		for range 3 {
			f.changing(0, 10)
		}
	})
	load.requests = (requests() - before) / time.Since(began).Minutes()
	return load
}

// measureHub has every simulated member read the hub as one replica does.
func (f *hubFleet) measureHub(emptyHub float64) {
	const perSecond = 2
	readers := float64(len(f.members) + 1)
	publishing := f.serverCPU(f.hub, f.window)
	var idle, changing, writes, deliveries, exportedDeliveries float64
	f.nested(func() {
		delivered := f.simulateReaders(f.members)
		published := func() float64 {
			return lab.Must(f.publisher.Metrics(f.ctx))(f).Sum("svcbridge_writes_total", "controller=hub")
		}
		idle = f.serverCPU(f.hub, f.window)

		before := published()
		f.paced(f.size(200), 50, nil, func(int) error { return f.change(f.east, sliceOf(servicesPerRemote), &marks{}) })
		f.idle(time.Second) // for whatever follows late
		writes, deliveries = published()-before, float64(delivered.Swap(0))

		began := time.Now()
		changing = f.serverCPU(f.hub, func() { f.changing(0, perSecond) })
		exportedDeliveries = float64(delivered.Load()) / time.Since(began).Seconds()
		if exportedDeliveries == 0 {
			f.Fatalf("no change of an exported Service was delivered")
		}
	})
	f.atMost("Hub writes for 200 unexported changes", []float64{writes}, "", 0)
	f.atMost("Hub deliveries for those changes", []float64{deliveries}, "", 0)
	f.record("The hub's CPU for each member's heartbeats", []float64{(publishing - emptyHub) / readers}, "ms a second")
	f.record("The hub's CPU for each idle reader of 300 members", []float64{(idle - publishing) / readers},
		"ms a second")
	f.record("The hub's CPU for each delivered change", []float64{(changing - idle) / exportedDeliveries}, "ms")
}

func (f *hubFleet) compareMemory() {
	members := len(f.members) + 1
	var memory paired
	for _, direct := range []bool{true, false} {
		f.nested(func() {
			m := f.mirroring(f.east, servicesPerRemote, members)
			var daemon *lab.Daemon
			if direct {
				_, daemon = m.coldSync(ours)
			} else {
				daemon = f.member(f.hub, m.west, "west")
				m.written.await(f.bench, members*servicesPerRemote)
				defer f.profile(ours, daemon, "reader")()
			}
			f.idle(time.Duration(f.size(30000)) * time.Millisecond)
			if direct {
				m.checkHealthy(lab.Must(daemon.Metrics(f.ctx))(f))
			} else {
				f.awaitHealthy(daemon, members)
			}
			memory.add(direct, f.peak(daemon))
		})
	}
	f.compare("Peak memory, 300 members of 3 Services against 300 links", memory, "MiB", "×", 0.7)
}
