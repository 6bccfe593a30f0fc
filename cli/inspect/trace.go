package inspect

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// Trace is a finding with the Services that its key should have.
type Trace struct {
	Finding
	Wanted []meta.DesiredService
}

// Trace syncs the keys that have a name, or that lead to a Service of that name. The manager must
// run as a dry run and must not lead. A change that a daemon is just making is no difference.
func (i *Inspector) Trace(ctx context.Context, name plan.Key, timeout time.Duration) ([]Trace, error) {
	if err := i.awaitSources(ctx, timeout); err != nil {
		return nil, err
	}
	unsettled := func(t Trace) bool { return len(t.Differences) > 0 || t.Err != nil || t.State == plan.StateWaiting }
	var traces []Trace
	// The last traces count if the time runs out.
	_ = wait.PollUntilContextTimeout(ctx, 2*pollPeriod, inFlightFor, true, func(context.Context) (bool, error) {
		traces = i.traceOnce(ctx, name)
		return !slices.ContainsFunc(traces, unsettled), nil
	})
	return traces, ctx.Err()
}

func (i *Inspector) traceOnce(ctx context.Context, name plan.Key) (traces []Trace) {
	for _, runner := range i.manager.Runners() {
		if runner.Output == controller.Auxiliary {
			// What goes wrong with a Service's input comes before what is made of that input.
			if t := traceAuxiliary(ctx, runner, name); len(t.Differences)+len(t.Problems) > 0 {
				return []Trace{t}
			}
			continue
		}
		for _, key := range runner.AllKeys() {
			if wanted, concerned := concerns(key, runner.Reconciler.Describe(key), name); concerned {
				traces = append(traces, Trace{dryRun(ctx, runner, key), wanted})
			}
		}
	}
	slices.SortFunc(traces, func(a, b Trace) int { return cmp.Compare(a.Origin.String(), b.Origin.String()) })
	return traces
}

// concerns reports whether a key has to do with a name, and returns the Services that it should have.
func concerns(key plan.Key, described controller.Description, name plan.Key) ([]meta.DesiredService, bool) {
	hasService := meta.FindService(described.Services, name) != nil
	if described.Sink != nil {
		return nil, hasService || described.Sink.Held && key.Name == name.Name
	}
	wanted := described.Plan().Services
	wantsService := slices.ContainsFunc(wanted, func(want meta.DesiredService) bool {
		return cache.MetaObjectToName(want.Service) == name
	})
	// A source outside Kubernetes has no namespaces, and may ignore letter case.
	hasName := key == name || key.Namespace == "" && strings.EqualFold(key.Name, name.Name)
	return wanted, hasService || wantsService || hasName
}

// traceAuxiliary returns what a reconciler would write about a name, and the problems that it finds
// in the objects of that name.
func traceAuxiliary(ctx context.Context, runner *controller.Runner, name plan.Key) (t Trace) {
	t.Origin = runner.Origin(name)
	for _, key := range runner.AllKeys() {
		if key.Namespace != name.Namespace {
			continue
		}
		f := dryRun(ctx, runner, key)
		for _, d := range f.Differences {
			if d.Service == name {
				t.Differences = append(t.Differences, d)
			}
		}
		for _, problem := range f.Problems {
			if problem.About.Namespace == name.Namespace && problem.About.Name == name.Name {
				t.Problems = append(t.Problems, problem)
			}
		}
	}
	return t
}
