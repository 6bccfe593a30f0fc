package clusterset

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// largeService has slices of 100 addresses.
type largeService struct {
	cluster *lab.TestCluster
	svc     *corev1.Service
	parts   map[int][]string
}

func (w *world) large(cluster *lab.TestCluster, name string, edits ...lab.ServiceEdit) *largeService {
	return &largeService{cluster, cluster.CreateService(w.ns, name, edits...), map[int][]string{}}
}

func (l *largeService) sliceName(part int) string { return fmt.Sprint(l.svc.Name, "-", part) }

// put gives the slices from first up to end the addresses 10.net.part.x.
func (l *largeService) put(net, first, end int) {
	for part := first; part < end; part++ {
		l.parts[part] = nil
		for i := range 100 {
			l.parts[part] = append(l.parts[part], fmt.Sprintf("10.%d.%d.%d", net, part, i+1))
		}
		l.cluster.PutSlice(lab.Slice(l.svc, l.sliceName(part), l.parts[part]...))
	}
}

func (l *largeService) remove(part int) {
	delete(l.parts, part)
	l.cluster.DeleteSlice(l.svc.Namespace, l.sliceName(part))
}

func (l *largeService) addresses() []string {
	return slices.Concat(slices.Collect(maps.Values(l.parts))...)
}

// madeIncrementalUpdates returns nil if both controllers have made one between two scrapes.
func madeIncrementalUpdates(before, after lab.Metrics) error {
	const counter = "svcbridge_incremental_updates_total"
	for _, controller := range []string{"controller=mirror", "controller=clusterset"} {
		if after.Sum(counter, controller) == before.Sum(counter, controller) {
			return fmt.Errorf("%s{%s} has not risen", counter, controller)
		}
	}
	return nil
}

// Updates of a large Service take a shorter way, which every other kind of change must interrupt.
func TestALargeServiceFollowsEveryKindOfChange(t *testing.T) {
	w := newWorld(t)
	home := w.install(w.west, w.east, w.north)
	web := w.large(w.east, "web", global, lab.WithLabel("export", home.Name))
	web.put(2, 0, 6)
	daemon := home.start("--controllers=mirror,clusterset", "--mirror-selector=export="+home.Name, "--resync-period=0")
	var others []string
	var updates int
	arrives := func() {
		t.Helper()
		lab.Eventually(t, w.west.HasAddresses(w.ns, "web-east", web.addresses()...))
		lab.Eventually(t, w.leadsTo("web", append(web.addresses(), others...)...))
		lab.Eventually(t, w.hasState(daemon, "web", plan.StateSynced,
			rig.Serves("east"), rig.Offers("east", len(web.addresses()))))
	}
	// The first update after another kind of change may still be planned whole, so this repeats it.
	returnsToTheShorterWay := func() {
		t.Helper()
		before := daemon.Metrics()
		lab.Eventually(t, func() error {
			web.put(100+updates%100, 4, 5)
			updates++
			arrives()
			return madeIncrementalUpdates(before, daemon.Metrics())
		})
	}
	arrives()
	returnsToTheShorterWay()

	requests, before := home.Audit(), daemon.Metrics()
	web.put(4, 0, 3)
	arrives()
	w.east.EditSlice(w.ns, web.sliceName(5), func(slice *discoveryv1.EndpointSlice) {
		slice.Endpoints[0].Conditions.Ready = new(false)
	})
	web.parts[5] = web.parts[5][1:]
	arrives()
	lab.Eventually(t, func() error { return equal(len(requests().On("endpointslices").Writes()), 8) })
	lab.Eventually(t, func() error { return madeIncrementalUpdates(before, daemon.Metrics()) })

	for _, change := range []func(){
		func() { web.put(2, 6, 7) },
		func() { web.remove(0) },
		func() { others = []string{"10.3.0.1"}; w.serve(w.north, "web", others[0], global) },
		func() {
			w.east.EditSlice(w.ns, web.sliceName(1), func(slice *discoveryv1.EndpointSlice) {
				slice.Labels[discoveryv1.LabelServiceName] = "other"
			})
			delete(web.parts, 1)
		},
		func() {
			for _, name := range []string{"web-east", "web-global"} {
				copies := w.west.Slices(w.ns, name)
				w.west.DeleteSlice(w.ns, copies[0].Name)
				w.west.EditSlice(w.ns, copies[1].Name, func(slice *discoveryv1.EndpointSlice) { slice.Endpoints = nil })
			}
		},
	} {
		change()
		web.put(5+len(web.parts), 2, 4)
		arrives()
		returnsToTheShorterWay()
	}
}

