package controller

import (
	"context"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/address"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/controller/core/resolve"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// This file gives planners the caches behind the stages that endpoints pass through.

// nodeBatch is how long changes of nodes are collected, since each has every key planned again.
const nodeBatch = 50 * time.Millisecond

// Stages are the cached inputs of the stages that don't depend on a remote.
type Stages struct {
	Lookup resolve.Lookup
	// Probes is nil without --probe.
	Probes probe.Results
	// Paths is nil with --path-check=false, and for a controller that has not called CheckPaths.
	Paths probe.Paths
	// Zones is nil without --zone-hints.
	Zones func() address.Zones
}

func (m *Manager) setUpStages() {
	changed := func(origin meta.Origin) { m.outputChanged(origin, false) }
	m.resolver, m.prober = resolve.New(m.config.DNS, changed), probe.New(m.config.ProbePeriod, changed)
	m.paths = probe.NewPathChecker(m.pathChanged)
	m.Local.Go(m.resolver.Run)
	// Only the leader dials, so `verify` never does.
	m.Local.Go(func(ctx context.Context) { m.whileLeading(ctx, m.prober.Run) })
}

// Stages returns the stages without zone hints.
func (m *Manager) Stages() Stages {
	stages := Stages{Lookup: m.resolver.Get}
	if m.config.Probe {
		stages.Probes = m.prober.Get
	}
	return stages
}

// ZoneStages is Stages for a controller that writes zone hints. It may be called only
// during setup.
func (m *Manager) ZoneStages() Stages {
	stages := m.Stages()
	if !m.config.ZoneHints {
		return stages
	}
	var planned atomic.Pointer[address.Zones]
	planned.Store(&address.Zones{})
	var nodes func() []address.Node
	stages.Zones = func() address.Zones { return address.ZonesOf(nodes()) }
	nodes = watchNodes(m.Local, func() {
		if zones := stages.Zones(); maps.Equal(*planned.Swap(&zones), zones) {
			return
		}
		for producer, loop := range m.runningLoops() {
			if producer.Controller == m.controller {
				loop.AddAll()
			}
		}
	})
	return stages
}

// Addresses returns the rules for the addresses of a remote that has not started yet.
// changed is called when its nodes have changed in a way that matters.
func (m *Manager) Addresses(remote *informers.Cluster, options remotes.Options, changed func()) address.Chooser {
	chooser := address.Chooser{Mode: options.Addresses, Allowed: options.AllowedCIDRs, NodeAddress: options.NodeAddress, MarkSelectorless: m.config.PathCheck}
	if chooser.Indirect() {
		remote.NodeNames = true
		chooser.Nodes = watchNodes(remote, changed)
	}
	return chooser
}

// Nodes returns the one informer for a cluster's Nodes. A remote's account may lack the right
// to read them, which then fails nothing else.
func Nodes(cluster *informers.Cluster) *informers.Informer[*corev1.Node] {
	client := func(string) typedcorev1.NodeInterface { return cluster.Client.CoreV1().Nodes() }
	return informers.Inform(cluster, "nodes", client, informers.Options[*corev1.Node]{Trim: address.TrimNode, IfAllowed: cluster.Name != kube.LocalName})
}

// watchNodes returns a function that lists a cluster's nodes. The list is made again only
// after a change, and a heartbeat is none.
func watchNodes(cluster *informers.Cluster, changed func()) func() []address.Node {
	informer := Nodes(cluster)
	var list atomic.Pointer[func() []address.Node]
	reset := func() {
		list.Store(new(sync.OnceValue(func() (nodes []address.Node) {
			for _, node := range informer.List() {
				nodes = append(nodes, address.NodeOf(node))
			}
			return nodes
		})))
	}
	reset()
	var pending atomic.Bool
	informer.OnChange(func(change informers.Change[*corev1.Node]) {
		if reflect.DeepEqual(address.NodeOf(change.Old), address.NodeOf(change.New)) {
			return
		}
		if reset(); !pending.Swap(true) {
			time.AfterFunc(nodeBatch, func() {
				pending.Store(false)
				changed()
			})
		}
	})
	return func() []address.Node {
		if !informer.Installed() {
			return nil
		}
		return (*list.Load())()
	}
}
