package controller

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
)

// Trace is a dry run on one key.
type Trace struct {
	Origin meta.Origin
	report.Report
	// Wanted are the planned Services, and Services the present ones.
	Wanted   []meta.DesiredService
	Services []*corev1.Service
	// Exported is set if the output is in another system.
	Exported *ExportedKey
	// Differences are the writes that are needed, and that no daemon was just making.
	Differences []writer.Difference
	// Provisional says what the plan still waits for, and Err why there is no plan.
	Provisional string
	Err         error
}

// Trace plans the keys that have a name, or that lead to a Service of that name. The manager must
// run as a dry run and must not lead.
func (m *Manager) Trace(ctx context.Context, name plan.Key, timeout time.Duration) ([]Trace, error) {
	if err := m.awaitSources(ctx, timeout); err != nil {
		return nil, err
	}
	var traces []Trace
	// The last traces count if the time runs out.
	_ = wait.PollUntilContextTimeout(ctx, 2*verifyPoll, inFlightFor, true, func(context.Context) (bool, error) {
		traces = m.traceOnce(ctx, name)
		return !slices.ContainsFunc(traces, func(t Trace) bool { return len(t.Differences) > 0 || t.Err != nil || t.State == plan.StateWaiting }), nil
	})
	return traces, ctx.Err()
}

func (m *Manager) traceOnce(ctx context.Context, name plan.Key) (traces []Trace) {
	for _, loop := range m.runningLoops() {
		for _, key := range loop.keys() {
			if t, concerned := loop.trace(ctx, key, name); concerned {
				traces = append(traces, t)
			}
		}
	}
	for _, e := range m.exports {
		traces = append(traces, e.trace(ctx, name)...)
	}
	// What a job finds comes before what a loop does with the job's output.
	if t := m.traceJobs(ctx, name); len(t.Differences)+len(t.Problems) > 0 {
		return []Trace{t}
	}
	slices.SortFunc(traces, func(a, b Trace) int { return strings.Compare(a.Origin.String(), b.Origin.String()) })
	return traces
}

func (l *Loop) trace(ctx context.Context, key, name plan.Key) (t Trace, concerned bool) {
	t = Trace{Origin: l.Origin(key), Wanted: l.source.Plan(key, time.Now()).Services, Services: l.writer.Served(l.Origin(key))}
	if key != name && (key.Namespace != "" || !strings.EqualFold(key.Name, name.Name)) && meta.FindService(t.Services, name) == nil &&
		!slices.ContainsFunc(t.Wanted, func(want meta.DesiredService) bool { return cache.MetaObjectToName(want.Service) == name }) {
		return t, false
	}
	var f finding
	out, err := l.sync(f.record(ctx), key, time.Now())
	l.release(key)
	t.Report, t.Differences, t.Provisional, t.Err = out.Report, f.differences, out.provisional, err
	return t, true
}

func (e *export) trace(ctx context.Context, name plan.Key) (traces []Trace) {
	for _, key := range e.keys() {
		described := e.Describe(key)
		if meta.FindService(described.Services, name) == nil && (!described.Held || key.Name != name.Name) {
			continue
		}
		var f finding
		out, err := e.Sync(f.record(ctx), key)
		traces = append(traces, Trace{
			Origin: meta.Origin{Producer: e.reports.Producer, Key: key}, Report: out.Report, Exported: &described, Differences: f.differences, Err: err,
		})
	}
	return traces
}

// traceJobs returns what the jobs would write about a name, and the problems that they find in the
// objects of that name.
func (m *Manager) traceJobs(ctx context.Context, name plan.Key) (t Trace) {
	for _, job := range m.jobs {
		for _, key := range job.Keys() {
			if key.Namespace != name.Namespace {
				continue
			}
			t.Origin = meta.Origin{Producer: meta.Producer{Controller: job.Controller, Source: kube.LocalName}, Key: name}
			t.Differences = append(t.Differences, slices.DeleteFunc(job.verify(ctx, key, time.Time{}).differences, func(d writer.Difference) bool { return d.Service != name })...)
		}
	}
	for _, store := range m.stores {
		for _, last := range store.Snapshot() {
			for _, problem := range last.Problems {
				if problem.About.Namespace == name.Namespace && problem.About.Name == name.Name {
					t.Problems = append(t.Problems, problem)
				}
			}
		}
	}
	return t
}
