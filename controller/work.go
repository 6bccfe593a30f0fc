package controller

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/kube"
)

// Work says what the daemon keeps current, so that `svcbridge prune` can leave that alone.
func (m *Manager) Work() kube.Work {
	remotes := sets.New(m.Remotes.Names()...)
	// A merged Service has the local endpoints under the cluster's own name.
	sources := sets.New(kube.LocalName, m.config.ClusterName).Delete("")
	for _, runner := range m.Runners() {
		if runner.Output == Services && !remotes.Has(runner.Source) {
			sources.Insert(runner.Source)
		}
	}
	return kube.Work{
		Controllers: sets.List(m.enabled), Remotes: sets.List(remotes), Sources: sets.List(sources),
		Confined: m.config.WatchNamespace == m.config.Namespace,
	}
}
