package chaos

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/test/lab"
)

// fault is one kind of trouble. It lasts until the round ends, unless a later
// one ends it.
type fault struct {
	name string
	// weight is how often it is in a deck.
	weight int
	inject func()
}

// faults returns a deck of 60.
func (w *world) faults() []fault { return slices.Concat(w.outages(), w.tampering()) }

func (w *world) outages() []fault {
	return []fault{
		{"daemon killed", 3, w.kill},
		{"local API server killed", 1, w.west.kill},
		{"remote API server killed", 1, w.east.kill},

		{"link refused", 4, w.onLink(func(l *lab.TestLink) { l.Refuse() })},
		{"link silent", 3, w.onLink(func(l *lab.TestLink) { l.Silence() })},
		{"link forbidden", 2, w.onLink(func(l *lab.TestLink) { l.Forbid() })},
		{"link throttled", 2, w.onLink(func(l *lab.TestLink) { l.Throttle(1) })},
		{"link reset", 6, w.onLink(func(l *lab.TestLink) { l.Refuse(); l.Heal() })},
		{"link slow", 3, w.onLink(func(l *lab.TestLink) { l.Slow(200 * time.Millisecond) })},
		{"watches delayed", 4, w.onLink(func(l *lab.TestLink) { l.HoldWatches() })},
		{"watches expired", 5, w.onLink(func(l *lab.TestLink) { l.ExpireWatches() })},
	}
}

func (w *world) tampering() []fault {
	return []fault{
		{"local Service deleted", 3, w.onService(w.deleteService)},
		{"local Service edited", 8, w.onService(w.editService)},
		{"local slice deleted", 6, w.onSlice(w.deleteSlice)},
		{"local slice edited", 9, w.onSlice(w.editSlice)},
	}
}

func (w *world) kill() {
	w.daemon.Stop()
	w.startDaemon()
}

func (c *cluster) kill() {
	c.up().StopAPIServer()
	c.down = true
}

// onLink first heals the link half of the time, or most faults would be hidden
// behind an earlier one.
func (w *world) onLink(harm func(*lab.TestLink)) func() {
	return func() {
		i := w.random.IntN(len(w.links))
		if w.random.IntN(2) == 0 {
			w.links[i].Heal()
		}
		w.note("  link %d", i)
		harm(w.links[i])
	}
}

// onService picks among those that exist. What these are depends on timing, so
// it draws one number whatever it finds, to keep the rest of the run the same.
func (w *world) onService(harm func(svc *corev1.Service, how int) error) func() {
	return func() {
		which, how := w.random.Int(), w.random.Int()
		services := lab.Must(w.look())(w.t).services
		svc := &services[which%len(services)]
		w.note("  %s", svc.Name)
		w.checkHarm(harm(svc, how))
	}
}

func (w *world) onSlice(harm func(slice *discoveryv1.EndpointSlice, how int) error) func() {
	return func() {
		which, how := w.random.Int(), w.random.Int()
		found := lab.Must(w.look())(w.t).slices
		slice := &found[which%len(found)]
		w.note("  %s", slice.Name)
		w.checkHarm(harm(slice, how))
	}
}

// checkHarm allows for the daemon having removed the victim first.
func (w *world) checkHarm(err error) {
	if !apierrors.IsNotFound(err) {
		lab.Check(w.t, err)
	}
}

func (w *world) deleteService(svc *corev1.Service, _ int) error {
	delete(w.settled, cache.MetaObjectToName(svc))
	return w.west.up().Client.CoreV1().Services(svc.Namespace).Delete(w.t.Context(), svc.Name, metav1.DeleteOptions{})
}

func (w *world) editService(svc *corev1.Service, how int) error {
	edits := []lab.ServiceEdit{
		lab.WithPorts(lab.UDP("tampered", 9, 9)),
		lab.WithSelector("tampered", "yes"),
		// Without its marks a Service is no longer ours, by design.
		func(svc *corev1.Service) {
			maps.DeleteFunc(svc.Labels, func(key, _ string) bool { return key != kube.LabelManagedBy && !strings.HasPrefix(key, kube.Prefix) })
		},
	}
	return w.west.up().Cluster.EditService(w.t.Context(), svc.Namespace, svc.Name, edits[how%len(edits)])
}

func (w *world) deleteSlice(slice *discoveryv1.EndpointSlice, _ int) error {
	return w.west.up().Client.DiscoveryV1().EndpointSlices(slice.Namespace).Delete(w.t.Context(), slice.Name, metav1.DeleteOptions{})
}

func (w *world) editSlice(slice *discoveryv1.EndpointSlice, how int) error {
	edits := []func(*discoveryv1.EndpointSlice){
		func(s *discoveryv1.EndpointSlice) { s.Endpoints = nil },
		func(s *discoveryv1.EndpointSlice) { s.Ports = nil },
		func(s *discoveryv1.EndpointSlice) { s.Labels[discoveryv1.LabelServiceName] = "tampered" },
		func(s *discoveryv1.EndpointSlice) {
			s.Endpoints = slices.Insert(s.Endpoints, 0, discoveryv1.Endpoint{Addresses: []string{"192.0.2.1"}})
		},
	}
	return w.west.up().Cluster.EditSlice(w.t.Context(), slice.Namespace, slice.Name, edits[how%len(edits)])
}
