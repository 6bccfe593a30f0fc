package controller

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
	"github.com/svcbridge/svcbridge/metrics"
)

// Export connects a controller that writes local Services to another system. It gets a queue, a
// place in the status and the metrics, and `verify`. The system is listed among the sources, under
// the controller's name. The functions are called concurrently.
type Export struct {
	// Health is that of the controller's cache of the other system.
	Health   *informers.Health
	Warnings func() []string
	// Keys lists what is wanted in the other system, and what is there.
	Keys func() []plan.Key
	// Sync works on one key, and writes through Writer.Do. It is called only once the local caches
	// and Health have loaded. Its report counts even if it fails.
	Sync     func(context.Context, plan.Key) (Exported, error)
	Describe func(plan.Key) ExportedKey
}

// Exported is the result of one Sync.
type Exported struct {
	report.Report
	WakeAt time.Time
	// Differs is true if a write is left out that `verify` should report.
	Differs bool
}

// ExportedKey is what the status shows of a key.
type ExportedKey struct {
	// Services are the local ones that the key comes from.
	Services []*corev1.Service
	// Exists is true if the other system has the key, with Ready endpoints that get traffic.
	Exists bool
	Ready  int
	// Held is true if a hold on its removal is recorded there.
	Held bool
}

// Pruning lets `svcbridge prune` remove what a controller has written to another system.
type Pruning struct {
	// Flags say where that is. They are among the controller's own.
	Flags    *pflag.FlagSet
	Validate func() error
	Run      func(context.Context, PruneRequest) ([]Pruned, error)
}

// PruneRequest picks what to prune.
type PruneRequest struct {
	// Held picks only that whose removal is held.
	Held bool
	// Namespace, if set, picks only what came from that local namespace.
	Namespace string
	// Delete is false for only listing.
	Delete bool
}

// Pruned is one thing that a PruneRequest has picked.
type Pruned struct {
	Kind string
	Key  plan.Key
	// Err says why it could not be deleted.
	Err error
}

// export is an Export that runs.
type export struct {
	Export
	pool    *Pool
	reports *report.Store
}

// NewExport returns the pool that works on an export's keys. It may be called only during setup.
func (m *Manager) NewExport(config Export) *Pool {
	e := &export{Export: config, reports: report.NewStore(meta.Producer{Controller: m.controller, Source: m.controller}, m.Events)}
	e.pool = m.newPool(m.Local, Job{Name: m.controller + "/" + kube.LocalName, Keys: e.keys, Sync: e.reconcile})
	config.Health.OnChange(e.pool.AddAll)
	m.Local.Health.OnChange(e.pool.AddAll)
	m.exports = append(m.exports, e)
	return e.pool
}

func (e *export) keys() []plan.Key {
	return sets.KeySet(e.reports.Snapshot()).Insert(e.Keys()...).UnsortedList()
}

func (e *export) reconcile(ctx context.Context, key plan.Key) (time.Time, error) {
	if !e.Health.State().Loaded || !e.pool.manager.Local.Health.State().Loaded {
		return time.Time{}, nil
	}
	out, err := e.Sync(ctx, key)
	result := "ok"
	switch {
	case ctx.Err() != nil:
		return time.Time{}, err
	case err != nil:
		if result = "error"; !kube.IsRace(err) || e.pool.queue.Failures(key) >= maxQuietRaces {
			e.reports.Post(key, out.Failed(err))
		}
	default:
		if e.reports.Post(key, out.Report); out.State == plan.StateHeld || out.State == plan.StateWaiting {
			result = "held"
		}
	}
	metrics.Reconciles.WithLabelValues(e.reports.Controller, e.reports.Source, result).Inc()
	return out.WakeAt, err
}

// whyUnknown says why no key can be shown as synced, or is "".
func (e *export) whyUnknown() string {
	if health := e.Health.State(); !health.Healthy {
		return e.reports.Source + ": " + health.Reason
	}
	if health := e.pool.manager.Local.Health.State(); !health.Healthy {
		return kube.LocalName + ": " + health.Reason
	}
	return ""
}

// eachRow visits each exported Service, and each key that has none.
func (e *export) eachRow(visit func(row)) {
	reports, unknown, unchecked := e.reports.Snapshot(), e.whyUnknown(), e.pool.unchecked(e.Health)
	for _, key := range e.keys() {
		described := e.Describe(key)
		if len(described.Services) == 0 {
			described.Services = []*corev1.Service{nil}
		}
		for _, svc := range described.Services {
			r, last := row{origin: meta.Origin{Producer: e.reports.Producer, Key: key}, service: svc, exported: &described}, reports[key]
			last.Problems = slices.DeleteFunc(slices.Clone(last.Problems), func(p meta.Problem) bool {
				return svc != nil && p.About.UID != "" && p.About.UID != svc.UID
			})
			switch r.state, r.reason = last.Describe(described.Exists); {
			case unknown != "" && r.state != plan.StateHeld:
				r.state, r.reason = plan.StateWaiting, unknown
			case r.state == plan.StateSynced && unchecked.Has(key):
				r.state, r.reason = plan.StateWaiting, waitsInQueue
			}
			visit(r)
		}
	}
}

func (e *export) verify(ctx context.Context, key plan.Key, _ time.Time) (f finding) {
	out, err := e.Sync(f.record(ctx), key)
	described := e.Describe(key)
	switch state, reason := out.Describe(described.Exists); {
	case err != nil:
		f.undecided = kube.Redact(err)
	case state == plan.StateWaiting:
		f.undecided = reason
	case out.Differs || state == plan.StateRefused || state == plan.StateBlocked:
		if len(described.Services) > 0 {
			key = cache.MetaObjectToName(described.Services[0])
		}
		f.differences = append(f.differences, writer.Difference{Service: key, Text: reason})
	}
	return f
}
