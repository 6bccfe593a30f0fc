package writer

import (
	"context"
	"maps"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file deals with an address that is ready in one slice while an outdated one has it as not ready.
// kube-proxy may go by either entry, so the outdated one hides the other.

// listener is what kube-proxy tells a Service's endpoints apart by.
type listener struct {
	address, portName string
	port              int32
}

func listenerOf(e discoveryv1.Endpoint, port discoveryv1.EndpointPort) listener {
	return listener{e.Addresses[0], ptr.Deref(port.Name, ""), ptr.Deref(port.Port, 0)}
}

// deleteHiding deletes the surplus slices that have no ready endpoint and hide one. That must come before
// the removals, whose endpoints the hidden one may be meant to replace.
func (b *sliceBatch) deleteHiding(ctx context.Context) {
	unready := slices.DeleteFunc(slices.Sorted(maps.Keys(b.surplus)), func(name string) bool {
		return meta.HasReady(b.surplus[name])
	})
	if len(unready) == 0 {
		return
	}
	ready := sets.New[string]()
	for _, slice := range b.want.Slices {
		maps.Copy(ready, meta.ReadyAddresses(slice.Endpoints))
	}
	for _, name := range unready {
		slice := b.surplus[name]
		hides := slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool {
			return ready.HasAny(e.Addresses...)
		})
		if _, moves := b.successorOf(slice); moves || !hides || !b.isTrusted(Routine) {
			continue
		}
		delete(b.surplus, name)
		if err := b.slices.Delete(ctx, b.origin, slice); err != nil {
			b.errs = append(b.errs, err)
			b.addHidden(slice)
		}
	}
}

// addHidden records what a slice goes on hiding, now that it could not be updated or deleted.
func (b *sliceBatch) addHidden(slice *discoveryv1.EndpointSlice) {
	for _, e := range slice.Endpoints {
		if meta.IsReady(e) || len(e.Addresses) == 0 {
			continue
		}
		for _, port := range slice.Ports {
			b.hidden.Insert(listenerOf(e, port))
		}
	}
}

// servedRoutes returns the routes on which a slice has a ready endpoint that is not hidden.
func (b *sliceBatch) servedRoutes(slice *discoveryv1.EndpointSlice) []meta.Route {
	routes := readyRoutes(slice)
	for _, port := range slice.Ports {
		if !slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool {
			return meta.IsReady(e) && len(e.Addresses) > 0 && !b.hidden.Has(listenerOf(e, port))
		}) {
			routes = slices.DeleteFunc(routes, func(r meta.Route) bool { return r.Port == ptr.Deref(port.Name, "") })
		}
	}
	return routes
}
