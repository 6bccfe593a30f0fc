package writer

import (
	"cmp"
	"maps"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file keeps a Service's endpoints in place while some writes of its slices fail.

// clusterAddress names an endpoint. Two clusters may use the same address.
type clusterAddress struct{ cluster, address string }

// unwrittenEndpoint is an endpoint, with the slice that it could not be written to.
type unwrittenEndpoint struct {
	discoveryv1.Endpoint
	slice *meta.DesiredSlice
}

func (b *sliceBatch) addFailed(write sliceWrite) {
	b.failed = append(b.failed, write)
	if write.current != nil {
		b.addHidden(write.current)
	}
	if b.unwritten == nil {
		b.unwritten = map[clusterAddress][]unwrittenEndpoint{}
	}
	for _, e := range write.want.Endpoints {
		key := clusterAddress{write.want.Labels[b.want.ClusterLabel], e.Addresses[0]}
		b.unwritten[key] = append(b.unwritten[key], unwrittenEndpoint{e, &write.want})
	}
}

// movedFrom returns the endpoints of a slice that could not be written to their next one.
func (b *sliceBatch) movedFrom(slice *discoveryv1.EndpointSlice) (moved []unwrittenEndpoint) {
	if len(b.unwritten) == 0 {
		return nil
	}
	for _, e := range slice.Endpoints {
		moved = append(moved, b.unwritten[clusterAddress{slice.Labels[b.want.ClusterLabel], e.Addresses[0]}]...)
	}
	return moved
}

// gainersFirst puts the updates that add an address before the others. An endpoint then leaves its
// slice only after the write to its next one was tried.
func gainersFirst(updates []sliceWrite) []sliceWrite {
	if len(updates) < 2 {
		return updates
	}
	var gainers, others []sliceWrite
	for _, write := range updates {
		had := addressesOf(write.current.Endpoints)
		if had.IsSuperset(addressesOf(write.next.Endpoints)) {
			others = append(others, write)
		} else {
			gainers = append(gainers, write)
		}
	}
	return append(gainers, others...)
}

func addressesOf(endpoints []discoveryv1.Endpoint) sets.Set[string] {
	addresses := make(sets.Set[string], len(endpoints))
	for _, e := range endpoints {
		addresses.Insert(e.Addresses[0])
	}
	return addresses
}

// keepMoved returns an update that leaves those endpoints in the slice, with their new conditions.
func (b *sliceBatch) keepMoved(write sliceWrite) sliceWrite {
	moved := b.movedFrom(write.current)
	if len(moved) == 0 {
		return write
	}
	listed := addressesOf(write.want.Endpoints)
	write.want.Endpoints = slices.Clone(write.want.Endpoints)
	for _, e := range moved {
		if meta.SamePorts(e.slice.Ports, write.want.Ports) && !listed.Has(e.Addresses[0]) {
			listed.Insert(e.Addresses[0])
			write.want.Endpoints = append(write.want.Endpoints, e.Endpoint)
		}
	}
	slices.SortStableFunc(write.want.Endpoints, meta.CompareEndpoints)
	write.next = b.mergeSlice(write.current, b.svc, write.current.Name, write.want)
	return write
}

// successorOf returns the slice that some endpoints of a surplus one could not be moved to.
func (b *sliceBatch) successorOf(slice *discoveryv1.EndpointSlice) (_ meta.DesiredSlice, found bool) {
	moved := b.movedFrom(slice)
	if len(moved) == 0 {
		return meta.DesiredSlice{}, false
	}
	samePorts := slices.IndexFunc(moved, func(e unwrittenEndpoint) bool {
		return meta.SamePorts(e.slice.Ports, slice.Ports)
	})
	return *moved[max(samePorts, 0)].slice, true
}

// reuseSurplus takes the slices that have a successor out of the surplus. It returns updates that
// empty them, for keepMoved to fill. So their endpoints go on following the plan.
func (b *sliceBatch) reuseSurplus() (updates []sliceWrite) {
	if len(b.unwritten) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(b.surplus)) {
		current := b.surplus[name]
		if successor, found := b.successorOf(current); found && b.isTrusted(Routine) {
			delete(b.surplus, name)
			successor.Endpoints = nil
			updates = append(updates, sliceWrite{current, b.mergeSlice(current, b.svc, name, successor), successor})
		}
	}
	return updates
}

// awaitsNextPlan reports whether the endpoints that are left after a removal might be too few, because a
// write has failed that the plan counts on.
func (b *sliceBatch) awaitsNextPlan() bool {
	return b.want.KeepsCapacity && slices.ContainsFunc(b.failed, func(write sliceWrite) bool {
		return !b.want.PlannedFailures.Has(write.want.Labels[b.want.ClusterLabel])
	})
}

// gap has the routes that would have no ready endpoint if the planned removals were made.
type gap sets.Set[meta.Route]

// gapAfter returns the gap that the failed writes would leave, after some further writes and the
// deletion of the surplus slices.
func (b *sliceBatch) gapAfter(writes []sliceWrite) gap {
	if len(b.failed) == 0 {
		return nil
	}
	routes, outdated := sets.New[meta.Route](), sets.New[string]()
	for _, write := range b.failed {
		routes.Insert(readyRoutes(write.next)...)
		// Ready endpoints that the plan no longer has are no replacement.
		if write.current != nil && !meta.HasReadyAmong(write.current, meta.ReadyAddresses(write.next.Endpoints)) {
			outdated.Insert(write.current.Name)
		}
	}
	planned := map[string]*discoveryv1.EndpointSlice{}
	for _, write := range writes {
		planned[write.next.Name] = write.next
	}
	for _, slice := range b.slicesOf(b.svc) {
		if b.surplus[slice.Name] == nil && !outdated.Has(slice.Name) {
			routes.Delete(readyRoutes(cmp.Or(planned[slice.Name], slice))...)
		}
	}
	return gap(routes)
}

// isBridgedBy reports whether a slice has ready endpoints for a route that would have none.
func (g gap) isBridgedBy(slice *discoveryv1.EndpointSlice) bool {
	return len(g) > 0 && sets.Set[meta.Route](g).HasAny(readyRoutes(slice)...)
}

func readyRoutes(slice *discoveryv1.EndpointSlice) []meta.Route {
	if !meta.HasReady(slice) {
		return nil
	}
	return meta.RoutesOf(slice.AddressType, slice.Ports)
}
