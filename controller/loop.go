package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
	"github.com/svcbridge/svcbridge/metrics"
	"github.com/svcbridge/svcbridge/queue"
)

// lastingRace is how many attempts in a row, over some five seconds, may fail on
// an old view before the status shows it.
const lastingRace = 8

// Loop plans the keys of one source and hands the plans to the writer. It
// decides how far each plan is trusted, so no planner has to.
type Loop struct {
	*Pool
	source Source
	writer *writer.Writer
	guard  *guard
	quota  *quota
	board  *Board

	mu sync.RWMutex
	// guards has the loop's own guard, and those of the clusters' shares.
	guards sets.Set[*guard]
}

// NewLoop returns a loop that lasts as long as a cluster does. A source that
// is not a cluster passes m.Local.
func (m *Manager) NewLoop(cluster *informers.Cluster, source Source) *Loop {
	l := &Loop{source: source, writer: m.Writer, board: m.newBoard(source.Producer), guards: sets.New[*guard]()}
	l.quota = newQuota(source.Producer, m.Writer, m.MaxServicesPerSource)
	l.Pool = m.newPool(cluster, Job{Name: source.Controller + "/" + source.Source, Keys: l.keys, Sync: l.reconcile})
	l.guard = l.addGuard(cluster, source, m.Writer)
	source.Health.OnChange(l.AddAll)

	m.mu.Lock()
	defer m.mu.Unlock()
	m.loops[source.Producer] = l
	cluster.Go(func(ctx context.Context) {
		<-ctx.Done()
		m.Writer.Forget(source.Producer)
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.loops, source.Producer)
	})
	return l
}

// addGuard returns a guard that lasts as long as a cluster does.
func (l *Loop) addGuard(cluster *informers.Cluster, source Source, output inventory) *guard {
	g := newGuard(source, output, l.manager.RemovalHold, l.queue.Working)
	source.Health.OnListing(g.beforeListing)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.guards.Insert(g)
	cluster.Go(func(ctx context.Context) {
		<-ctx.Done()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.guards.Delete(g)
	})
	return g
}

func (l *Loop) settle(key plan.Key) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for g := range l.guards {
		g.settle(key)
	}
}

// Changed is for a change of the thing that a key names, as opposed to its
// endpoints. listed is true if it was learned from a listing. A removal that
// was seen to happen instead is not held by the guard.
func (l *Loop) Changed(key plan.Key, listed bool) {
	if listed {
		l.Add(key, queue.Bulk)
		return
	}
	l.guard.witness(key)
	l.Add(key, queue.Live)
}

// Origin returns the origin of a key's output.
func (l *Loop) Origin(key plan.Key) meta.Origin {
	return meta.Origin{Producer: l.source.Producer, Key: key}
}

// keys includes those with only output left, which is how orphans are found.
func (l *Loop) keys() []plan.Key {
	keys := l.writer.Keys(l.source.Producer).Insert(l.board.keys()...)
	if l.source.Health.State().Loaded {
		keys.Insert(l.source.Keys()...)
	}
	return keys.UnsortedList()
}

// outcome is what one reconcile has to tell.
type outcome struct {
	Report
	wakeAt time.Time
	// unknown is true if nothing could be learned, so the last report stands.
	unknown     bool
	verdict     plan.Verdict
	provisional string
	// unmade names the wanted Services that don't exist as ours.
	unmade []plan.Key
}

func (l *Loop) reconcile(ctx context.Context, key plan.Key) (time.Time, error) {
	l.guard.begin()
	out, err := l.sync(ctx, key, time.Now())
	if ctx.Err() != nil {
		return time.Time{}, err
	}
	l.settle(key)
	result := "ok"
	switch {
	case err != nil:
		result = "error"
		if slices.ContainsFunc(kube.Causes(err), apierrors.IsForbidden) { // a quota, a policy or our own role: it won't pass by itself
			out.Problems = append(out.Problems, meta.Problemf(plan.ReasonForbidden, "%s; `svcbridge check` tests the permissions", kube.Redact(err)))
		}
		if !kube.IsRace(err) || l.queue.Failures(key) >= lastingRace {
			l.board.fail(key, out.Report, err)
		}
	case out.unknown:
		result = "held"
	default:
		if out.State == plan.StateHeld || out.State == plan.StateWaiting {
			result = "held"
		}
		l.board.Post(key, out.Report)
	}
	metrics.Reconciles.WithLabelValues(l.source.Controller, l.source.Source, result).Inc()
	for _, refused := range l.quota.release(key) {
		l.Add(refused, queue.Bulk)
	}
	return out.wakeAt, err
}

