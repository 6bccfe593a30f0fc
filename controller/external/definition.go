package external

import (
	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/controller/core/probe"
)

// New returns the external controller.
func New() controller.Definition {
	var allowed config.Ranges
	flags := config.NewFlags()
	flags.Var(&allowed, "external-allowed-cidrs",
		"the only `ranges` that "+annotationHosts+" may lead to; "+
			"default: all but loopback, link-local, "+
			"this cluster's Pods and Services, and the clouds' metadata services")
	return controller.Definition{
		Name:     name,
		Sections: []config.Section{{Key: name, FlagPrefix: "external-", Flags: flags}},
		Uses:     []config.Use{{Feature: config.FeatureDNS}, {Feature: config.FeatureProbes}},
		OptInKeys: func() controller.OptInKeys {
			return controller.OptInKeys{Requests: []string{annotationHosts}, Options: []string{probe.Annotation}}
		},
		AvoidsLocalAddresses: true,
		Setup: func(m *controller.Manager, _ *config.Settings) error {
			setup(m, allowed)
			return nil
		},
	}
}
