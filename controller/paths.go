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
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file connects the path checks to the writer's slices and to the reconcilers.

// pathDiscoveryPeriod is how soon the checks of a remote begin after its first slice.
const pathDiscoveryPeriod = time.Second

// DefaultFailbackAfter is the default of --failback-after.
const DefaultFailbackAfter = 5 * time.Second

// Failover describes a controller that takes remotes out of its Services.
type Failover struct {
	// KeepsOut reports whether a slice lists endpoints that are ready at their source, and
	// that the controller keeps from getting traffic.
	KeepsOut      func(*discoveryv1.EndpointSlice) bool
	FailbackAfter time.Duration
}

// CheckPaths starts the checks of the paths to the remotes in the controller's slices.
// A controller that can't fail over passes the zero Failover. It may be called only
// during setup.
func (m *Manager) CheckPaths(failover Failover) {
	if !m.config.PathCheck {
		return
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
	m.Caches.Paths = m.paths.State
}

// remotesWithSlices goes by the slices and not by the configuration, so that the addresses of
// a remote that was unlinked are still checked.
func (m *Manager) remotesWithSlices() sets.Set[string] {
	remotes := sets.New[string]()
	for _, source := range m.Writer.SliceSources() {
		isRemote := source.Source != m.config.ClusterName && source.Source != kube.LocalName
		if isRemote && m.checksPaths(source.Controller) {
			remotes.Insert(source.Source)
		}
	}
	return remotes
}

func (m *Manager) checksPaths(controller string) bool {
	return slices.ContainsFunc(m.paths.Outputs, func(output probe.Output) bool {
		return output.Controller == controller
	})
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

// pathChanged requeues the keys that may depend on a remote's path.
func (m *Manager) pathChanged(remote string, path probe.Path) {
	switch fault := path.Fault(); {
	case fault != "":
		klog.ErrorS(nil, "The path to a remote is down", "source", remote, "reason", fault)
	case !path.Since.IsZero():
		klog.InfoS("The path to a remote works", "source", remote)
	}
	for _, output := range m.paths.Outputs {
		if path.State == probe.PathLost && output.KeepsOut != nil {
			m.requeueAtOnce(output.Slices(remote))
		}
	}
	// This also reaches a key whose first slice is just being written.
	for _, runner := range m.Runners() {
		if m.checksPaths(runner.Controller) && (runner.Source == remote || runner.Source == kube.LocalName) {
			runner.AddAll()
		}
	}
}

func (m *Manager) requeueAtOnce(written iter.Seq[*discoveryv1.EndpointSlice]) {
	for _, slice := range slices.Collect(written) {
		if origin, known := meta.OriginOf(slice); known {
			m.outputChanged(origin, false)
		}
	}
}

// Paths returns the state of the path to each remote that has addresses to check.
func (m *Manager) Paths() map[string]*probe.Path {
	paths := map[string]*probe.Path{}
	for remote := range m.remotesWithSlices() {
		if path := m.paths.Path(remote); path != nil {
			paths[remote] = path
		}
	}
	return paths
}