func TestEndpointsPastTheLimitAreRefusedAndTheRestKeepsUpdating(t *testing.T) {
	w := newWorld(t)
	home := w.install(w.west, w.east, w.north)
	exported := lab.WithLabel("export", home.Name)
	small := w.serve(w.east, "small", "10.2.200.1", global, exported)
	web := w.large(w.east, "web", global, exported)
	web.put(2, 0, 2)
	flags := []string{
		"--controllers=mirror,clusterset", "--mirror-selector=export=" + home.Name, "--max-endpoints-per-source=250",
	}
	daemon := home.start(flags...)
	both := func(name string, addresses ...string) {
		t.Helper()
		lab.Eventually(t, w.west.HasAddresses(w.ns, name+"-east", addresses...))
		lab.Eventually(t, w.leadsTo(name, addresses...))
	}
	states := func(name string, state plan.State, checks ...rig.RowCheck) {
		t.Helper()
		lab.Eventually(t, rig.HasRow(daemon, "east/"+w.ns+"/"+name, state, checks...))
		lab.Eventually(t, w.hasState(daemon, name, state, checks...))
	}
	both("web", web.addresses()...)

	admitted := web.addresses()
	web.put(2, 2, 5)
	// It is labelled last, since a Service that is seen before its slices would be made empty.
	late := w.large(w.east, "late")
	late.put(4, 0, 1)
	w.east.EditService(w.ns, "late", global, exported)
	for range 2 { // The same holds after a restart.
		states("web", plan.StateDegraded, rig.Problem("TooManyEndpoints", "east", "--max-endpoints-per-source=250"))
		states("late", plan.StateRefused, rig.Problem("TooManyEndpoints", "--max-endpoints-per-source"))
		for _, controller := range []string{"mirror", "clusterset"} {
			lab.Eventually(t,
				daemon.HasMetric(400, "svcbridge_refused_endpoints", "source=east", "controller="+controller))
		}
		both("web", admitted...)
		daemon.Terminate()
		daemon = home.start(flags...)
	}

	w.east.SetAddresses(small, "10.2.200.2", "10.2.200.3")
	both("small", "10.2.200.2", "10.2.200.3")
	other := w.large(w.north, "other", global)
	other.put(3, 0, 2)
	lab.Eventually(t, w.leadsTo("other", other.addresses()...))
	for part := 2; part < 5; part++ {
		web.remove(part)
	}
	web.remove(1)
	both("web", web.addresses()...)
	both("late", late.addresses()...)
	states("late", plan.StateSynced)
	lab.Eventually(t, func() error {
		metrics, err := daemon.Daemon.Metrics(t.Context())
		return errors.Join(err, equal(metrics.Sum("svcbridge_refused_endpoints"), 0))
	})
}

func TestARemoteThatIsTooLargeToCacheIsUnhealthyAndLosesNothing(t *testing.T) {
	w := newWorld(t)
	w.serve(w.east, "small", "10.2.200.1", global)
	healthy := w.serve(w.north, "healthy", "10.3.0.1", global)
	daemon := w.install(w.west, w.east, w.north).start("--max-endpoints-per-source=30")
	lab.Eventually(t, w.leadsTo("small", "10.2.200.1"))

	web := w.large(w.east, "web", global)
	web.put(2, 0, 2)
	lab.Eventually(t, daemon.HasLogged("Source is unhealthy", "over 120 endpoints", "--max-endpoints-per-source"))
	w.north.SetAddresses(healthy, "10.3.0.2")
	lab.Eventually(t, w.leadsTo("healthy", "10.3.0.2"))
	lab.Eventually(t, w.leadsTo("small", "10.2.200.1"))
	web.remove(1)
	lab.Eventually(t, daemon.HasMetric(1, "svcbridge_source_healthy", "source=east"))
}
