package consul

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
)

// This file notices that Consul has lost its data. Agents and exporters then fill it again one after
// the other, so any share of the services may be missing, and the removal guard sees no mass absence.

// serverID identifies the registration of one of Consul's servers. Servers that start without data
// have new IDs, or at least register anew.
type serverID struct {
	nodeID  string
	created uint64
}

// history is what earlier answers say of the data that Consul had. Only the list's query uses it.
type history struct {
	index   uint64
	servers sets.Set[serverID]
}

// advance records an answer, and reports whether it comes from other data than the one before.
// servers is empty if they were not read.
func (h *history) advance(index uint64, servers sets.Set[serverID]) (lost bool) {
	lost = index < h.index
	h.index = index
	if len(servers) > 0 {
		lost = lost || len(h.servers) > 0 && len(h.servers.Intersection(servers)) == 0
		h.servers = servers
	}
	return lost
}

// listServices makes the list's query. If Consul has lost its data, it tells the catalog before the
// answer can be applied.
func (w *watcher) listServices(ctx context.Context, q query) (listing, uint64, error) {
	answer, index, err := w.client.services(ctx, q)
	if err != nil {
		return answer, index, err
	}
	var servers sets.Set[serverID]
	if q.After == 0 {
		// While no query ran, a new index may have overtaken the old one. If the token may not read
		// the servers, the index is the only evidence.
		servers, _ = w.client.servers(ctx)
	}
	if w.history.advance(index, servers) {
		klog.InfoS("Consul has lost its data or was restored, so the services that it lacks are held", "source", name)
		w.catalog.awaitAll()
	}
	return answer, index, nil
}
