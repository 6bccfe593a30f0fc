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

	"github.com/svcbridge/svcbridge/controller/core/guard"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
	"github.com/svcbridge/svcbridge/metrics"
	"github.com/svcbridge/svcbridge/queue"
)

// maxQuietRaces is how many attempts in a row may fail on an outdated cache before the
// status shows the error. They take about five seconds.
const maxQuietRaces = 8

// Loop plans the keys of one source and hands the plans to the writer. It
// decides how far each plan is trusted, so no planner has to.
type Loop struct {
	*Pool
	source Source
	writer *writer.Writer
	// cluster is the one whose informers the source reads, or the local one.
	cluster *informers.Cluster
	guard   *guard.Guard
	quota   *guard.Quota
	reports *report.Store

	everReady everReady

	mu sync.RWMutex
	// guards has the loop's own guard, and those that NewClusterGuard has added.
	guards sets.Set[*guard.Guard]
}

// NewLoop returns a loop that lasts as long as a cluster does. A source that
// is not a cluster passes m.Local.
func (m *Manager) NewLoop(cluster *informers.Cluster, source Source) *Loop {
	l := &Loop{source: source, writer: m.Writer, cluster: cluster, reports: report.NewStore(source.Producer, m.Events), guards: sets.New[*guard.Guard]()}
	l.everReady.keys = sets.New[plan.Key]()
	l.Pool = m.newPool(cluster, Job{Name: source.Controller + "/" + source.Source, Keys: l.keys, Sync: l.reconcile})
	l.quota = guard.NewQuota(serviceInventory{l}, m.config.MaxServicesPerSource)
	l.guard = l.addGuard(cluster, source.Health, guard.Config{Inventory: serviceInventory{l}, AlwaysPresent: source.AlwaysPresent}, l.presence)
	source.Health.OnChange(l.AddAll)

	m.mu.Lock()
	defer m.mu.Unlock()
	m.loops[source.Producer] = l
	cluster.OnStop(func() {
		m.Writer.Forget(source.Producer)
		m.endpoints.forget(source.Producer)
		m.resolver.Forget(source.Producer)
		m.prober.Forget(source.Producer)
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.loops, source.Producer)
	})
	return l
}

// Changed queues a key whose source object has changed; for a change of only its
// endpoints, use Add. listed is true if the change was learned from a list. The guard
// doesn't hold a removal that arrived as a watch event.
func (l *Loop) Changed(key plan.Key, listed bool) {
	if listed {
		l.Add(key, queue.Bulk)
		return
	}
	l.guard.ObserveEvent(key)
	l.Add(key, queue.Live)
}

// Origin returns the origin of a key's output.
func (l *Loop) Origin(key plan.Key) meta.Origin {
	return meta.Origin{Producer: l.source.Producer, Key: key}
}

// keys returns the source's keys and those that have only output or a report left. The
// latter is how orphans are found.
func (l *Loop) keys() []plan.Key {
	keys := l.writer.Keys(l.source.Producer).Union(sets.KeySet(l.reports.Snapshot()))
	if l.source.Health.State().Loaded {
		keys.Insert(l.source.Keys()...)
	}
	return keys.UnsortedList()
}

// outcome is the result of one reconciliation.
type outcome struct {
	report.Report
	wakeAt time.Time
	// unknown is true if the key could not be judged, so its last report stays.
	unknown bool
	// withheld is true if the writer left out a write that needs a higher trust.
	withheld    bool
	verdict     plan.Verdict
	provisional string
	// unmade names the wanted Services that don't exist as ours.
	unmade []plan.Key
	// truncated is true if --max-endpoints-per-source has left out endpoints.
	truncated bool
	amend     plan.Amend
}

func (l *Loop) reconcile(ctx context.Context, key plan.Key) (time.Time, error) {
	out, amended, err := l.tryAmend(ctx, key, l.amendable.begin(key))
	if amended {
		metrics.IncrementalUpdates.WithLabelValues(l.source.Controller, l.source.Source).Inc()
	} else if err == nil {
		out, err = l.sync(ctx, key, time.Now())
	}
	l.amendable.end(key, out.amendIfInOrder(err))
	if ctx.Err() != nil {
		return time.Time{}, err
	}
	l.forgetIfEmpty(key)
	l.observeEndpoints(key, out)
	result := "ok"
	switch {
	case err != nil:
		result = "error"
		// A quota, a policy or our own role refuses the write, and a person has to change
		// that.
		if slices.ContainsFunc(kube.Causes(err), apierrors.IsForbidden) {
			out.Problems = append(out.Problems, meta.Problemf(plan.ReasonForbidden, "%s; `svcbridge check` tests the permissions", kube.Redact(err)))
		}
		if !kube.IsRace(err) || l.queue.Failures(key) >= maxQuietRaces {
			l.reports.Fail(key, out.Report, err)
		}
	case out.unknown:
		result = "held"
	default:
		if out.State == plan.StateHeld || out.State == plan.StateWaiting {
			result = "held"
		}
		l.reports.Post(key, out.Report)
	}
	metrics.Reconciles.WithLabelValues(l.source.Controller, l.source.Source, result).Inc()
	for _, refused := range l.release(key) {
		l.Add(refused, queue.Bulk)
	}
	return out.wakeAt, err
}

