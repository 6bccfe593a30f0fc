package backends

import (
	"slices"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/controller/core/probe"
)

// New returns the backends controller.
func New() controller.Definition {
	return controller.Definition{
		Name: name,
		Uses: []config.Use{{Feature: config.FeatureProbes}},
		OptInKeys: func() controller.OptInKeys {
			return controller.OptInKeys{Requests: []string{annotationBackends}, Options: []string{probe.Annotation}}
		},
		Setup: func(m *controller.Manager, s *config.Settings) error {
			checkPaths(m, s)
			setup(m, planner{
				instance: s.Instance, clusterName: s.ClusterName, importers: s.Importers,
				writesEndpoints: s.WriteEndpoints,
			})
			return nil
		},
	}
}

// checkPaths does nothing in a daemon that reads no remotes, where the checks could not be turned off.
// `explain` may not know the controllers, and needs the results that are stored.
func checkPaths(m *controller.Manager, s *config.Settings) {
	isEnabled := func(controller string) bool { return slices.Contains(s.Enabled, controller) }
	if !slices.ContainsFunc(s.Importers, isEnabled) && s.Partial == nil {
		return
	}
	failover := controller.Failover{KeepsOut: keepsOut}
	if !isEnabled("clusterset") { // That controller has --failback-after, which then holds for all paths.
		failover.FailbackAfter = controller.DefaultFailbackAfter
	}
	m.CheckPaths(failover)
}
