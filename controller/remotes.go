package controller

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// AllRemotes stands for every remote, in the flags that allow it.
const AllRemotes = "*"

// AddressMode returns how a remote's Services are reached.
func (s *Settings) AddressMode(remote string) remotes.AddressMode {
	return remotes.AddressMode(cmp.Or(s.RemoteAddresses[remote], s.RemoteAddresses[AllRemotes], string(remotes.Pods)))
}

// ToResolveLoadBalancers is Definition.ToResolve for a controller whose only host names are those
// of remotes' load balancers.
func ToResolveLoadBalancers(s *Settings) string {
	if slices.Contains(slices.Collect(maps.Values(s.RemoteAddresses)), string(remotes.External)) {
		return ""
	}
	return "--remote-addresses NAME=external"
}

// RemoteOptions returns the options of a remote. Its own list of namespaces replaces the general
// one, and the exclusions of both apply.
func (s *Settings) RemoteOptions(remote string) remotes.Options {
	general, own := s.ImportNamespaces[AllRemotes], s.ImportNamespaces[remote]
	if len(own.Include) == 0 {
		own.Include = general.Include
	}
	own.Exclude = slices.Concat(general.Exclude, own.Exclude)
	options := remotes.Options{Addresses: s.AddressMode(remote), AllowedCIDRs: s.AllowedCIDRs[remote], NodeAddress: corev1.NodeInternalIP, ImportNamespaces: own}
	if cmp.Or(s.RemoteNodeAddress[remote], s.RemoteNodeAddress[AllRemotes]) == "external" {
		options.NodeAddress = corev1.NodeExternalIP
	}
	return options
}

func newRemotes(local *informers.Cluster, settings *Settings) *remotes.Remotes {
	options := settings.clusterOptions(settings.RemoteNamespace())
	options.MaxEndpoints = cachedPerAllowed * min(settings.MaxEndpointsPerSource, math.MaxInt/cachedPerAllowed)
	return remotes.New(local, settings.Remotes, settings.RemoteOptions, settings.Limits, options)
}

// cachedPerAllowed bounds a remote's cached endpoints, as a multiple of --max-endpoints-per-source.
const cachedPerAllowed = 4

func (s *Settings) clusterOptions(namespace string) informers.ClusterOptions {
	options := informers.ClusterOptions{Namespace: namespace, AuditPeriod: s.AuditPeriod, PodNames: s.PodNames, Originals: s.NotImported(labels.Everything())}
	if s.Partial != nil {
		options.OnForbidden = s.Partial.Forbidden
	}
	return options
}

// RemoteStatuses describes each configured remote.
func (m *Manager) RemoteStatuses() (statuses []report.SourceStatus) {
	for name, remote := range m.Remotes.States() {
		status := report.SourceStatus{Name: name, Healthy: remote.Healthy, Since: remote.Since, Reason: remote.Reason}
		if remote.FileError != "" && remote.FileError != remote.Reason {
			status.Warnings = append(status.Warnings, "the last good kubeconfig is in use: "+remote.FileError)
		}
		if remote.Healthy && remote.ID == "" {
			status.Warnings = append(status.Warnings, remotes.NoClusterID)
		}
		statuses = append(statuses, status)
	}
	return statuses
}

// LocalStatus describes the local cluster.
func (m *Manager) LocalStatus() report.SourceStatus {
	health := m.Local.OverallState()
	return report.SourceStatus{Name: kube.LocalName, Healthy: health.Healthy, Since: health.Since, Reason: health.Reason}
}

// ConfigErrors counts the parts of the configuration that can't be used.
func (m *Manager) ConfigErrors() (count int) {
	for _, remote := range m.Remotes.States() {
		if remote.FileError != "" {
			count++
		}
	}
	return count
}

// RemotesUnknown says why it can't be told which remotes exist, or is nil.
func (m *Manager) RemotesUnknown() error { return m.Remotes.FolderError() }
