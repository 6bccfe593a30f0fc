package explain

import (
	"context"
	"slices"
	"sync"

	"github.com/svcbridge/svcbridge/cli/inspect"
	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// dryRun is what one controller's planner says, on what the caller may read.
type dryRun struct {
	traces    []inspect.Trace
	forbidden []informers.Forbidden
	err       error
	// confined is true if it saw less than the daemon may.
	confined bool
}

// isBlind reports whether Services or their slices could not be read, so that no plan means anything.
func (d dryRun) isBlind() bool {
	return d.err != nil || slices.ContainsFunc(d.forbidden, func(f informers.Forbidden) bool {
		return f.Name == "" && slices.Contains([]string{"services", "endpointslices", "namespaces"}, f.Resource)
	})
}

// plan runs a controller in the one namespace, which takes the fewest permissions and requests. A problem
// may come from that limit, as with a target in another namespace. So if there is one, and the caller
// may read all that the daemon does, it runs again without the limit.
func (q *Question) plan(ctx context.Context, c Controller, optIn controller.OptInKeys) dryRun {
	if optIn.Selector != nil && q.Settings.MirrorNamespace != "" {
		return q.planIn(ctx, c, q.Settings.WatchNamespace)
	}
	narrow := q.planIn(ctx, c, q.Service.Namespace)
	narrow.confined = q.Settings.WatchNamespace == ""
	doubtful := func(t inspect.Trace) bool {
		return len(t.Problems) > 0 || t.Sink != nil && !q.WithoutConsul && len(t.Differences) > 0
	}
	if narrow.confined && !narrow.isBlind() && slices.ContainsFunc(narrow.traces, doubtful) {
		if whole := q.planIn(ctx, c, ""); !whole.isBlind() && len(whole.forbidden) <= len(narrow.forbidden) {
			return whole
		}
	}
	return narrow
}

func (q *Question) planIn(ctx context.Context, c Controller, namespace string) (result dryRun) {
	var mu sync.Mutex
	var forbidden []informers.Forbidden
	settings := q.Settings
	settings.WatchNamespace, settings.DryRun, settings.StaleAfter, settings.AuditPeriod = namespace, true, 0, 0
	// Endpoints objects need more permissions, and only repeat the slices.
	settings.IgnoreEndpoints = true
	settings.Partial = &config.Partial{WithoutConsul: q.WithoutConsul, Forbidden: func(f informers.Forbidden) {
		mu.Lock()
		defer mu.Unlock()
		if !slices.Contains(forbidden, f) {
			forbidden = append(forbidden, f)
		}
	}}
	var sources remotes.Static
	if c.Imports {
		for _, source := range q.Sources {
			sources = append(sources, remotes.Remote{
				Name:       source.Name,
				Connection: &remotes.Connection{Config: source.Config},
				Options:    settings.RemoteOptions(source.Name),
			})
		}
		if q.Hub != nil {
			sources = append(sources, q.hubRemote())
		}
	}
	settings.Provider = sources
	manager, err := controller.NewManager(q.Local.Config, &settings, []controller.Definition{c.Definition})
	if err != nil {
		return dryRun{err: err}
	}
	stop := manager.Start(ctx)
	result.traces, result.err = inspect.New(manager, &settings).Trace(ctx, q.Service, q.Timeout)
	stop()

	mu.Lock()
	defer mu.Unlock()
	// Without the permission to list it, a resource is refused even where its CRD is not installed.
	result.forbidden = slices.DeleteFunc(slices.Clone(forbidden), func(f informers.Forbidden) bool {
		return f.Optional && !slices.ContainsFunc(c.OptionalAPIs, func(api controller.OptionalAPI) bool {
			return q.clusterOf(f.Cluster).Client.Serves(ctx, api.Group)
		})
	})
	return result
}

// clusterOf returns the source of a name, or else the local cluster.
func (q *Question) clusterOf(name string) *Cluster {
	if c := q.source(name); c != nil {
		return c
	}
	return q.Local
}
