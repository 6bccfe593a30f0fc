package chaos

import (
	"fmt"
	"slices"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
)

const (
	// Together these pass the 500 endpoints from which a Service is updated incrementally.
	largeSlices    = 6
	largeSliceSize = 90
)

// largeSource is a Service in east that is both mirrored and merged, and whose slices are only
// ever updated in place.
type largeSource struct {
	*world
	service *corev1.Service
	slices  [largeSlices]*discoveryv1.EndpointSlice
	// counted is the daemon whose counters were last read, and seen is what they said.
	counted *lab.TestDaemon
	seen    map[string]int
}

func newLargeSource(w *world) *largeSource {
	svc := lab.Service(w.ns, "large", lab.WithLabel(meta.LabelExport, "true"), lab.WithLabel(joinLabel, "true"))
	l := &largeSource{world: w, service: w.saveService(w.east, svc)}
	for i := range l.slices {
		addresses := make([]string, largeSliceSize)
		for n := range addresses {
			addresses[n] = w.newAddress()
		}
		l.put(i, lab.Slice(l.service, fmt.Sprint("large-", i), addresses...))
	}
	return l
}

func (*largeSource) args() []string { return nil }

func (l *largeSource) put(i int, slice *discoveryv1.EndpointSlice) {
	l.slices[i] = slice
	l.east.up().PutSlice(slice.DeepCopy())
}

// change updates several slices in a row, so that some updates arrive while a worker has the key.
func (l *largeSource) change() {
	for range 1 + l.random.IntN(3) {
		l.replaceEndpoint(l.random.IntN(largeSlices), l.random.IntN(largeSliceSize), l.random.IntN(4) > 0)
	}
}

func (l *largeSource) replaceEndpoint(i, n int, ready bool) {
	slice := l.slices[i].DeepCopy()
	l.note("  replace an endpoint of %s", slice.Name)
	slice.Endpoints[n].Addresses, slice.Endpoints[n].Conditions.Ready = []string{l.newAddress()}, &ready
	l.put(i, slice)
}

func (l *largeSource) remember(c *cluster) func() { return undoIf(c == l.east, &l.slices, l.slices) }

func (l *largeSource) want() map[cache.ObjectName]service {
	want, readers := map[cache.ObjectName]service{}, l.remotesToEast()
	for _, remote := range readers {
		svc := service{
			Controller: "mirror", Origin: remote + "/" + l.ns + "/large", Ports: describe(l.service).Ports,
			// The bait has the daemon copy all labels.
			Labels: map[string]string{meta.LabelMirrored: "true", meta.LabelMirrorPrefix: remote, joinLabel: "true"},
		}
		for _, slice := range l.slices {
			svc.Endpoints = append(svc.Endpoints, endpointsOf(slice)...)
		}
		want[cache.NewObjectName(l.ns, "large-"+remote)] = svc
	}
	if len(readers) > 0 {
		copies := slices.Repeat(l.slices[:], len(readers))
		want[cache.NewObjectName(l.ns, "large-global")] = l.merged(l.service, 0, copies...)
	}
	return want
}

// expectIncremental ends a round. Whatever the faults were, both controllers must return to
// incremental updates, and those must give the right slices before a whole plan can mend them.
func (l *largeSource) expectIncremental() {
	l.countIncremental()
	updated := map[string]bool{}
	// The first update may be planned whole. The number of tries depends on timing, so they draw
	// no random number.
	l.eventually(func() error {
		l.replaceEndpoint(l.round%largeSlices, 0, true)
		l.publish()
		l.eventually(l.isCurrent)
		for controller, count := range l.countIncremental() {
			updated[controller] = updated[controller] || count > 0
		}
		if !updated["mirror"] || !updated["clusterset"] {
			return fmt.Errorf("not every controller updates the large Service incrementally: %v", updated)
		}
		return nil
	})
}

func (l *largeSource) isCurrent() error {
	found, err := l.look()
	if err != nil {
		return err
	}
	got := found.describe()
	for name, want := range l.want() {
		if diff := cmp.Diff(want, got[name], sameService); diff != "" {
			return fmt.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
	return nil
}

// countIncremental returns each controller's incremental updates since the last call, and adds
// them to the tally. Those of a daemon that was killed meanwhile are lost.
func (l *largeSource) countIncremental() map[string]int {
	if l.counted != l.daemon {
		l.counted, l.seen = l.daemon, map[string]int{}
	}
	metrics, fresh := l.daemon.Metrics(), map[string]int{}
	for _, controller := range []string{"mirror", "clusterset"} {
		total := int(metrics.Sum("svcbridge_incremental_updates_total", "controller="+controller))
		fresh[controller], l.seen[controller] = total-l.seen[controller], total
		l.tally.incremental += fresh[controller]
	}
	return fresh
}
