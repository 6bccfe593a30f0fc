package features

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/fakeapi"
)

// This file has a Service in west whose backends are the other outputs. It is checked against their
// slices, which the other checks tie to the model.

const splitService = "split"

func (w *world) drawWeights() {
	w.weights = map[string]string{}
	var entries []string
	for _, backend := range []string{"web", "web-east", "web-north", "web-global"} {
		// The user's own Service always exists and may serve, so no value is refused as a typo.
		weight := pick(w.t, "weight", "1", "9", "standby")
		if backend != "web" {
			weight = pick(w.t, "other weight", "1", "9", "0", "standby", "")
		}
		if weight != "" {
			w.weights[backend], entries = weight, append(entries, backend+"="+weight)
		}
	}
	svc := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: splitService,
			Annotations: map[string]string{meta.Prefix + "backends": strings.Join(entries, ", ")},
		},
		Spec: corev1.ServiceSpec{IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}},
	}
	for _, name := range []string{"http", "admin"} {
		svc.Spec.Ports = append(svc.Spec.Ports,
			corev1.ServicePort{Name: name, Protocol: corev1.ProtocolTCP, Port: portNumbers[name]})
	}
	if w.probes {
		svc.Annotations[probe.Annotation] = "tcp:http"
	}
	w.check(w.west.server.Replace(fakeapi.Services, svc))
}

// backendOffers sorts one backend's ready addresses on one route. Those that are in neither good nor bad
// may be taken either way, for all that the daemon can know.
type backendOffers struct{ all, good, bad sets.Set[string] }

func (w *world) offersOfBackend(backend string, route meta.Route) backendOffers {
	found := backendOffers{sets.New[string](), sets.New[string](), sets.New[string]()}
	svc, exists := w.west.server.Find(fakeapi.Services, namespace, backend).(*corev1.Service)
	isOfRoute := func(port corev1.ServicePort) bool { return port.Name == route.Port }
	if !exists || !slices.ContainsFunc(svc.Spec.Ports, isOfRoute) {
		return found
	}
	for _, slice := range w.slicesOf(backend) {
		c := w.cluster(sourceOf(&slice))
		// A user's own Pods can't be drained.
		drained := c.drain != "" && (backend != "web" || c != w.west)
		// A drain reaches the Service through the backend's slices, unless that is a mirror.
		drainIsKnown := !c.isFrozen() && w.refusal.service != backend
		for _, o := range readyIn(slice) {
			if !o.serves(route) {
				continue
			}
			found.all.Insert(o.address)
			isProbed := w.probes && slices.Contains(o.ports, "http")
			switch {
			case c.pathLost, drained && drainIsKnown, isProbed && w.failing.Has(o.address):
				found.bad.Insert(o.address)
			case drainIsKnown && isProbed == w.probes && w.refusal != refusal{splitService, c.name}:
				found.good.Insert(o.address)
			}
		}
	}
	return found
}

func (w *world) checkSplit(status report.Status) {
	row := status.Services[slices.IndexFunc(status.Services, func(row report.ServiceStatus) bool {
		return row.Origin == "local/shop/"+splitService
	})]
	isFirst := true
	for _, family := range []discoveryv1.AddressType{ipv4, ipv6} {
		for _, port := range []string{"http", "admin"} {
			route := meta.Route{Family: family, Port: port}
			listed := w.listedInSplit(route)
			w.checkSplitRoute(route, listed)
			if isFirst && w.refusal.service != splitService && len(listed) > 0 {
				w.checkReportedShares(row, listed)
			}
			isFirst = false
		}
	}
}

// listedInSplit returns the backend under which each ready address is listed.
func (w *world) listedInSplit(route meta.Route) map[string]string {
	listed := map[string]string{}
	for _, slice := range w.slicesOf(splitService) {
		for _, o := range readyIn(slice) {
			if o.serves(route) {
				listed[o.address] = slice.Labels[meta.LabelBackend]
			}
		}
	}
	return listed
}

func (w *world) checkSplitRoute(route meta.Route, listedUnder map[string]string) {
	fail := func(format string, args ...any) {
		w.t.Fatalf("%v with %v, on %v: %s", listedUnder, w.weights, route, fmt.Sprintf(format, args...))
	}
	listed := sets.KeySet(listedUnder)
	// allowed has what may get traffic while a weighted backend is good, and tolerated while only a standby is.
	offered, allowed, tolerated := sets.New[string](), sets.New[string](), sets.New[string]()
	weighted, anyGood := map[string]sets.Set[string]{}, false
	for backend, weight := range w.weights {
		offers := w.offersOfBackend(backend, route)
		if weight == "0" {
			continue
		}
		offered, tolerated = offered.Union(offers.all), tolerated.Union(offers.all.Difference(offers.bad))
		anyGood = anyGood || offers.good.Len() > 0
		if weight != "standby" {
			allowed = allowed.Union(offers.all.Difference(offers.bad))
		}
		if weight != "standby" && offers.good.Len() > 0 {
			weighted[backend] = offers.good
		}
	}
	isRefused := w.refusal.service == splitService
	if !isRefused && !offered.IsSuperset(listed) {
		fail("no backend that may serve offers %v", sets.List(listed.Difference(offered)))
	}
	if !anyGood {
		return
	}
	if listed.Intersection(offered).Len() == 0 {
		fail("nothing serves, though a backend could")
	}
	if isRefused {
		return
	}
	if !tolerated.IsSuperset(listed) || len(weighted) > 0 && !allowed.IsSuperset(listed) {
		fail("one of these gets traffic, though a better one could: %v", sets.List(listed.Difference(allowed)))
	}
	for backend, good := range weighted {
		if listed.Len() < good.Len() || listed.Intersection(w.offersOfBackend(backend, route).all).Len() == 0 {
			fail("that is too few for %s, which has %d", backend, good.Len())
		}
	}
}

func (w *world) checkReportedShares(row report.ServiceStatus, listedUnder map[string]string) {
	counts := map[string]int{}
	for _, backend := range listedUnder {
		counts[backend]++
	}
	if len(row.Backends) != len(w.weights) {
		w.t.Fatalf("the weights are %v, and the status has %+v", w.weights, row)
	}
	for _, backend := range row.Backends {
		if share := float64(counts[backend.Name]) / float64(len(listedUnder)); backend.ReachedShare != share {
			w.t.Fatalf("%s has the share %v, and the status has %+v", backend.Name, share, row)
		}
	}
}