func (l *Loop) sync(ctx context.Context, key plan.Key, now time.Time) (outcome, error) {
	health := l.source.Health.State()
	staleAt := l.staleAt(health)
	if !staleAt.IsZero() && !now.Before(staleAt) {
		return outcome{unknown: true}, l.writer.MarkUnready(ctx, l.Origin(key))
	}
	if !health.Loaded {
		return outcome{unknown: true, wakeAt: staleAt}, nil
	}
	trust := writer.AddOnly
	if health.Healthy {
		trust = writer.Routine
	}

	plan := l.source.Plan(key, now)
	out, withheld, err := l.apply(ctx, key, plan, trust)
	out.wakeAt = kube.Earliest(out.wakeAt, staleAt)
	switch {
	case err != nil || !withheld:
		return out, err
	case !health.Healthy:
		out.unknown = true
		return out, nil
	}
	return l.remove(ctx, key, plan, now)
}

// staleAt returns when the source's endpoints stop being ready, if ever.
func (l *Loop) staleAt(health informers.HealthState) time.Time {
	if health.Healthy || !l.source.GoesStale || l.manager.StaleAfter == 0 {
		return time.Time{}
	}
	return health.Since.Add(l.manager.StaleAfter)
}

// apply reports whether the writer withheld part of the plan for want of trust.
func (l *Loop) apply(ctx context.Context, key plan.Key, planned plan.Plan, trust writer.Trust) (_ outcome, withheld bool, _ error) {
	out := outcome{Report: Report{State: planned.State, Problems: planned.Problems, Note: planned.Note}, wakeAt: planned.WakeAt, verdict: planned.Verdict, provisional: planned.Provisional}
	switch planned.Verdict {
	case plan.Skip:
		out.unknown = len(planned.Problems) == 0 && planned.Note == ""
		if len(planned.Problems) == 0 {
			out.State = plan.StateWaiting
		}
		return out, false, afterWrite(ctx, planned, writer.Result{}, nil)
	case plan.Gone:
		planned.Services = nil
		l.quota.withdraw(key)
	case plan.Want:
		l.guard.present(key)
		if culprit := l.overQuota(key, planned); culprit != "" {
			out.State, out.Note = plan.StateRefused, fmt.Sprintf("%s has reached --max-services-per-source=%d; export less or raise the limit", culprit, l.quota.limit)
			return out, false, afterWrite(ctx, planned, writer.Result{}, errors.New(out.Note))
		}
	}
	for i := range planned.Services {
		planned.Services[i].ClusterID = l.source.clusterID()
	}
	result, err := l.writer.Apply(ctx, l.Origin(key), planned.Services, trust)
	out.Problems = slices.Concat(planned.Problems, result.Problems)
	out.wakeAt = kube.Earliest(out.wakeAt, result.RetryAt)
	for _, want := range planned.Services {
		if name := cache.MetaObjectToName(want.Service); meta.FindService(result.Services, name) == nil {
			out.unmade = append(out.unmade, name)
		}
	}
	return out, result.Withheld, errors.Join(err, afterWrite(ctx, planned, result, err))
}

// overQuota names the source that has no room for a plan's Services, if any.
func (l *Loop) overQuota(key plan.Key, plan plan.Plan) string {
	if l.quota.admit(key, len(plan.Services)) {
		return ""
	}
	if l.source.ClusterOverLimit == nil {
		return l.source.Source
	}
	cluster := l.source.ClusterOverLimit(key)
	if cluster == "" {
		l.quota.withdraw(key)
	}
	return cluster
}

// remove finishes a plan that deletes a Service or its last endpoints.
func (l *Loop) remove(ctx context.Context, key plan.Key, planned plan.Plan, now time.Time) (outcome, error) {
	ruling := ruling{}
	if planned.Verdict == plan.Gone && !planned.Certain {
		ruling = l.guard.rule(key, now)
	}
	if ruling.holds(now, false) && !ruling.unlessNotFound {
		return l.hold(ctx, key, planned, ruling)
	}
	notFound, err := l.source.Confirm(ctx, key)
	if err != nil {
		return outcome{}, err
	}
	// The cache that was confirmed may be newer than the one that was planned on.
	confirmed := l.source.Plan(key, time.Now())
	if confirmed.Verdict != planned.Verdict || !l.source.Health.State().Healthy {
		return outcome{}, kube.ErrCacheBehind
	}
	if ruling.holds(now, notFound) {
		return l.hold(ctx, key, planned, ruling)
	}
	out, _, err := l.apply(ctx, key, confirmed, writer.Confirmed)
	return out, err
}

func (l *Loop) hold(ctx context.Context, key plan.Key, planned plan.Plan, ruling ruling) (outcome, error) {
	problem := plan.HeldProblem(l.source.Source, "this Service", ruling.replaced, ruling.until)
	out := outcome{Report: Report{State: plan.StateHeld, Problems: append([]meta.Problem{problem}, planned.Problems...)}, wakeAt: ruling.until}
	return out, l.writer.MarkHeld(ctx, l.Origin(key), ruling.since)
}

func afterWrite(ctx context.Context, p plan.Plan, result writer.Result, err error) error {
	if p.AfterWrite == nil {
		return nil
	}
	return p.AfterWrite(ctx, result, err)
}
