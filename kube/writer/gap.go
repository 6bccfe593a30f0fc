package writer

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// gap is what a Service lacks because some writes of its slices have failed.
type gap struct {
	// routes would have no ready endpoint if the planned removals were made.
	routes sets.Set[meta.Route]
	// addresses are the ready ones of the failed writes.
	addresses sets.Set[string]
}

// gapAfter returns the gap that the failed writes would leave, after some further writes and the
// deletion of the surplus slices.
func (r *reconciliation) gapAfter(
	svc *corev1.Service, failed, writes []sliceWrite, surplus map[string]*discoveryv1.EndpointSlice,
) gap {
	if len(failed) == 0 {
		return gap{}
	}
	g := gap{routes: sets.New[meta.Route](), addresses: sets.New[string]()}
	for _, write := range failed {
		g.routes.Insert(readyRoutes(write.next)...)
		for _, e := range write.next.Endpoints {
			if meta.IsReady(e) {
				g.addresses.Insert(e.Addresses...)
			}
		}
	}
	planned := map[string]*discoveryv1.EndpointSlice{}
	for _, write := range writes {
		planned[write.next.Name] = write.next
	}
	for _, slice := range r.slicesOf(svc) {
		if surplus[slice.Name] == nil {
			g.routes.Delete(readyRoutes(cmp.Or(planned[slice.Name], slice))...)
		}
	}
	return g
}

// isBridgedBy reports whether a slice has ready endpoints for a route that would have none.
func (g gap) isBridgedBy(slice *discoveryv1.EndpointSlice) bool {
	return g.routes.Len() > 0 && g.routes.HasAny(readyRoutes(slice)...)
}

// hasAddressIn reports whether a slice has a ready endpoint that could not be moved to another.
func (g gap) hasAddressIn(slice *discoveryv1.EndpointSlice) bool {
	return slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool {
		return meta.IsReady(e) && g.addresses.HasAny(e.Addresses...)
	})
}

func readyRoutes(slice *discoveryv1.EndpointSlice) []meta.Route {
	if !meta.HasReady(slice) {
		return nil
	}
	return meta.RoutesOf(slice.AddressType, slice.Ports)
}
