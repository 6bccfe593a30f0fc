package consul

import (
	"fmt"
	"slices"

	"github.com/hashicorp/consul/api"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/consulclient"
	"github.com/svcbridge/svcbridge/queue"
)

// This file compares each answer of a blocking query with the one before, and queues what to read.

// nodeState includes the modify index, for the same reason as checkState.
type nodeState struct {
	address  string
	modified uint64
}

type checkID struct{ node, id, service string }

func idOf(check *api.HealthCheck) checkID {
	return checkID{check.Node, check.CheckID, check.ServiceName}
}

type checkStates map[checkID]checkState

// checkState includes the modify index. A check can fail and recover between two answers, and a
// read of its service in between would otherwise leave the failure in the cache.
type checkState struct {
	status   string
	modified uint64
}

func (w *watcher) applyList(answer listing, index progress) {
	selected := make(map[string]string, len(answer.services))
	for service, listed := range answer.services {
		if w.opts.selects(listed.tags) {
			selected[service] = fmt.Sprintf("%q %q", listed.spellings, listed.tags)
		}
	}
	changed, lane := changedKeys(w.selected, selected), queue.Live
	if w.selected == nil {
		lane = queue.Bulk
	}
	if w.selected == nil || slices.ContainsFunc(changed, func(service string) bool { return selected[service] == "" }) {
		w.listStatus.Listing()
	}
	before := w.catalog.listing()
	w.catalog.list(answer, selected)
	w.selected = selected

	for _, service := range changed {
		// Each spelling is a key, and a key that is no longer listed may have a line in the status.
		old, spellings := before.services[service].spellings, answer.services[service].spellings
		if selected[service] != "" && w.reads != nil {
			w.reads.Add(service, lane)
			if len(old) == 0 || slices.Equal(old, spellings) {
				continue
			}
		}
		for spelling := range sets.New(old...).Insert(spellings...) {
			w.changed(spelling, lane)
		}
	}
	rightsChanged := answer.aclFiltered != before.aclFiltered
	if rightsChanged {
		w.changedAll()
	}
	if index == restarted {
		w.dump.Store(&dump{})
	}
	if index == restarted || rightsChanged {
		w.readAll()
	} else if index == advanced {
		w.findWritten()
	}
	w.noteProgress()
}

// noteProgress has the services that --consul-filter excludes planned, once all have been read.
func (w *watcher) noteProgress() {
	if w.opts.filter != "" && w.catalog.finishLoading() {
		w.changedAll()
	}
}

func (w *watcher) applyNodes(answer consulclient.Result[[]*api.Node], index progress) {
	w.nodesFiltered.Store(answer.ACLFiltered)
	nodes := make(map[string]nodeState, len(answer.Value))
	for _, node := range answer.Value {
		nodes[node.Node] = nodeState{node.Address, node.ModifyIndex}
	}
	changed := sets.New(changedKeys(w.nodes, nodes)...)
	if w.nodes != nil {
		w.enqueueReads(nil, changed)
	}
	w.nodes = nodes
	switch {
	case index == restarted, w.opts.filtersOn("Node") && (index == advanced || len(changed) > 0):
		// Earlier reads may have missed changes that a first answer already includes. A filter may
		// now match an instance on a node that no cached service runs on.
		w.readAll()
	case len(changed) > 0:
		// If the token has just gained the permission to see a node, we don't know which services run there.
		w.findWritten()
	}
}

func (w *watcher) applyChecks(answer api.HealthChecks, index progress) {
	checks := make(checkStates, len(answer))
	for _, check := range answer {
		checks[idOf(check)] = checkState{check.Status, check.ModifyIndex}
	}
	services, nodes := sets.New[string](), sets.New[string]()
	if before := w.checks.Swap(&checks); before != nil {
		for _, check := range changedKeys(*before, checks) {
			if check.service == "" {
				nodes.Insert(check.node)
			} else {
				services.Insert(fold(check.service))
			}
		}
	}
	// A filter may now match an instance on a node that no cached service runs on. It may also have
	// excluded one for a check that came and went between two answers.
	if index == restarted || w.opts.filtersOn("Checks") && (len(nodes) > 0 || index == advanced && len(services) == 0) {
		w.readAll()
	}
	for service, cached := range w.catalog.snapshot() {
		if cached.failsWithout(checks) {
			services.Insert(service)
		}
	}
	w.enqueueReads(services, nodes)
}

// enqueueReads queues a read of the named services, and of every service on the named nodes.
// services holds lower-case names, because Consul ignores case.
func (w *watcher) enqueueReads(services, nodes sets.Set[string]) {
	if len(nodes) > 0 {
		w.nodeChanges.Add(1)
	} else if len(services) == 0 {
		return
	}
	for service, known := range w.catalog.snapshot() {
		if services.Has(service) || known.runsOn(nodes) {
			w.reads.Add(service, queue.Live)
		}
	}
}
