package controller

import (
	"context"
	"maps"
	"sync"

	"github.com/svcbridge/svcbridge/controller/core/address"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/controller/core/resolve"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// This file runs the caches that the endpoint pipeline reads.

// setUpCaches must be called before any controller is set up.
func (m *Manager) setUpCaches() {
	changed := func(origin meta.Origin) { m.outputChanged(origin, false) }
	m.resolver = resolve.New(m.config.DNS, changed)
	m.prober = probe.New(m.config.ProbePeriod, changed)
	m.paths = probe.NewPathChecker(m.pathChanged)
	m.Caches.Lookup = m.resolver.Get
	if m.config.Probe {
		m.Caches.Probes = m.prober.Get
		// Only the leader dials, so `verify` never does.
		m.Local.Go(func(ctx context.Context) { m.whileLeading(ctx, m.prober.Run) })
	}
	m.Local.Go(m.resolver.Run)
	m.Local.OnStop(m.prober.Close)
	m.Local.OnStop(m.paths.Close)
}

// HostNames returns how many host names are kept resolved.
func (m *Manager) HostNames() int { return m.resolver.Len() }

// ProbeTargets returns how many addresses are being probed.
func (m *Manager) ProbeTargets() int { return m.prober.Len() }

// ReadZones lets the controller's Services get zone hints. It may be called only during setup.
func (m *Manager) ReadZones() {
	if !m.config.ZoneHints {
		return
	}
	var (
		mu    sync.RWMutex
		zones address.Zones
		nodes address.Nodes
	)
	m.Caches.Zones = func() (address.Zones, bool) {
		mu.RLock()
		defer mu.RUnlock()
		return zones, zones != nil
	}
	refresh := func() (changed bool) {
		mu.Lock()
		defer mu.Unlock()
		list, known := nodes()
		if !known {
			return false
		}
		last := zones
		zones = address.ZonesOf(list)
		return last == nil || !maps.Equal(last, zones)
	}
	requeueIfChanged := func() {
		if !refresh() {
			return
		}
		for _, runner := range m.Runners() {
			if runner.Controller == m.controller {
				runner.AddAll()
			}
		}
	}
	nodes = watchNodes(m.Local, requeueIfChanged)
	m.Local.Health.OnChange(requeueIfChanged)
}

// Addresses returns the rules for the addresses of a remote that has not started yet.
// changed is called when its nodes have changed in a way that matters.
func (m *Manager) Addresses(remote *informers.Cluster, options remotes.Options, changed func()) address.Chooser {
	chooser := address.Chooser{
		Mode: options.Addresses, NodeAddress: options.NodeAddress, MarkSelectorless: m.config.PathCheck,
	}
	if chooser.Indirect() {
		remote.NodeNames = true
		chooser.Nodes = watchNodes(remote, changed)
	}
	return chooser
}
