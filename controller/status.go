package controller

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/metrics"
)

// Status describes the daemon from its caches.
func (m *Manager) Status() report.Status {
	status := report.Status{Instance: m.config.Instance, Cluster: m.config.ClusterName, Leader: m.Leading(), DryRun: m.config.DryRun, Services: []report.ServiceStatus{}}
	sources := m.sources()
	m.eachService(sources, func(row row) {
		service := report.ServiceStatus{
			Controller: row.origin.Controller, Source: row.origin.Source, Origin: row.origin.String(),
			State: row.state, Reason: row.reason, Clusters: row.members,
		}
		if row.service != nil {
			service.Namespace, service.Name = row.service.Namespace, row.service.Name
			service.ReadyEndpoints = m.readyEndpoints(row)
		}
		status.Services = append(status.Services, service)
	})
	for _, service := range status.Services {
		if _, known := sources[service.Source]; !known {
			sources[service.Source] = orphanedSource(service.Source)
		}
	}
	m.addPaths(sources)
	m.warnOfOverlaps(sources)
	m.addDrains(sources)
	slices.SortFunc(status.Services, func(a, b report.ServiceStatus) int {
		return cmp.Or(cmp.Compare(a.Controller, b.Controller), cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.Name, b.Name))
	})
	status.Sources = slices.SortedFunc(maps.Values(sources), func(a, b report.SourceStatus) int { return cmp.Compare(a.Name, b.Name) })
	return status
}

func orphanedSource(name string) report.SourceStatus {
	return report.SourceStatus{Name: name, Orphaned: true, Reason: "no longer configured"}
}

// Metrics returns the gauges that describe the daemon.
func (m *Manager) Metrics() metrics.State {
	state := metrics.State{Leader: m.Leading(), Healthy: map[string]bool{}, Objects: map[metrics.ObjectGroup]int{}}
	state.HostNames, state.ProbeTargets, state.Drains = m.resolver.Len(), m.prober.Len(), map[metrics.DrainGroup]int{}
	sources := m.sources()
	for name, source := range sources {
		state.Healthy[name] = source.Healthy
	}
	for name, drains := range m.drains() {
		for _, drain := range drains.List {
			state.Drains[metrics.DrainGroup{Source: name, Scope: drain.Scope()}]++
		}
	}
	state.RefusedEndpoints = map[metrics.SourceGroup]int{}
	for source, count := range m.endpoints.totalRefused() {
		state.RefusedEndpoints[metrics.SourceGroup(source)] = count
	}
	state.ConfigErrors = m.ConfigErrors()
	state.PathUp, state.Down = map[string]bool{}, map[metrics.DownGroup]int{}
	for remote := range m.remotesWithSlices() {
		if path := m.paths.Path(remote); path != nil && path.State != probe.PathUnknown {
			state.PathUp[remote] = path.State == probe.PathAnswers
		}
	}
	m.eachService(sources, func(row row) {
		state.Objects[metrics.ObjectGroup{Controller: row.origin.Controller, Source: row.origin.Source, State: string(row.state)}]++
		if reason := m.whyDown(row); reason != "" {
			state.Down[metrics.DownGroup{Controller: row.origin.Controller, Source: row.origin.Source, Reason: reason}]++
		}
	})
	return state
}

func (m *Manager) sources() map[string]report.SourceStatus {
	sources := map[string]report.SourceStatus{}
	add := func(name string, health informers.HealthState, warnings ...string) {
		sources[name] = report.SourceStatus{Name: name, Healthy: health.Healthy, Since: health.Since, Reason: health.Reason, Warnings: warnings}
	}
	for producer, loop := range m.runningLoops() {
		add(producer.Source, loop.source.Health.State(), loop.source.warnings()...)
	}
	for _, e := range m.exports {
		add(e.reports.Source, e.Health.State(), e.Warnings()...)
	}
	for _, source := range append(m.RemoteStatuses(), m.LocalStatus()) {
		sources[source.Name] = source
	}
	return sources
}

// drains returns what is known of each source's drains.
func (m *Manager) drains() map[string]report.Drains {
	all := map[string]report.Drains{}
	for _, loop := range m.runningLoops() {
		if loop.source.Drains != nil {
			maps.Copy(all, loop.source.Drains())
		}
	}
	return all
}

// addDrains also adds the sources of which nothing but a drain is left.
func (m *Manager) addDrains(sources map[string]report.SourceStatus) {
	for name, drains := range m.drains() {
		source, known := sources[name]
		if !known && len(drains.List) == 0 {
			continue
		} else if !known {
			source = orphanedSource(name)
		}
		source.Drains, source.Warnings = drains.List, append(source.Warnings, drains.Warnings(name)...)
		sources[name] = source
	}
}

// row is a Service, or an origin with something to report and no Service.
type row struct {
	origin  meta.Origin
	service *corev1.Service
	loop    *Loop
	state   plan.State
	reason  string
	members []plan.Member
	// pathDown is true if the Service sends requests to addresses that don't answer.
	pathDown bool
	// exported is set if service is a source, which is exported to another system.
	exported *ExportedKey
}

