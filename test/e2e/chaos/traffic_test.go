package chaos

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
)

const (
	served = "served"
	// loadPause is shorter than the second for which kube-proxy keeps any set of rules.
	loadPause = 250 * time.Millisecond
)

var servers = []string{lab.ServerA, lab.ServerB, lab.ServerC}

// isUnderLoad tells the Services and slices that no fault may edit or delete. Only the daemon
// can then be the cause of a failed request.
func isUnderLoad(name string) bool { return strings.HasPrefix(name, served+"-") }

// trafficSource is a Service in all three clusters whose endpoints move among the network's servers. In no
// state of the sources is it without one, so every request must succeed: to its mirrors, to its merged Service,
// and to a Service that is split between west's and a mirror.
type trafficSource struct {
	*world
	network             *lab.TestNetwork
	home, away, inSouth member
	probed, split       *corev1.Service
	// stopLoad is nil until the first round has made the Services.
	stopLoad func()
}

func newTrafficSource(
	w *world, network *lab.TestNetwork, probed *probeSource, backends *backendsSource,
) *trafficSource {
	s := &trafficSource{
		world: w, network: network, probed: probed.service,
		home: member{cluster: w.west}, away: member{cluster: w.east}, inSouth: member{cluster: &cluster{c: w.south}},
	}
	exported, joined := lab.WithLabel(meta.LabelExport, "true"), lab.WithLabel(joinLabel, "true")
	for m, edits := range map[*member][]lab.ServiceEdit{
		&s.home: {joined}, &s.away: {exported, joined}, &s.inSouth: {exported},
	} {
		m.service = w.saveService(m.cluster, lab.Service(w.ns, served, edits...))
		m.slice = w.refillWith(m.cluster, m.service, nil, true, lab.ServerA)
	}
	s.split = backends.add(served+"-divided", served, served+"-east")
	backends.upstream = append(backends.upstream, s)
	lab.Check(w.t, network.StartKubeProxy(w.t.Context(), w.west.up().Cluster))
	w.west.network = network
	return s
}

func (*trafficSource) args() []string { return nil }

func (s *trafficSource) change() {
	m, server := pick(s.random, []*member{&s.home, &s.away, &s.away, &s.inSouth}), pick(s.random, servers)
	s.note("  move %s of %s to %s", served, m.cluster.c.Name, server)
	m.slice = s.refillWith(m.cluster, m.service, m.slice, true, server)
}

func (s *trafficSource) remember(c *cluster) func() {
	if c == s.west {
		return undoIf(true, &s.home, s.home.clone())
	}
	return undoIf(true, &s.away, s.away.clone())
}

func (s *trafficSource) want() map[cache.ObjectName]service {
	both := set{home: s.home, away: s.away}
	both.home.joined, both.away.joined = true, true
	want := map[cache.ObjectName]service{
		cache.NewObjectName(s.ns, served+"-global"): s.merged(s.home.service, 0,
			both.serving(len(s.remotesToEast()))...),
	}
	for _, remote := range append([]string{"south"}, remotes...) {
		svc := service{
			Controller: "mirror", Origin: remote + "/" + s.ns + "/" + served, Ports: describe(s.away.service).Ports,
			Labels: map[string]string{meta.LabelMirrored: "true", meta.LabelMirrorPrefix: remote},
		}
		switch {
		case remote == "south": // It is read for its external addresses, and this Service has none.
		case s.remoteLinks[remote].Redirected():
			svc.Endpoints = endpointsOf(s.inSouth.slice)
		default:
			svc.Labels[joinLabel], svc.Endpoints = "true", endpointsOf(s.away.slice)
		}
		want[cache.NewObjectName(s.ns, served+"-"+remote)] = svc
	}
	return want
}

// check waits until each Service that has real servers is answered by exactly those of the model.
func (s *trafficSource) check(found snapshot, want map[cache.ObjectName]service) {
	loaded := slices.DeleteFunc(slices.Clone(found.services), func(svc corev1.Service) bool {
		return !isUnderLoad(svc.Name) || svc.Name == served+"-south"
	})
	loaded = append(loaded, *s.split)
	for _, svc := range append([]corev1.Service{*s.probed}, loaded...) {
		ready := sets.New[string]()
		for _, e := range want[cache.MetaObjectToName(&svc)].Endpoints {
			if strings.HasSuffix(e, "ready=true") {
				ready.Insert(strings.Fields(e)[0])
			}
		}
		s.note("requests to %s", svc.Name)
		s.eventually(s.network.IsAnsweredBy(svc.Spec.ClusterIP, ready.UnsortedList()...))
		s.tally.routes++
	}
	if s.stopLoad == nil {
		s.startLoad(loaded)
	}
}

// startLoad keeps to the first ClusterIPs, as a client that never looks a name up again would.
func (s *trafficSource) startLoad(services []corev1.Service) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	requests := 0
	running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			for _, svc := range services {
				if _, err := s.network.Request(context.WithoutCancel(ctx), svc.Spec.ClusterIP); err != nil {
					s.reportFailure(context.WithoutCancel(ctx), &svc, err)
					cancel()
				}
				requests++
			}
		}, loadPause)
	})
	s.t.Cleanup(running.Wait)
	s.stopLoad = func() {
		cancel()
		running.Wait()
		s.tally.requests = requests
	}
}

// reportFailure adds what helps to tell a wrong slice from a packet that the kernel lost while kube-proxy
// replaced its rules. The client gets the same error for both. A slice that was wrong only briefly shows
// only in the daemon's log.
func (s *trafficSource) reportFailure(ctx context.Context, svc *corev1.Service, failure error) {
	failedAt := time.Now().Format("15:04:05.000")
	server, nextErr := s.network.Request(ctx, svc.Spec.ClusterIP)
	ready, listErr := s.west.c.ReadyAddresses(ctx, s.ns, svc.Name)
	s.t.Errorf("%s: a request to %s failed: %v\n"+
		"the next request was answered by %q (error: %v)\nthe slices have the ready addresses %v (error: %v)",
		failedAt, svc.Name, failure, server, nextErr, ready, listErr)
}
