package planner

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file counts what the members offer. The choice of who serves is made for the whole Service,
// and then again for each port and family that the chosen ones have no endpoint for.

// offers counts, for each route of the merged Service, each member's serving endpoints.
type offers map[meta.Route]map[string]int

// carries reports whether the merged Service has a slice's address family.
func (d Decision) carries(slice meta.DesiredSlice) bool {
	if d.Merge.winner.Headless {
		return slice.AddressType != discoveryv1.AddressTypeFQDN
	}
	return slices.Contains(d.families(), corev1.IPFamily(slice.AddressType))
}

// isForeign reports whether the merged Service neither has a slice's family nor is about to get it.
func (d Decision) isForeign(slice meta.DesiredSlice) bool {
	return !d.carries(slice) && !slices.Contains(d.Merge.winner.Families, corev1.IPFamily(slice.AddressType))
}

// families returns the IP families that the merged Service really has, since the local
// cluster may lack the winner's. If a write changes them, its watch event requeues the key.
func (d Decision) families() []corev1.IPFamily {
	if len(d.Services) > 0 && !d.Merge.winner.Headless {
		return d.firstService().Spec.IPFamilies
	}
	return d.Merge.winner.Families
}

// takesTraffic is false for a slice of another family, and for one whose ports have all lost a
// conflict. Failover never picks a member for those.
func (d Decision) takesTraffic(m *Member, slice meta.DesiredSlice) bool {
	return d.carries(slice) && (d.Merge.winner.Headless || len(m.mergedPorts(slice.Ports)) > 0)
}

// countReady fills in what each member offers on any route.
func (d *Decision) countReady() {
	d.routing.ready, d.routing.hasReady = map[string]int{}, sets.New[string]()
	for _, m := range d.Members {
		var usable []*discoveryv1.EndpointSlice
		for _, slice := range m.slices {
			if d.takesTraffic(m, slice) {
				usable = append(usable,
					&discoveryv1.EndpointSlice{AddressType: slice.AddressType, Endpoints: slice.Endpoints})
			}
		}
		d.routing.ready[m.name] = m.podsBehind(meta.CountServing(usable))
		if slices.ContainsFunc(usable, meta.HasReady) {
			d.routing.hasReady.Insert(m.name)
		}
	}
}

// podsBehind returns what min-ready counts for some endpoints. A load balancer is one endpoint,
// and stands for the Pods behind it.
func (m *Member) podsBehind(serving int) int {
	if serving > 0 && m.pods > 0 {
		return m.pods
	}
	return serving
}

func countServing(slice meta.DesiredSlice) int {
	return meta.CountServing([]*discoveryv1.EndpointSlice{{Endpoints: slice.Endpoints}})
}

func (d Decision) countOffers() offers {
	all := offers{}
	for _, m := range d.Members {
		for _, slice := range m.slices {
			serving := countServing(slice)
			if serving == 0 || !d.takesTraffic(m, slice) {
				continue
			}
			for _, route := range meta.RoutesOf(slice.AddressType, m.mergedPorts(slice.Ports)) {
				if all[route] == nil {
					all[route] = map[string]int{}
				}
				all[route][m.name] = m.podsBehind(all[route][m.name] + serving)
			}
		}
	}
	return all
}

// standbyRoutes returns, for each standby cluster, the routes that it serves because no serving
// cluster has an endpoint for them, or none that could be written.
func (d Decision) standbyRoutes() map[string]sets.Set[meta.Route] {
	// Clients of a headless Service get all its addresses from DNS, whatever the
	// port, so a standby's endpoints would take traffic on the other ports too.
	if d.Merge.winner.Headless {
		return nil
	}
	written := d.writtenRoutes()
	standby := map[string]sets.Set[meta.Route]{}
	for route := range d.offers {
		for _, name := range d.standbysFor(route, written) {
			if standby[name] == nil {
				standby[name] = sets.New[meta.Route]()
			}
			standby[name].Insert(route)
		}
	}
	return standby
}

// standbysFor goes down the order until a cluster can serve a route. One whose writes fail stays
// chosen beside the next, so that they are tried again.
func (d Decision) standbysFor(route meta.Route, written map[string]sets.Set[meta.Route]) (names []string) {
	r := d.routing
	r.ready = maps.Clone(d.offers[route])
	chosen := r.serving
	for {
		maps.DeleteFunc(r.ready, func(name string, _ int) bool {
			return chosen.Has(name) && d.unwritten.Has(name) && !written[name].Has(route)
		})
		if r.total(chosen) > 0 {
			return names
		}
		chosen = r.preferred(r.candidates(d.Members))
		if r.total(chosen) == 0 {
			return names
		}
		for name := range chosen {
			if r.ready[name] > 0 {
				names = append(names, name)
			}
		}
	}
}

// writtenRoutes returns, for each cluster whose writes fail, the routes on which each of the key's
// Services has a ready endpoint that the cluster still offers.
func (d Decision) writtenRoutes() map[string]sets.Set[meta.Route] {
	written := map[string]sets.Set[meta.Route]{}
	for _, m := range d.Members {
		if !d.unwritten.Has(m.name) {
			continue
		}
		offered := sets.New[string]()
		for _, slice := range m.slices {
			maps.Copy(offered, meta.ReadyAddresses(slice.Endpoints))
		}
		for i, svc := range d.Services {
			routes := sets.New[meta.Route]()
			for _, slice := range d.SlicesOf(m.name) {
				if meta.ServiceOf(slice) == cache.MetaObjectToName(svc) && meta.HasReadyAmong(slice, offered) {
					routes.Insert(meta.RoutesOf(slice.AddressType, slice.Ports)...)
				}
			}
			if i > 0 {
				routes = routes.Intersection(written[m.name])
			}
			written[m.name] = routes
		}
	}
	return written
}

// isLastStandby reports whether a drained member offers a route for which no other remote stands by.
func (d Decision) isLastStandby(m *Member, routes []meta.Route) bool {
	return slices.ContainsFunc(routes, func(route meta.Route) bool {
		return d.offers[route][m.name] > 0 && !slices.ContainsFunc(d.Members, func(other *Member) bool {
			return !other.fixed && !other.drained() && d.routing.mayServe(other.name) && d.offers[route][other.name] > 0
		})
	})
}
