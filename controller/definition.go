package controller

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/svcbridge/svcbridge/controller/core/resolve"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
	"github.com/svcbridge/svcbridge/kube/writer"
)

// Definition is all that the command line and the daemon know of a controller.
type Definition struct {
	Name string
	// Flags are the controller's own flags. Setting one is an error unless the controller is
	// enabled.
	Flags *pflag.FlagSet
	// Shares names the flags of Settings that this controller uses, among those that not all
	// controllers use.
	Shares []string
	// Validate checks the flags, without any request. Its error names the flag and says how
	// to correct it.
	Validate func(*Settings) error
	// Setup adds the controller's informers and loops to a manager that has not
	// started yet.
	Setup func(*Manager, *Settings) error

	// The rest is optional.

	// Imports is true if the controller's Services are copies from other clusters,
	// and InheritsLabels if they take over a local Service's labels. Other
	// controllers then don't mistake them for sources.
	Imports, InheritsLabels bool
	// OwnSource is true if the controller reads something that is not a cluster,
	// under its own name. No remote may then have that name.
	OwnSource bool
	// OldToolLabel is a label key that all Services of the tool being replaced have.
	OldToolLabel string

	// ToResolve is for a controller that resolves host names only under some flag. It returns that
	// flag, or "" if it is set.
	ToResolve func(*Settings) string
	// Marks tells `explain` how users ask for the controller, under the present flags.
	Marks func() Marks
	// Permissions lists what the controller needs beyond the writer's.
	Permissions func(*Settings) []Permission
	// OptionalAPIs are the CRDs that the controller uses in each cluster that has them.
	OptionalAPIs []OptionalAPI
	// Check tests the connection to a source that is not a Kubernetes cluster.
	// Its error names the cure.
	Check func(context.Context) (warnings []string, err error)
	// Pruning is set if the controller writes to another system.
	Pruning *Pruning
}

// OptionalAPI is an API group that a cluster may lack.
type OptionalAPI struct {
	Group string
	// Without says what doesn't work then, and how to install it.
	Without string
}

// DNSFlags are the shared flags of the controllers that resolve host names.
var DNSFlags = []string{"dns-period", "dns-server"}

// ProbeFlags are the shared flags of the controllers that probe endpoints.
var ProbeFlags = []string{"probe", "probe-period"}

// LinkFlags say how the daemon reaches its remotes.
var LinkFlags = []string{"remote-kubeconfig", "remote-kubeconfig-dir", "remote-context", "remote-server", "remote-ca-url", "remote-token-file"}

// RemoteFlags are the shared flags of the controllers that read remotes.
var RemoteFlags = slices.Concat(LinkFlags, DNSFlags, ProbeFlags, []string{
	"semaphore-config", "pod-names", "allowed-cidrs", "mirror-namespace", "remote-addresses", "remote-node-address", "import-namespaces", "removal-delay", "zone-hints",
	"path-check",
})

// Permission is some verbs on one resource.
type Permission struct {
	// Remote is true for a permission in each remote, and false for one in the local
	// cluster.
	Remote bool
	Group  string
	// Resource may have a subresource after a slash.
	Resource string
	// Namespace is "" for wherever the daemon watches.
	Namespace string
	Name      string
	Verbs     []string
}

// Settings are the flags that belong to no single controller.
type Settings struct {
	writer.Options
	meta.Copiers
	ClusterName string
	// Namespace is the daemon's own.
	Namespace string
	// WatchNamespace confines the daemon to one local namespace, if set.
	WatchNamespace string
	Workers        int
	Limits         kube.Limits
	ResyncPeriod   time.Duration
	// AuditPeriod is how often each cache is audited, or 0 for only after an interruption.
	AuditPeriod time.Duration
	// RemovalHold is how long a mass absence is held, or guard.Forever.
	RemovalHold time.Duration
	// StaleAfter is how long a source may be unhealthy before its endpoints are marked not
	// ready, or 0 for never.
	StaleAfter            time.Duration
	MaxServicesPerSource  int
	MaxEndpointsPerSource int

	Remotes         remotes.Files
	AllowedCIDRs    map[string][]netip.Prefix
	MirrorNamespace string
	PodNames        bool
	// These three have an entry for each remote that differs from the one for AllRemotes.
	RemoteAddresses, RemoteNodeAddress ByRemote
	ImportNamespaces                   map[string]meta.Globs
	// RemovalDelay is how long a Service without a source stays empty before it is deleted.
	RemovalDelay time.Duration
	ZoneHints    bool

	DNS         resolve.Options
	Probe       bool
	ProbePeriod time.Duration
	PathCheck   bool

	// Partial is nil except in `explain`.
	Partial *Partial
}

// Declare records what all controllers, enabled or not, say of their output and sources.
func (s *Settings) Declare(all []Definition) {
	for _, c := range all {
		if c.Imports {
			s.Importers = append(s.Importers, c.Name)
		}
		if c.InheritsLabels {
			s.Inheritors = append(s.Inheritors, c.Name)
		}
		if c.OwnSource {
			s.Remotes.Reserved = append(s.Remotes.Reserved, c.Name)
		}
	}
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

// Partial is for `explain`, whose caller may read less than the daemon does.
type Partial struct {
	// Forbidden hears of each resource that may not be listed, which then counts as empty.
	Forbidden func(informers.Forbidden)
	// WithoutConsul means that no request may be sent to Consul.
	WithoutConsul bool
}
