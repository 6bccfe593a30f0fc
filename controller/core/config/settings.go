package config

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/svcbridge/svcbridge/controller/core/resolve"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
	"github.com/svcbridge/svcbridge/kube/writer"
)

// Settings are the sections that belong to no single controller.
type Settings struct {
	Process
	Scope
	Pacing
	Safety
	Imports
	Publishing Publishing
	Probes
	writer.Options
	DNS resolve.Options

	// Remotes is what was said of the remotes at the start.
	Remotes remotes.Specs
	// Provider has the remotes as they are now.
	Provider remotes.Provider
	// followed is the Provider that a Loader has made, or nil.
	followed *provider

	// Copiers is declared by the controllers, and not by the user.
	meta.Copiers
	// Partial is nil except in `explain`.
	Partial *Partial
}

// Process says what the daemon runs and serves.
type Process struct {
	// Enabled has the names of the controllers to run.
	Enabled     []string
	LeaderElect bool
	Listen      string
	Pprof       bool
}

// Scope says where the daemon runs and writes.
type Scope struct {
	ClusterName string
	// Namespace is the daemon's own.
	Namespace string
	// WatchNamespace confines the daemon to one local namespace, if set.
	WatchNamespace string
}

// Pacing says how fast and how often the daemon works.
type Pacing struct {
	Workers      int
	Limits       kube.Limits
	ResyncPeriod time.Duration
	// AuditPeriod is how often each cache is audited, or 0 for only after an interruption.
	AuditPeriod time.Duration
}

// Safety bounds the harm that a faulty source can do.
type Safety struct {
	// RemovalHold is how long a mass absence is held, or guard.Forever.
	RemovalHold time.Duration
	// StaleAfter is how long a source may be unhealthy before its endpoints are marked not
	// ready, or 0 for never.
	StaleAfter            time.Duration
	MaxServicesPerSource  int
	MaxEndpointsPerSource int
}

// Imports applies to the Services of all remotes.
type Imports struct {
	MirrorNamespace string
	PodNames        bool
	// RemovalDelay is how long a Service without a source stays empty before it is deleted.
	RemovalDelay time.Duration
	ZoneHints    bool
	PathCheck    bool
}

// Publishing says what a daemon stores on a hub.
type Publishing struct {
	// Selector chooses Services beside those with our own labels or a ServiceExport.
	Selector Selector
	Nodes    bool
}

// Selectors returns all that choose Services to publish.
func (p Publishing) Selectors() []labels.Selector {
	selectors := []labels.Selector{NewSelector(meta.LabelExport).Selector, NewSelector(meta.LabelJoin).Selector}
	if _, selects := p.Selector.Requirements(); selects {
		selectors = append(selectors, p.Selector.Selector)
	}
	return selectors
}

// Probes says whether and how often single endpoints are tested.
type Probes struct {
	Probe       bool
	ProbePeriod time.Duration
}

// Partial is for `explain`, whose caller may read less than the daemon does.
type Partial struct {
	// Forbidden hears of each resource that may not be listed, which then counts as empty.
	Forbidden func(informers.Forbidden)
	// WithoutConsul means that no request may be sent to Consul.
	WithoutConsul bool
}

// Status says how far the configuration was in effect when the Provider was last asked.
func (s *Settings) Status() Status {
	if s.followed == nil {
		return Status{}
	}
	return *s.followed.published.Load()
}

// UnknownRemotes returns the problems of the settings whose remote is not among loaded. It must not be
// called while the Provider is in use.
func (s *Settings) UnknownRemotes(loaded []remotes.Remote) []meta.Problem {
	if s.followed == nil {
		return nil
	}
	return s.followed.unknownRemotes(loaded)
}

// RemoteNamespace returns the only namespace that is read from remotes, or "" for all.
// With --watch-namespace, Services from other namespaces could not be written, unless
// --mirror-namespace puts them all into one.
func (s *Settings) RemoteNamespace() string {
	if s.MirrorNamespace != "" {
		return ""
	}
	return s.WatchNamespace
}

// RemoteOptions returns the options that a remote had at the start.
func (s *Settings) RemoteOptions(remote string) remotes.Options { return s.Remotes.Of(remote).Options }

// ClusterOptions returns how a cluster is cached, in one namespace or with "" in all.
func (s *Settings) ClusterOptions(namespace string) informers.ClusterOptions {
	options := informers.ClusterOptions{
		Namespace:   namespace,
		AuditPeriod: s.AuditPeriod,
		PodNames:    s.PodNames,
		Originals:   s.NotImported(labels.Everything()),
	}
	if s.Partial != nil {
		options.OnForbidden = s.Partial.Forbidden
	}
	return options
}