// release ends the work on a key, and returns the refused keys that may fit now.
func (l *Loop) release(key plan.Key) []plan.Key {
	l.manager.endpoints.release(l.Origin(key))
	return l.quota.Release(key)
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

	planned := l.source.Plan(key, now)
	out, err := l.apply(ctx, key, planned, trust)
	out.wakeAt = kube.Earliest(out.wakeAt, staleAt)
	switch {
	case err != nil || !out.withheld:
		return out, err
	case !health.Healthy:
		out.unknown = true
		return out, nil
	}
	return l.remove(ctx, key, planned, now)
}

// staleAt returns when the source's endpoints stop being ready, if ever.
func (l *Loop) staleAt(health informers.HealthState) time.Time {
	if health.Healthy || !l.source.GoesStale || l.manager.config.StaleAfter == 0 {
		return time.Time{}
	}
	return health.Since.Add(l.manager.config.StaleAfter)
}

// apply hands a plan to the writer, unless it is to be skipped or refused, and
// then calls its hook.
func (l *Loop) apply(ctx context.Context, key plan.Key, planned plan.Plan, trust writer.Trust) (outcome, error) {
	out := outcome{
		Report: report.Report{State: planned.State, Problems: planned.Problems, Note: planned.Note, Members: planned.Members, AttachedMembers: planned.AttachedMembers},
		wakeAt: planned.WakeAt, verdict: planned.Verdict, provisional: planned.Provisional,
	}
	if planned.AfterWrite == nil {
		planned.AfterWrite = func(context.Context, writer.Result, error) error { return nil }
	}
	l.guard.ObservePlanned(key)
	l.manager.resolver.Use(l.Origin(key), planned.Hosts)
	l.manager.prober.Use(l.Origin(key), planned.Probes)
	switch planned.Verdict {
	case plan.Skip:
		out.unknown = len(planned.Problems) == 0 && planned.Note == ""
		if len(planned.Problems) == 0 {
			out.State = plan.StateWaiting
		}
		return out, planned.AfterWrite(ctx, writer.Result{}, nil)
	case plan.Gone:
		planned.Services = nil
		l.quota.Withdraw(key)
		l.manager.endpoints.setRefused(l.Origin(key), nil)
	case plan.Want:
		own := slices.DeleteFunc(slices.Clone(planned.Services), func(want meta.DesiredService) bool { return want.Attach })
		if source := l.overQuota(key, len(own)); source != "" {
			out.State, out.Note = plan.StateRefused, fmt.Sprintf("%s has reached --max-services-per-source=%d; export less or raise the limit", source, l.manager.config.MaxServicesPerSource)
			return out, planned.AfterWrite(ctx, writer.Result{}, errors.New(out.Note))
		}
		fits := l.manager.endpoints.fit(l.Origin(key), &planned)
		out.truncated = len(planned.Problems) > len(out.Problems)
		if out.wakeAt, out.amend = planned.WakeAt, planned.Amend; !fits {
			out.State, out.Problems = plan.StateRefused, planned.Problems
			return out, planned.AfterWrite(ctx, writer.Result{}, errors.New(out.Problems[len(out.Problems)-1].Message))
		}
	}
	for i := range planned.Services {
		planned.Services[i].ClusterID = l.cluster.ID()
	}
	result, err := l.writer.Apply(ctx, l.Origin(key), planned.Services, trust)
	out.Problems, out.withheld = slices.Concat(planned.Problems, result.Problems), result.Withheld
	out.wakeAt = kube.Earliest(out.wakeAt, result.RetryAt)
	for _, want := range planned.Services {
		if name := cache.MetaObjectToName(want.Service); meta.FindService(result.Services, name) == nil {
			out.unmade = append(out.unmade, name)
		}
	}
	return out, errors.Join(err, planned.AfterWrite(ctx, result, err))
}

// overQuota returns the name of the source that has no room for a plan's Services, or ""
// if they fit.
func (l *Loop) overQuota(key plan.Key, services int) string {
	if l.quota.Admit(key, services) {
		return ""
	}
	if l.source.ClusterOverLimit == nil {
		return l.source.Source
	}
	cluster := l.source.ClusterOverLimit(key)
	if cluster == "" {
		l.quota.Withdraw(key)
	}
	return cluster
}
