package consul

import (
	"context"
	"time"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/queue"
)

// name is the name of the controller and of its source. Consul also lists its own servers as a
// service of this name.
const name = "consul"

// New returns the consul controller.
func New() controller.Definition {
	opts := &options{}
	return controller.Definition{
		Name:      name,
		Flags:     opts.flags(),
		Shares:    []string{"adopt", "create-namespaces", "stale-after"},
		Validate:  opts.validate,
		Setup:     func(m *controller.Manager) error { return setup(m, opts) },
		Check:     func(ctx context.Context) ([]string, error) { return nil, check(ctx, opts) },
		OwnSource: true,
	}
}

func setup(m *controller.Manager, opts *options) error {
	client, err := newClient(opts)
	if err != nil {
		return err
	}
	var loop *controller.Loop
	// Consul sends whole lists and no delete events. So keys are queued with Add and not with
	// Changed, and the removal guard judges every removal.
	w := newWatcher(client, opts, func(service string, lane queue.Lane) { loop.Add(plan.Key{Name: service}, lane) })
	loop = m.NewLoop(m.Local, controller.Source{
		Producer: meta.Producer{Controller: name, Source: name},
		Health:   w.health,
		Keys:     w.catalog.keys,
		Plan: func(key plan.Key, _ time.Time) plan.Plan {
			return opts.plan(key.Name, w.catalog.get(key.Name), m.Writer.Services(loop.Origin(key)))
		},
		Confirm:       func(ctx context.Context, key plan.Key) (bool, error) { return false, w.confirm(ctx, key.Name) },
		AlwaysPresent: func(key plan.Key) bool { return key.Name == name },
		GoesStale:     opts.mode == modeEndpoints,
	})
	m.Local.Go(w.run)
	// In externalname mode there is nothing to audit: only the list of services is cached, and
	// every answer replaces it.
	if m.AuditPeriod > 0 && opts.mode == modeEndpoints {
		m.Local.Go(func(ctx context.Context) { w.audit(ctx, m.AuditPeriod) })
	}
	return nil
}

// check makes the reads that the mode depends on.
func check(ctx context.Context, opts *options) error {
	client, err := newClient(opts)
	if err != nil {
		return err
	}
	defer client.close()
	if _, _, err := client.services(ctx, query{}); err != nil || opts.mode != modeEndpoints {
		return err
	}
	_, _, err = client.nodes(ctx, query{})
	return err
}
