package consul

import (
	"context"
	"slices"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/consulclient"
)

// New returns the consul controller.
func New(connection *consulclient.Options) controller.Definition {
	opts := &options{connection: connection}
	return controller.Definition{
		Name:     name,
		Flags:    opts.flags(),
		Shares:   slices.Concat(controller.DNSFlags, []string{"adopt", "create-namespaces", "stale-after"}),
		Validate: opts.validate,
		Setup: func(m *controller.Manager, s *controller.Settings) error {
			opts.removalHold, opts.auditPeriod = s.RemovalHold, s.AuditPeriod
			return setup(m, opts)
		},
		Check: func(ctx context.Context) ([]string, error) { return check(ctx, opts) },
		ToResolve: func(*controller.Settings) string {
			if opts.mode == modeEndpoints {
				return ""
			}
			return "--consul-mode=" + modeEndpoints
		},
		Marks: func() controller.Marks {
			return controller.Marks{
				Namespace: opts.namespace, NeedsConsul: true,
				Hint: "For consul, the service must be in the catalog, have --consul-tag and lack --consul-k8s-tag; --consul-address shows that here",
			}
		},
		OwnSource:    true,
		OldToolLabel: "consul",
	}
}
