package consul

import (
	"context"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/metrics"
	"github.com/svcbridge/svcbridge/queue"
)

// auditGrace is how long a change may take from Consul to the queue of reads.
const auditGrace = 3 * time.Second

// audit periodically compares each service's cached instances with a consistent
// read. The list of services needs no audit, as every answer has all of it.
func (w *watcher) audit(ctx context.Context, period time.Duration) {
	repairs := metrics.AuditRepairs.WithLabelValues(name, "instances")
	for kube.Pause(ctx, informers.NextAudit(period)) == nil {
		differing, err := w.compare(ctx)
		if err != nil && ctx.Err() == nil {
			klog.ErrorS(nil, "Can't audit a cache, trying again in the next period", "source", name, "resource", "instances", "reason", kube.Redact(err))
		}
		if len(differing) == 0 || kube.Pause(ctx, auditGrace) != nil || !w.health.State().Healthy {
			continue
		}
		// A change in flight has been read by now, or its read is in the queue.
		pending := w.reads.PendingBefore(time.Now())
		for service, cached := range differing {
			if !slices.Contains(pending, service) && w.catalog.get(service) == cached {
				klog.InfoS("The audit found a cache to be wrong", "source", name, "resource", "instances", "service", service)
				repairs.Inc()
				w.reads.Add(service, queue.Live)
			}
		}
	}
}

// compare returns what is cached of the services that Consul has otherwise.
func (w *watcher) compare(ctx context.Context) (differing map[string]*service, _ error) {
	differing = map[string]*service{}
	for registered := range w.catalog.snapshot() {
		cached := w.catalog.get(registered)
		if cached == nil || !cached.read || cached.failure != "" {
			continue // It is being read anyway.
		}
		if err := w.bulkLimiter.Wait(ctx); err != nil || !w.health.State().Healthy {
			return nil, err
		}
		live, err := w.client.instances(ctx, registered, query{consistent: true})
		if err != nil {
			return differing, err
		}
		if !live.plansAs(cached) {
			differing[registered] = cached
		}
	}
	return differing, nil
}
