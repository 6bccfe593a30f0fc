package metrics

import "github.com/prometheus/client_golang/prometheus"

// State is what the daemon knows at the time of a scrape. Its gauges are created for each
// scrape, so a source that was removed leaves no series behind.
type State struct {
	Leader bool
	// Healthy has an entry for each source.
	Healthy map[string]bool
	// PathUp has an entry for each remote whose path has a verdict.
	PathUp map[string]bool
	// TokenRenewalFailing has an entry for each remote that is read with the pod's cloud identity.
	TokenRenewalFailing map[string]bool
	// ConfigErrors counts the kubeconfig files that can't be used, and a refused edit of --config.
	ConfigErrors int
	Objects      map[ObjectGroup]int
	Drains       map[DrainGroup]int
	// Down and RefusedEndpoints have an entry only where there are some.
	Down             map[DownGroup]int
	RefusedEndpoints map[SourceGroup]int
	Shares           map[BackendGroup]Shares
	// HostNames and ProbeTargets count what is resolved and what is probed.
	HostNames, ProbeTargets int
}

// SourceGroup is the label set of svcbridge_refused_endpoints.
type SourceGroup struct{ Controller, Source string }

// DownGroup is the label set of svcbridge_services_down.
type DownGroup struct{ Controller, Source, Reason string }

// BackendGroup is the label set of a backend's shares.
type BackendGroup struct{ Origin, Backend string }

// Shares are a backend's parts of a Service's new connections, from 0 to 1.
type Shares struct{ Requested, Reached float64 }

// DrainGroup is the label set of svcbridge_drains.
type DrainGroup struct{ Source, Scope string }

// ObjectGroup is the label set of svcbridge_objects.
type ObjectGroup struct{ Controller, Source, State string }

var (
	leaderDesc = prometheus.NewDesc(prefix+"leader",
		"1 on the replica that writes.", nil, nil)
	healthyDesc = prometheus.NewDesc(prefix+"source_healthy",
		"1 while a source is loaded and its changes arrive.", []string{"source"}, nil)
	pathUpDesc = prometheus.NewDesc(prefix+"path_up",
		"1 while a remote's addresses answer the leader, and 0 if they have stopped or never did.",
		[]string{"source"}, nil)
	tokenRenewalFailingDesc = prometheus.NewDesc(prefix+"token_renewal_failing",
		"1 while the last attempt to get a remote's token from its cloud has failed.", []string{"source"}, nil)
	downDesc = prometheus.NewDesc(prefix+"services_down",
		"Services whose requests fail, by reason: no_ready_endpoints or path.",
		[]string{"controller", "source", "reason"}, nil)
	configErrorsDesc = prometheus.NewDesc(prefix+"remote_config_errors",
		"Kubeconfig files of remotes that can't be used, plus 1 while an edit of --config is not applied.", nil, nil)
	objectsDesc = prometheus.NewDesc(prefix+"objects",
		"Services by state, with those that could not be made. Only the leader reports them.",
		[]string{"controller", "source", "state"}, nil)
	refusedEndpointsDesc = prometheus.NewDesc(prefix+"refused_endpoints",
		"Endpoints that --max-endpoints-per-source leaves out.", []string{"controller", "source"}, nil)
	drainsDesc = prometheus.NewDesc(prefix+"drains",
		"Drains of a source, stored there, here or on a hub, by scope: cluster, namespace or service.",
		[]string{"source", "scope"}, nil)
	requestedShareDesc = prometheus.NewDesc(prefix+"backend_requested_share",
		"The part of a Service's new connections that the weights ask for a backend, from 0 to 1.",
		[]string{"origin", "backend"}, nil)
	reachedShareDesc = prometheus.NewDesc(prefix+"backend_reached_share",
		"The part of a Service's new connections that a backend's listed endpoints get, from 0 to 1.",
		[]string{"origin", "backend"}, nil)
	hostNamesDesc = prometheus.NewDesc(prefix+"dns_names",
		"Host names that are being resolved.", nil, nil)
	probeTargetsDesc = prometheus.NewDesc(prefix+"probe_targets",
		"Addresses that are being probed.", nil, nil)
)

type stateCollector func() State

func (stateCollector) Describe(out chan<- *prometheus.Desc) {
	out <- leaderDesc
	out <- healthyDesc
	out <- pathUpDesc
	out <- tokenRenewalFailingDesc
	out <- downDesc
	out <- configErrorsDesc
	out <- objectsDesc
	out <- refusedEndpointsDesc
	out <- drainsDesc
	out <- requestedShareDesc
	out <- reachedShareDesc
	out <- hostNamesDesc
	out <- probeTargetsDesc
}

func (read stateCollector) Collect(out chan<- prometheus.Metric) {
	emit := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	state := read()
	emit(leaderDesc, oneIf(state.Leader))
	emit(configErrorsDesc, state.ConfigErrors)
	emit(hostNamesDesc, state.HostNames)
	emit(probeTargetsDesc, state.ProbeTargets)
	for group, count := range state.RefusedEndpoints {
		emit(refusedEndpointsDesc, count, group.Controller, group.Source)
	}
	for group, count := range state.Drains {
		emit(drainsDesc, count, group.Source, group.Scope)
	}
	for group, shares := range state.Shares {
		labels := []string{group.Origin, group.Backend}
		out <- prometheus.MustNewConstMetric(requestedShareDesc, prometheus.GaugeValue, shares.Requested, labels...)
		out <- prometheus.MustNewConstMetric(reachedShareDesc, prometheus.GaugeValue, shares.Reached, labels...)
	}
	for source, healthy := range state.Healthy {
		emit(healthyDesc, oneIf(healthy), source)
	}
	for source, up := range state.PathUp {
		emit(pathUpDesc, oneIf(up), source)
	}
	for source, failing := range state.TokenRenewalFailing {
		emit(tokenRenewalFailingDesc, oneIf(failing), source)
	}
	for group, count := range state.Down {
		emit(downDesc, count, group.Controller, group.Source, group.Reason)
	}
	for group, count := range state.Objects {
		emit(objectsDesc, count, group.Controller, group.Source, group.State)
	}
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
