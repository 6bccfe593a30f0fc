package controller

import (
	"context"
	"errors"
	"time"

	"github.com/svcbridge/svcbridge/controller/core/guard"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
)

// remove is where a delete is decided. It finishes a plan that deletes a Service
// or its last ready endpoints, if the guard allows that and a consistent read at
// the source agrees with the cache.
func (l *Loop) remove(ctx context.Context, key plan.Key, planned plan.Plan, now time.Time) (outcome, error) {
	var hold guard.Hold
	if planned.Verdict == plan.Gone && !planned.Certain {
		hold = l.guard.Decide(key, now)
	}
	if hold.Active(now) && !hold.Tentative {
		return l.hold(ctx, key, planned, hold)
	}
	notFound, err := l.source.Confirm(ctx, key)
	if err != nil {
		return outcome{}, err
	}
	// The cache may have changed between the first plan and the confirming read, so the key
	// is planned again.
	confirmed := l.source.Plan(key, time.Now())
	if confirmed.Verdict != planned.Verdict || !l.source.Health.State().Healthy {
		return outcome{}, kube.ErrCacheBehind
	}
	if hold.Active(now) && !notFound {
		return l.hold(ctx, key, planned, hold)
	}
	if since, delayed := l.delayedSince(key, confirmed, now); delayed {
		return l.delay(ctx, key, confirmed, since)
	}
	return l.apply(ctx, key, confirmed, writer.Confirmed)
}

// delayedSince returns when --removal-delay began for a key, and whether it still lasts. It
// applies only where there is a ClusterIP to keep and the source may return.
func (l *Loop) delayedSince(key plan.Key, planned plan.Plan, now time.Time) (time.Time, bool) {
	since, hasIP := now, false
	for _, svc := range l.writer.Services(l.Origin(key)) {
		hasIP = hasIP || svc.Spec.ClusterIP != "" && !meta.IsHeadless(svc)
		if stored, emptied := meta.EmptiedSince(svc); emptied {
			since = stored
		}
	}
	return since, hasIP && l.source.DelaysRemoval && planned.Verdict == plan.Gone && planned.State != plan.StateSkipped &&
		l.manager.config.RemovalDelay > 0 && now.Before(since.Add(l.manager.config.RemovalDelay))
}

func (l *Loop) delay(ctx context.Context, key plan.Key, planned plan.Plan, since time.Time) (outcome, error) {
	until := since.Add(l.manager.config.RemovalDelay)
	planned.AddNote("its source is gone, and --removal-delay keeps the empty Service until " + until.UTC().Format(time.RFC3339))
	out := outcome{Report: report.Report{State: plan.StateWaiting, Problems: planned.Problems, Note: planned.Note}, wakeAt: until, verdict: plan.Gone}
	err := l.writer.Empty(ctx, l.Origin(key), since)
	if planned.AfterWrite != nil {
		err = errors.Join(err, planned.AfterWrite(ctx, writer.Result{}, err))
	}
	return out, err
}

func (l *Loop) hold(ctx context.Context, key plan.Key, planned plan.Plan, hold guard.Hold) (outcome, error) {
	problem := plan.HeldProblem(l.source.Source, "this Service", hold.Replaced, hold.Until)
	out := outcome{Report: report.Report{State: plan.StateHeld, Problems: append([]meta.Problem{problem}, planned.Problems...), Note: planned.Note}, wakeAt: hold.Until}
	return out, l.writer.MarkHeld(ctx, l.Origin(key), hold.Since)
}

// presence tells the loop's own guard whether the source has a key.
func (l *Loop) presence(key plan.Key) guard.Presence {
	switch planned := l.source.Plan(key, time.Now()); {
	case planned.Verdict != plan.Gone:
		return guard.Present
	case planned.Certain:
		return guard.Ended
	}
	return guard.Missing
}

// NewClusterGuard guards the slices that one cluster, which has not started yet,
// contributes to the loop's Services. The loop's own guard can't see their loss,
// as the Services remain. has reports whether the cluster's cache has a key.
func (l *Loop) NewClusterGuard(cluster *informers.Cluster, name string, has func(plan.Key) bool) *guard.Guard {
	return l.addGuard(cluster, cluster.Health, guard.Config{Inventory: clusterInventory{serviceInventory{l}, name}}, func(key plan.Key) guard.Presence {
		if has(key) {
			return guard.Present
		}
		return guard.Missing
	})
}

// addGuard fills in the rest of a guard's configuration, and returns a guard that lasts as
// long as a cluster does.
func (l *Loop) addGuard(cluster *informers.Cluster, health *informers.Health, config guard.Config, presence func(plan.Key) guard.Presence) *guard.Guard {
	config.Working, config.ClusterID, config.HoldFor = l.queue.Working, cluster.ID, l.manager.config.RemovalHold
	config.Presence = func(key plan.Key) guard.Presence {
		if !health.State().Loaded {
			return guard.Present
		}
		return presence(key)
	}
	g := guard.New(config)
	health.OnListing(g.BeforeList)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.guards.Insert(g)
	cluster.OnStop(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.guards.Delete(g)
	})
	return g
}

// forgetIfEmpty lets every guard forget a key whose output is gone.
func (l *Loop) forgetIfEmpty(key plan.Key) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for g := range l.guards {
		g.ForgetIfEmpty(key)
	}
}
