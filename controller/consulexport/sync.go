package consulexport

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/guard"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
	"github.com/svcbridge/svcbridge/queue"
)

const pruneHeld = "svcbridge prune --held --source " + name

func waiting(why string) controller.Exported {
	return controller.Exported{Report: report.Report{State: plan.StateWaiting, Note: why}}
}

// sync makes Consul match one key's Services. It is called only once all caches have loaded.
func (e *exporter) sync(ctx context.Context, key plan.Key) (controller.Exported, error) {
	if !e.manager.Writer.DryRun && !e.catalog.isLeading() {
		e.readSoon()
		return waiting("Consul has not been read since this replica became leader"), nil
	}
	defer e.release(key)
	have := e.catalog.instances(key)
	want := e.plan(key, len(have) > 0)
	e.guard.ObservePlanned(key)
	if want.verdict == plan.Skip {
		return waiting("its endpoints have not been read yet"), nil
	}
	out := controller.Exported{Report: report.Report{Problems: want.problems, Note: strings.Join(want.notes, ". ")}}
	if len(want.instances) == 0 {
		e.quota.Withdraw(key)
	} else if !e.quota.Admit(key, 1) {
		out.State, out.Note = plan.StateRefused, fmt.Sprintf("Consul has --max-services-per-source=%d of our services; export less or raise the limit", e.manager.MaxServices())
		return out, nil
	}
	if want.verdict == plan.Gone && len(want.problems) == 0 && len(want.notes) > 0 {
		out.State = plan.StateSkipped
	}

	changes, dispute := e.catalog.withoutDisputed(key, want.instances, diff(have, want.instances), time.Now())
	if dispute.found {
		out.WakeAt, out.Differs = dispute.until, true
		out.Problems = append(out.Problems, e.problem(key, meta.ReasonOverridden, e.otherWriter()))
	}
	switch {
	case !e.manager.Local.Health.State().Healthy:
		// The caches may be outdated, so nothing is written that could end traffic.
		changes = slices.DeleteFunc(changes, func(c change) bool { return c.verb != add })
	case want.verdict == plan.Gone && len(changes) > 0:
		held, err := e.decideRemoval(ctx, key)
		if err != nil {
			return out, err
		}
		if held.Active(time.Now()) {
			out.State, out.WakeAt, out.Differs = plan.StateHeld, held.Until, true
			out.Problems = append(out.Problems, e.problem(key, plan.ReasonRemovalHeld, describeHold(held)))
			if changes = nil; !e.manager.Writer.DryRun {
				changes, _ = e.catalog.withoutDisputed(key, nil, markHeld(have, held.Since), time.Now())
			}
		}
	}
	err := e.write(ctx, key, changes)
	if errors.Is(err, errRefused) {
		out.Problems = append(out.Problems, e.problem(key, meta.ReasonRejected, kube.Redact(err)))
	}
	return out, err
}

// release ends the work on a key.
func (e *exporter) release(key plan.Key) {
	e.forgetIfEmpty(key)
	for _, refused := range e.quota.Release(key) {
		e.pool.Add(refused, queue.Bulk)
	}
}

// forgetIfEmpty drops what was kept for the removal of a key that has no instances. No other worker
// may be writing any.
func (e *exporter) forgetIfEmpty(key plan.Key) {
	if e.guard.ForgetIfEmpty(key); e.catalog.Of(key).Count == 0 {
		e.members.forgetFormer(key)
	}
}

// enqueue queues a key. It also cleans up after it, since a standby has no worker to do that.
func (e *exporter) enqueue(key plan.Key, lane queue.Lane) {
	if !e.pool.Working(key) {
		e.forgetIfEmpty(key)
	}
	e.pool.Add(key, lane)
}

// decideRemoval is where the removal of a whole service is decided. It may go if the guard allows
// that, and a consistent read of the Services agrees with the cache.
func (e *exporter) decideRemoval(ctx context.Context, key plan.Key) (guard.Hold, error) {
	held := e.guard.Decide(key, time.Now())
	if held.Active(time.Now()) && !held.Tentative {
		return held, nil
	}
	notFound, err := e.confirm(ctx, key)
	if err != nil {
		return held, err
	}
	if e.presence(key) == guard.Present || !e.manager.Local.Health.State().Healthy {
		return held, kube.ErrCacheBehind
	}
	e.guard.Resolve(key, notFound)
	return e.guard.Decide(key, time.Now()), nil
}

func describeHold(held guard.Hold) string {
	ends := "`" + pruneHeld + "`"
	if !held.Until.IsZero() {
		ends = held.Until.UTC().Format(time.RFC3339) + " or " + ends
	}
	return "no Service asks for most or all of our services in Consul, so this one is kept until " + ends +
		"; check the flags that choose and name the Services, and that no other cluster has the same --consul-export-node"
}

func (e *exporter) otherWriter() string {
	return fmt.Sprintf("another writer uses the Consul node %s, and what it writes is left alone; stop consul-k8s' sync to Consul, or give each cluster its own --consul-export-node and --consul-export-tag", e.opts.node)
}

// problem returns a problem of a whole key. Its Event goes to the key's Service, if it has just one.
func (e *exporter) problem(key plan.Key, reason, message string) meta.Problem {
	problem := meta.Problem{Reason: reason, Message: message}
	if services := e.members.of(key); len(services) == 1 {
		return problem.On(plan.Reference("v1", "Service", services[0]))
	}
	return problem
}

func (e *exporter) write(ctx context.Context, key plan.Key, changes []change) error {
	if len(changes) == 0 {
		return nil
	}
	write := writer.Write{Controller: name, Verb: "transact", Resource: "consul-services", Name: key, External: true}
	write.Describe = func() (differences []writer.Difference) {
		about := key
		if services := e.members.of(key); len(services) > 0 {
			about = cache.MetaObjectToName(services[0])
		}
		for _, text := range describe(key.String(), changes) {
			differences = append(differences, writer.Difference{Service: about, Text: text})
		}
		return differences
	}
	logger := klog.FromContext(ctx)
	for v, addresses := range summarize(changes) {
		logger = logger.WithValues(string(v), addresses)
	}
	return e.manager.Writer.Do(klog.NewContext(ctx, logger), write, func(ctx context.Context) error {
		e.catalog.beginWrite(key, changes)
		result, err := e.consul.apply(ctx, key.Namespace, changes)
		e.catalog.endWrite(key, changes, result, time.Now())
		if err != nil && !errors.Is(err, errRefused) {
			e.readSoon()
		}
		return err
	})
}