func (m *Manager) eachService(sources map[string]report.SourceStatus, visit func(row)) {
	if !m.Leading() {
		return
	}
	loops := m.runningLoops()
	for producer := range sets.KeySet(loops).Insert(m.Writer.Producers()...) {
		m.eachOutput(producer, loops[producer], sources[producer.Source], visit)
	}
	for _, e := range m.exports {
		e.eachRow(visit)
	}
	for _, store := range m.stores {
		for key, last := range store.Snapshot() {
			state, reason := last.Describe(false)
			visit(row{origin: meta.Origin{Producer: store.Producer, Key: key}, state: state, reason: reason})
		}
	}
}

// eachOutput visits the rows of one producer. loop is nil if it no longer runs.
func (m *Manager) eachOutput(producer meta.Producer, loop *Loop, source report.SourceStatus, visit func(row)) {
	override, why := m.sourceState(loop, source, producer)
	var reports map[plan.Key]report.Report
	var unchecked sets.Set[plan.Key]
	if loop != nil {
		reports, unchecked = loop.reports.Snapshot(), loop.unchecked(loop.source.Health)
	}
	path := m.paths.Path(producer.Source)
	for key := range m.Writer.Keys(producer).Union(sets.KeySet(reports)) {
		origin := meta.Origin{Producer: producer, Key: key}
		services := m.Writer.Served(origin)
		if _, reported := reports[key]; len(services) == 0 && reported {
			services = []*corev1.Service{nil}
		}
		for _, service := range services {
			last, exists := reports[key].For(service), service != nil
			r := row{origin: origin, service: service, loop: loop, members: last.Members, pathDown: exists && last.PathDown()}
			r.state, r.reason = last.Describe(exists)
			if override != "" && exists && r.state != plan.StateHeld {
				r.state, r.reason = override, why
			}
			if r.state == plan.StateSynced && unchecked.Has(key) {
				r.state, r.reason = plan.StateWaiting, waitsInQueue
			}
			visit(m.withLostPath(r, path))
		}
	}
}

// sourceState returns the state and the reason that apply to all of a producer's Services,
// or "" if each has its own.
func (m *Manager) sourceState(loop *Loop, source report.SourceStatus, producer meta.Producer) (plan.State, string) {
	switch {
	case loop == nil && (source.Name == "" || source.Healthy):
		return plan.StateOrphaned, orphanReason(producer, source)
	case loop == nil:
		return plan.StateWaiting, source.Name + ": " + source.Reason
	}
	if health := loop.source.Health.State(); !health.Healthy {
		// The remote's own reason is preferred, since only it tells of an unusable kubeconfig.
		reason := source.Name + ": " + health.Reason
		if producer.Source != kube.LocalName {
			reason = source.Name + ": " + cmp.Or(source.Reason, health.Reason)
		}
		if staleAt := loop.staleAt(health); !staleAt.IsZero() && time.Now().After(staleAt) {
			return plan.StateStale, reason
		}
		return plan.StateWaiting, reason
	}
	// Without the writer's caches, nothing shows what the Services look like.
	if local := m.Local.Health.State(); !local.Healthy {
		return plan.StateWaiting, kube.LocalName + ": " + local.Reason
	}
	return "", ""
}

// orphanReason says why a producer's Services are orphaned. source is the zero value if it
// has left the configuration.
func orphanReason(producer meta.Producer, source report.SourceStatus) string {
	prune := "svcbridge prune --source " + producer.Source
	if source.Name != "" { // Other controllers may still read this source.
		prune += " --controller " + producer.Controller
	}
	return "no " + producer.Controller + " controller reads " + producer.Source + " any more; configure it again, or run `" + prune + "`"
}

// overdue is how long a key may be in the queue and still count as synced.
const overdue = 30 * time.Second

const waitsInQueue = "it waits in the queue to be compared with its source"

// unchecked returns the queued keys that must not be shown as synced. Those are the keys
// that are overdue, and those that were queued because the replica became leader or a
// cluster became healthy. Queueing them all takes under a second.
func (p *Pool) unchecked(source *informers.Health) sets.Set[plan.Key] {
	recheck := slices.MaxFunc([]time.Time{p.manager.electedAt, source.State().Since, p.manager.Local.Health.State().Since}, time.Time.Compare)
	cutoff := slices.MaxFunc([]time.Time{recheck.Add(time.Second), time.Now().Add(-overdue)}, time.Time.Compare)
	return sets.New(p.queue.PendingBefore(cutoff)...)
}

func (m *Manager) readyEndpoints(r row) int {
	if r.exported != nil {
		return r.exported.Ready
	}
	if len(r.service.Spec.Selector) > 0 && r.loop != nil && r.loop.source.ReadyEndpoints != nil {
		return r.loop.source.ReadyEndpoints(r.service)
	}
	return meta.CountReady(m.slicesOf(r))
}

func (m *Manager) slicesOf(r row) []*discoveryv1.EndpointSlice {
	return slices.DeleteFunc(m.Writer.Slices(r.origin), func(slice *discoveryv1.EndpointSlice) bool {
		return meta.ServiceOf(slice).Name != r.service.Name
	})
}
