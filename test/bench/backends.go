package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
)

// sides has a number for a split Service's local backend, and one for its mirror.
type sides struct{ local, mirror int }

var evenWeights = sides{50, 50}

// unevenWeights takes turns, so that each change moves endpoints in both backends.
func unevenWeights(turn int) sides { return []sides{{90, 10}, {10, 90}}[turn%2] }

// countsFor returns how many endpoints those weights ask for, of two backends of one size.
func countsFor(weights sides, size int) sides {
	tenth := size / (max(weights.local, weights.mirror) / 10)
	return sides{tenth * weights.local / 10, tenth * weights.mirror / 10}
}

func splitOf(n int) string  { return nameOf(n) + "-split" }
func mirrorOf(n int) string { return nameOf(n) + "-east" }

// annotation is in the form that the daemon stores on the slices.
func (weights sides) annotation(n int) string {
	return fmt.Sprintf("%s=%d,%s=%d", nameOf(n), weights.local, mirrorOf(n), weights.mirror)
}

// splitting is Services in west that are each split between a local backend and a mirror of east.
type splitting struct {
	*bench
	west, east *lab.TestCluster
	daemon     *lab.Daemon
	// shown has each split Service whose slices are as awaited.
	shown marks

	mu sync.Mutex
	// slices has those of each split Service, by their names.
	slices  map[string]map[string]*discoveryv1.EndpointSlice
	awaited map[string]outcome
}

// outcome is what all slices of a split Service must show.
type outcome struct {
	n               int
	weights, counts sides
	// without is an address that must not be ready, or "".
	without string
}

func (o outcome) isShownBy(all map[string]*discoveryv1.EndpointSlice) bool {
	var counts sides
	for _, slice := range all {
		if slice.Annotations[meta.Prefix+"applied-backends"] != o.weights.annotation(o.n) {
			return false
		}
		count := &counts.local
		if slice.Labels[meta.LabelBackend] == mirrorOf(o.n) {
			count = &counts.mirror
		}
		for _, e := range slice.Endpoints {
			if meta.IsReady(e) {
				if e.Addresses[0] == o.without {
					return false
				}
				*count++
			}
		}
	}
	return counts == o.counts
}

func (s *splitting) observe(slice *discoveryv1.EndpointSlice) {
	service := serviceOf(slice)
	if !strings.HasSuffix(service, "-split") {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.slices[service] == nil {
		s.slices[service] = map[string]*discoveryv1.EndpointSlice{}
	}
	s.slices[service][slice.Name] = slice
	if len(slice.Endpoints) == 0 {
		delete(s.slices[service], slice.Name)
	}
	if want, awaited := s.awaited[service]; awaited && want.isShownBy(s.slices[service]) {
		s.shown.mark(service)
	}
}

// expect must come before the change that leads to the outcome.
func (s *splitting) expect(o outcome, sent *marks) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaited[splitOf(o.n)] = o
	sent.mark(splitOf(o.n))
}

// timed makes changes, of which each Service gets at most one, and returns how long each took to show.
func (s *splitting) timed(changes func(sent *marks)) []float64 {
	var sent marks
	s.mu.Lock()
	clear(s.awaited)
	s.shown.reset()
	s.mu.Unlock()
	changes(&sent)
	s.shown.await(s.bench, sent.count())
	return delays(s.bench, &sent, &s.shown)
}

// writesForEach returns the controller's writes, also failed ones, for each of the changes that work makes.
func (s *splitting) writesForEach(count int, work func()) float64 {
	writes := func() float64 {
		s.idle(time.Second) // for whatever follows late
		return lab.Must(s.daemon.Metrics(s.ctx))(s).Sum("svcbridge_writes_total", "controller=backends")
	}
	before := writes()
	work()
	made := writes() - before
	if made < float64(count) {
		s.Fatalf("the daemon counted %v writes for %d changes that have all arrived", made, count)
	}
	return made / float64(count)
}

// backendSlice returns one slice of a backend, of Kubernetes' default size at most. Only the last Service
// may have over 10 endpoints, or its addresses would be another's too.
func (s *splitting) backendSlice(cluster *lab.TestCluster, n, size, part int) *discoveryv1.EndpointSlice {
	first := n*endpointsPerService + part*100
	if cluster == s.east {
		first += 1 << 20
	}
	return sourceSlice(n, fmt.Sprint(nameOf(n), "-", part), first, min(100, size-part*100))
}

// add makes the split Services from first up to end, with size endpoints in each backend.
func (s *splitting) add(first, end, size int, weights sides) {
	create := func(cluster *lab.TestCluster, n int, name string, edits ...lab.ServiceEdit) error {
		_, err := cluster.Client.CoreV1().Services(namespaceOf(n)).
			Create(s.ctx, lab.Service(namespaceOf(n), name, edits...), metav1.CreateOptions{})
		return err
	}
	for cluster, edits := range map[*lab.TestCluster][]lab.ServiceEdit{s.west: nil, s.east: {exported}} {
		s.parallel(end-first, func(i int) error {
			err := create(cluster, first+i, nameOf(first+i), edits...)
			for part := 0; part*100 < size && err == nil; part++ {
				_, err = cluster.Client.DiscoveryV1().EndpointSlices(namespaceOf(first+i)).
					Create(s.ctx, s.backendSlice(cluster, first+i, size, part), metav1.CreateOptions{})
			}
			return err
		})
	}
	s.timed(func(sent *marks) {
		s.parallel(end-first, func(i int) error {
			n := first + i
			s.expect(outcome{n: n, weights: weights, counts: countsFor(weights, size)}, sent)
			return create(s.west, n, splitOf(n), lab.WithAnnotation(meta.Prefix+"backends", weights.annotation(n)))
		})
	})
	s.idle(time.Second) // the echoes of the sync are not changes
}

