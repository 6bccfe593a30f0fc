package consul

import (
	"context"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/controller/core/consulclient"
	"github.com/svcbridge/svcbridge/controller/core/probe"
)

// New returns the consul controller.
func New(connection *consulclient.Options) controller.Definition {
	opts := &options{connection: connection}
	// An alias has no endpoints of ours, so there is nothing to resolve or to probe.
	withEndpoints := func(feature config.Feature) config.Use {
		return config.Use{
			Feature: feature,
			While:   func(*config.Settings) bool { return opts.mode == modeEndpoints },
			Needs:   "--consul-mode=" + modeEndpoints,
		}
	}
	return controller.Definition{
		Name:     name,
		Sections: []config.Section{connection.Section(), {Key: name, FlagPrefix: "consul-", Flags: opts.flags()}},
		Uses: []config.Use{
			withEndpoints(config.FeatureDNS),
			withEndpoints(config.FeatureProbes),
			{Feature: config.FeatureAdoption},
			{Feature: config.FeatureCreateNamespaces},
			{Feature: config.FeatureStaleness},
		},
		Validate: opts.validate,
		Setup: func(m *controller.Manager, s *config.Settings) error {
			opts.removalHold, opts.auditPeriod = s.RemovalHold, s.AuditPeriod
			return setup(m, opts)
		},
		Check: func(ctx context.Context) ([]string, error) { return check(ctx, opts) },
		OptInKeys: func() controller.OptInKeys {
			return controller.OptInKeys{
				Namespace: opts.namespace, NeedsConsul: true, Options: []string{probe.Annotation},
				Hint: "For consul, the service must be in the catalog, have --consul-tag and lack --consul-k8s-tag; " +
					"--consul-address shows that here",
			}
		},
		OwnSource:    true,
		OldToolLabel: "consul",
	}
}
