package consul

import (
	"context"
	"time"

	"github.com/svcbridge/svcbridge/controller/core/endpoints"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
	"github.com/svcbridge/svcbridge/queue"
)

// name is the name of the controller and of its source. Consul also lists its own servers as a
// service of this name.
const name = "consul"

func setup(m *controller.Manager, opts *options) error {
	client, err := newClient(opts)
	if err != nil {
		return err
	}
	c := &consulController{manager: m, opts: opts, services: m.Local.Services(labels.Everything())}
	// Consul sends whole lists and no delete events. So keys are queued with Add and not with
	// Changed, and the removal guard judges every removal.
	w := newWatcher(client, opts, func(service string, lane queue.Lane) {
		c.reconciler.Add(plan.Key{Name: service}, lane)
	}, func() { c.reconciler.AddAll() })
	c.catalog = &w.catalog
	c.reconciler = m.NewServiceReconciler(m.Local, controller.Source{
		Producer:      meta.Producer{Controller: name, Source: name},
		Health:        w.health,
		Keys:          w.catalog.keys,
		Plan:          c.plan,
		Warnings:      w.warnings,
		Confirm:       func(ctx context.Context, key plan.Key) (bool, error) { return false, w.confirm(ctx, key.Name) },
		AlwaysPresent: func(key plan.Key) bool { return fold(key.Name) == name },
		GoesStale:     opts.mode == modeEndpoints,
	})
	m.Local.Go(w.run)
	// In externalname mode there is nothing to audit: only the list of services is cached, and
	// every answer replaces it.
	if opts.auditPeriod > 0 && opts.mode == modeEndpoints {
		m.Local.Go(func(ctx context.Context) { w.audit(ctx, opts.auditPeriod) })
	}
	return nil
}

// consulController gives the planner its cached inputs.
type consulController struct {
	manager    *controller.Manager
	opts       *options
	catalog    *catalog
	services   *informers.Informer[*corev1.Service]
	reconciler *controller.ServiceReconciler
}

func (c *consulController) plan(key plan.Key, pipeline *endpoints.Pipeline, now time.Time) plan.Plan {
	svc, mayBeHidden := c.catalog.state(key.Name)
	if owner := c.owner(key); owner != key {
		// The event that queued this spelling may concern the owner, so pass it on.
		return plan.Plan{
			Verdict: plan.Gone, BypassRemovalGuard: svc != nil,
			AfterWrite: func(context.Context, writer.Result, error) error {
				c.reconciler.Add(owner, queue.Live)
				return nil
			},
		}
	}
	origin := c.reconciler.Origin(key)
	existing := output{c.manager.Writer.Services(origin), c.manager.Writer.Slices(origin), pipeline}
	planned := c.opts.plan(key.Name, svc, existing, now)
	var heldSince time.Time
	switch {
	case mayBeHidden:
		planned, heldSince = c.opts.planHeld(existing.services, hiddenByACLs, now)
	case planned.Verdict == plan.Gone && c.catalog.awaits(key.Name):
		planned, heldSince = c.opts.planHeld(existing.services, lostWithData, now)
	}
	if !heldSince.IsZero() {
		planned.AfterWrite = func(ctx context.Context, _ writer.Result, _ error) error {
			return c.manager.Writer.MarkHeld(ctx, origin, heldSince)
		}
	}
	return planned
}

// owner returns the one key, of those that differ only in case, that owns the Service. A Service
// keeps the key that it was made under, even if Consul no longer lists that spelling, because a
// change of key would delete it and change its UID.
func (c *consulController) owner(key plan.Key) plan.Key {
	svc := c.services.Get(plan.Key{Namespace: c.opts.namespace, Name: c.opts.serviceName(key.Name)})
	if c.manager.Writer.IsOutputOf(name, svc) {
		if origin, ok := meta.OriginOf(svc); ok && fold(origin.Key.Name) == fold(key.Name) {
			return origin.Key
		}
	}
	// The informer may not show a Service that was just created, or its name may be about to change.
	for _, spelling := range c.catalog.spellings(key.Name) {
		if other := (plan.Key{Name: spelling}); len(c.manager.Writer.Services(c.reconciler.Origin(other))) > 0 {
			return other
		}
	}
	return plan.Key{Name: c.catalog.spelling(key.Name)}
}