func (s *splitting) setWeights(n, size int, weights sides, sent *marks) error {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, meta.Prefix+"backends", weights.annotation(n))
	s.expect(outcome{n: n, weights: weights, counts: countsFor(weights, size)}, sent)
	_, err := s.west.Client.CoreV1().Services(namespaceOf(n)).
		Patch(s.ctx, splitOf(n), types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// failOne makes an endpoint unready that gets traffic, in the local backend or in the mirror.
func (s *splitting) failOne(inMirror bool, want outcome, sent *marks) error {
	cluster, backend := s.west, nameOf(want.n)
	if inMirror {
		cluster, backend = s.east, mirrorOf(want.n)
	}
	want.without = s.firstListed(want.n, backend)
	all, err := cluster.Cluster.Slices(s.ctx, namespaceOf(want.n), nameOf(want.n))
	if err != nil {
		return err
	}
	for _, slice := range all {
		for i, e := range slice.Endpoints {
			if e.Addresses[0] == want.without {
				slice.Endpoints[i].Conditions.Ready, slice.Endpoints[i].Conditions.Serving = new(false), new(false)
				s.expect(want, sent)
				return cluster.Cluster.PutSlice(s.ctx, &slice)
			}
		}
	}
	return fmt.Errorf("%s lists no endpoint of %s", splitOf(want.n), backend)
}

// firstListed returns the lowest of a backend's ready addresses in the split Service, or "".
func (s *splitting) firstListed(n int, backend string) (address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, slice := range s.slices[splitOf(n)] {
		for _, e := range slice.Endpoints {
			isLower := address == "" || e.Addresses[0] < address
			if slice.Labels[meta.LabelBackend] == backend && meta.IsReady(e) && isLower {
				address = e.Addresses[0]
			}
		}
	}
	return address
}

func benchBackends(b *bench) {
	s := &splitting{
		bench: b, west: b.cluster("west"), east: b.cluster("east"),
		slices: map[string]map[string]*discoveryv1.EndpointSlice{}, awaited: map[string]outcome{},
	}
	followSlices(b, s.west, s.observe)
	s.daemon = b.daemon(s.west, "--controllers=mirror,backends", "--remote-kubeconfig=east="+b.reader(s.east))
	lab.Check(b, s.daemon.WaitReady(b.ctx))
	s.measureLarge(s.measureSmall())
}

// measureSmall returns how many split Services it has made.
func (s *splitting) measureSmall() int {
	const perSecond, size = 20, endpointsPerService
	services, count := s.size(1000), s.size(100)
	s.add(0, services, size, unevenWeights(0))
	saveProfile := s.profile(ours, s.daemon, "weights")
	var p99 []float64
	s.repeat(func(run int) {
		p99 = append(p99, percentile(s.timed(func(sent *marks) {
			s.paced(services, perSecond, nil, func(n int) error {
				return s.setWeights(n, size, unevenWeights(run+1), sent)
			})
		}), 99))
	})
	saveProfile()
	s.atMost("A changed weight until all slices show it, 1,000 split Services, p99", p99, "ms", 50)

	// Each run has Services of its own, so that every backend starts with all endpoints ready.
	writes := func(first int, weights, counts sides, inMirror func(i int) bool) (each []float64) {
		s.add(first, first+count*s.runs, size, weights)
		s.repeat(func(run int) {
			each = append(each, s.writesForEach(count, func() {
				s.timed(func(sent *marks) {
					s.paced(count, perSecond, nil, func(i int) error {
						want := outcome{n: first + run*count + i, weights: weights, counts: counts}
						return s.failOne(inMirror(i), want, sent)
					})
				})
			}))
		})
		return each
	}
	s.atMost("Writes to a split Service when an endpoint fails, and another of its backend takes over",
		writes(services, sides{90, 10}, sides{9, 1}, func(int) bool { return true }), "", 1)
	s.record("Writes to a split Service when an endpoint fails, and the other backend's count must follow",
		writes(services+count*s.runs, evenWeights, sides{9, 9}, func(i int) bool { return i%2 == 0 }), "")
	return services + 2*count*s.runs
}

// measureLarge makes each change when the last has arrived, so that no two share a reconciliation.
func (s *splitting) measureLarge(n int) {
	size, changes, failures := s.size(2000), s.size(200), s.size(20)
	s.add(n, n+1, size, unevenWeights(0))
	saveProfile := s.profile(ours, s.daemon, "large")
	var p99, writes []float64
	s.repeat(func(int) {
		var all []float64
		for turn := range changes {
			all = append(all, s.timed(func(sent *marks) {
				lab.Check(s, s.setWeights(n, size, unevenWeights(turn+1), sent))
			})...)
		}
		slices.Sort(all)
		p99 = append(p99, percentile(all, 99))
	})
	saveProfile()
	s.record("A changed weight until all slices show it, two backends of 2,000 endpoints, p99", p99, "ms")

	// The mirror has the small share, and so endpoints to spare.
	want := outcome{n: n, weights: unevenWeights(changes), counts: countsFor(unevenWeights(changes), size)}
	s.repeat(func(int) {
		writes = append(writes, s.writesForEach(failures, func() {
			for range failures {
				s.timed(func(sent *marks) { lab.Check(s, s.failOne(true, want, sent)) })
			}
		}))
	})
	s.atMost("Writes to that Service when an endpoint fails, and another of its backend takes over", writes, "", 1)
}
