package consulexport

import (
	"context"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/controller/core/consulclient"
)

// New returns the consul-export controller.
func New(connection *consulclient.Options) controller.Definition {
	opts := &options{connection: connection}
	ownership := opts.ownershipFlags()
	return controller.Definition{
		Name: name,
		Sections: []config.Section{
			connection.Section(),
			{Key: "consulExport", FlagPrefix: "consul-export-", Flags: opts.flags(ownership)},
		},
		Validate: opts.validate,
		Setup: func(m *controller.Manager, s *config.Settings) error {
			opts.workers, opts.removalHold, opts.auditPeriod = s.Workers, s.RemovalHold, s.AuditPeriod
			opts.withoutConsul = s.Partial != nil && s.Partial.WithoutConsul
			return setup(m, opts)
		},
		OwnSource:   true,
		Permissions: opts.permissions,
		Check:       func(ctx context.Context) ([]string, error) { return checkAccess(ctx, opts) },
		OptInKeys: func() controller.OptInKeys {
			return controller.OptInKeys{
				Requests: []string{annotationSync},
				Options:  []string{annotationName, annotationPort, annotationTags, annotationWeight},
			}
		},
		Pruning: &controller.Pruning{
			Flags: ownership, Validate: opts.validateOwnership,
			Run: func(ctx context.Context, request controller.PruneRequest) ([]controller.Pruned, error) {
				return prune(ctx, opts, request)
			},
		},
	}
}
