package controller

import (
	"context"
	"iter"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file connects the path checks to the writer's slices and to the loops.

// pathDiscoveryPeriod is how soon the checks of a remote begin after its first slice.
const pathDiscoveryPeriod = time.Second

// Failover describes a controller that takes remotes out of its Services.
type Failover struct {
	// KeepsOut reports whether a slice lists endpoints that are ready at their source, and
	// that the controller keeps from getting traffic.
	KeepsOut      func(*discoveryv1.EndpointSlice) bool
	FailbackAfter time.Duration
}

// CheckPaths has the paths checked to the remotes in the controller's slices, and returns the
// results. A controller that can't fail over passes the zero Failover. It may be called only
// during setup.
func (m *Manager) CheckPaths(failover Failover) probe.Paths {
	if !m.PathCheck {
		return nil
	}
	if len(m.paths.Outputs) == 0 {
		m.Local.Go(func(ctx context.Context) { m.whileLeading(ctx, m.paths.Run) })
		m.Local.Go(func(ctx context.Context) { m.whileLeading(ctx, m.discoverPaths) })
	}
	m.paths.FailbackAfter = max(m.paths.FailbackAfter, failover.FailbackAfter)
	m.paths.Outputs = append(m.paths.Outputs, probe.Output{
		Controller: m.controller, KeepsOut: failover.KeepsOut, Slice: m.Writer.Slice,
		Slices: func(remote string) iter.Seq[*discoveryv1.EndpointSlice] {
			return m.Writer.SlicesFrom(meta.Producer{Controller: m.controller, Source: remote})
		},
	})
	return m.paths.State
}

// remotesWithSlices goes by the slices and not by the configuration, so that the addresses of
// a remote that was unlinked are still checked.
func (m *Manager) remotesWithSlices() sets.Set[string] {
	remotes := sets.New[string]()
	for _, source := range m.Writer.SliceSources() {
		if m.checksPaths(source.Controller) && source.Source != m.ClusterName {
			remotes.Insert(source.Source)
		}
	}
	return remotes
}

func (m *Manager) checksPaths(controller string) bool {
	return slices.ContainsFunc(m.paths.Outputs, func(output probe.Output) bool { return output.Controller == controller })
}

func (m *Manager) discoverPaths(ctx context.Context) {
	var checked sets.Set[string]
	wait.Until(func() {
		remotes := m.remotesWithSlices()
		for remote := range remotes.Difference(checked) {
			m.paths.Start(remote)
		}
		for remote := range checked.Difference(remotes) {
			m.paths.Stop(remote)
		}
		checked = remotes
	}, pathDiscoveryPeriod, ctx.Done())
}

// pathChanged requeues the keys that have a slice from the remote. Only a failover is urgent.
func (m *Manager) pathChanged(remote string, path probe.Path) {
	if fault := path.Fault(); fault != "" {
		klog.ErrorS(nil, "The path to a remote is down", "source", remote, "reason", fault)
	} else {
		klog.InfoS("The path to a remote works", "source", remote)
	}
	for _, output := range m.paths.Outputs {
		origins := sets.New[meta.Origin]()
		for slice := range output.Slices(remote) {
			if origin, known := meta.OriginOf(slice); known {
				origins.Insert(origin)
			}
		}
		urgent := path.State == probe.PathLost && output.KeepsOut != nil
		for origin := range origins {
			m.outputChanged(origin, !urgent)
		}
	}
}

// addPaths gives each source the state of its path. An unlinked member of merged Services
// becomes a source for that.
func (m *Manager) addPaths(sources map[string]report.SourceStatus) {
	for remote := range m.remotesWithSlices() {
		path := m.paths.Path(remote)
		if path == nil {
			continue
		}
		source, known := sources[remote]
		if !known {
			source = orphanedSource(remote)
		}
		source.Path = path
		if fault := path.Fault(); fault != "" {
			source.Warnings = append(source.Warnings, fault)
		}
		sources[remote] = source
	}
}
