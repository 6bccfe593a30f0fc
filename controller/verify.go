package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
)

const (
	verifyPoll = 100 * time.Millisecond
	// inFlightFor is how long a key must differ before it is reported. A running daemon
	// needs a moment for each change, which is not a fault.
	inFlightFor = 2 * time.Second
)

// Verification is what `svcbridge verify` found.
type Verification struct {
	// Services is how many Services in the cluster are generated, exported or have our slices.
	Services    int          `json:"services"`
	Differences []Difference `json:"differences"`
}

// Difference is one way in which the cluster is not what the sources ask for.
type Difference struct {
	Controller string `json:"controller"`
	Origin     string `json:"origin"`
	// Namespace and Name are the Service's, or the origin's if no name is planned.
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	Difference string `json:"difference"`
}

// finding is the result of a dry run on one key.
type finding struct {
	differences []writer.Difference
	// undecided says why the key can't be judged yet, or is "".
	undecided string
}

// ownedJob is a Job with the producer that its differences are reported for.
type ownedJob struct {
	Job
	meta.Producer
}

// verifiedKey is a key that has not yet been seen to agree.
type verifiedKey struct {
	origin meta.Origin
	check  func(ctx context.Context, key plan.Key, deadline time.Time) finding
	finding
	differsSince time.Time
}

// Verify plans every key and returns the writes that would be needed. The manager must run
// as a dry run and must not lead. Loading and planning may each take up to timeout.
func (m *Manager) Verify(ctx context.Context, timeout time.Duration) (Verification, error) {
	if err := m.awaitSources(ctx, timeout); err != nil {
		return Verification{}, err
	}
	result := Verification{Differences: []Difference{}}
	open := m.keysToVerify(&result)
	for deadline := time.Now().Add(max(timeout, inFlightFor)); len(open) > 0; {
		workqueue.ParallelizeUntil(ctx, m.config.Workers, len(open), func(i int) {
			open[i].finding = open[i].check(ctx, open[i].origin.Key, deadline)
		})
		// A plan that was made while a source failed proves nothing.
		if _, err := m.sourcesHealthy(); err != nil || ctx.Err() != nil {
			return Verification{}, cmp.Or(err, ctx.Err())
		}
		open = slices.DeleteFunc(open, func(k *verifiedKey) bool { return k.settle(&result) })
		if i := slices.IndexFunc(open, func(k *verifiedKey) bool { return k.undecided != "" }); i >= 0 && time.Now().After(deadline) {
			return Verification{}, fmt.Errorf("can't tell within %s what %s should be: %s; cure that, or raise --request-timeout", timeout, open[i].origin, open[i].undecided)
		}
		time.Sleep(verifyPoll)
	}
	for _, store := range m.stores {
		for key, last := range store.Snapshot() {
			_, reason := last.Describe(false)
			result.add(meta.Origin{Producer: store.Producer, Key: key}, writer.Difference{Service: key, Text: reason})
		}
	}
	slices.SortStableFunc(result.Differences, func(a, b Difference) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Controller, b.Controller))
	})
	return result, nil
}

// settle reports whether the key's latest finding is final, and if so records it.
func (k *verifiedKey) settle(result *Verification) bool {
	switch {
	case len(k.differences) == 0:
		k.differsSince = time.Time{}
		return k.undecided == ""
	case k.differsSince.IsZero():
		k.differsSince = time.Now()
	}
	if k.undecided = ""; time.Since(k.differsSince) < inFlightFor {
		return false
	}
	result.add(k.origin, k.differences...)
	return true
}

func (v *Verification) add(origin meta.Origin, differences ...writer.Difference) {
	for _, d := range differences {
		v.Differences = append(v.Differences, Difference{origin.Controller, origin.String(), d.Service.Namespace, d.Service.Name, d.Text})
	}
}

func (m *Manager) awaitSources(ctx context.Context, timeout time.Duration) error {
	err := wait.PollUntilContextTimeout(ctx, verifyPoll, timeout, true, func(context.Context) (bool, error) { return m.sourcesHealthy() })
	if wait.Interrupted(err) && ctx.Err() == nil {
		var late []string
		for name, source := range m.sources() {
			if !source.Healthy {
				late = append(late, name)
			}
		}
		return fmt.Errorf("can't read %s within %s; run `svcbridge check`, or raise --request-timeout", kube.Sample(late), timeout)
	}
	return err
}

// sourcesHealthy returns an error for each source that has failed. Without one,
// false means that some are still loading.
func (m *Manager) sourcesHealthy() (bool, error) {
	healthy, errs := m.Ready(), []error{m.RemotesUnknown()}
	sources := m.sources()
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		source := sources[name]
		healthy = healthy && source.Healthy
		if (informers.HealthState{Healthy: source.Healthy, Reason: source.Reason}).Failing() {
			errs = append(errs, fmt.Errorf("can't read %s: %s", name, source.Reason))
		}
	}
	return healthy, errors.Join(errs...)
}

// keysToVerify returns the keys of all loops and jobs. It also counts the Services in
// result, and adds a difference for each Service that no loop looks after.
func (m *Manager) keysToVerify(result *Verification) (keys []*verifiedKey) {
	add := func(producer meta.Producer, names []plan.Key, check func(context.Context, plan.Key, time.Time) finding) {
		for _, key := range names {
			keys = append(keys, &verifiedKey{origin: meta.Origin{Producer: producer, Key: key}, check: check})
		}
	}
	loops := m.runningLoops()
	for producer, loop := range loops {
		add(producer, loop.keys(), loop.verify)
	}
	for _, job := range m.jobs {
		add(job.Producer, job.Keys(), job.verify)
	}
	for _, e := range m.exports {
		exported := e.keys()
		add(e.reports.Producer, exported, e.verify)
		result.Services += len(exported)
	}
	for _, producer := range m.Writer.Producers() {
		if !m.enabled.Has(producer.Controller) {
			continue
		}
		for key := range m.Writer.Keys(producer) {
			origin := meta.Origin{Producer: producer, Key: key}
			if result.Services += len(m.Writer.Served(origin)); loops[producer] == nil {
				result.add(origin, m.about(origin, nil, orphanReason(producer, m.sources()[producer.Source]))...)
			}
		}
	}
	return keys
}

// about returns one difference with text for each Service that an origin has or should
// have.
func (m *Manager) about(origin meta.Origin, planned []plan.Key, text string) (differences []writer.Difference) {
	names := sets.New(planned...)
	if len(names) == 0 {
		for _, svc := range m.Writer.Served(origin) {
			names.Insert(cache.MetaObjectToName(svc))
		}
	}
	if len(names) == 0 {
		names.Insert(origin.Key)
	}
	for name := range names {
		differences = append(differences, writer.Difference{Service: name, Text: text})
	}
	return differences
}

// record returns a context in which a dry run adds its writes to the finding.
func (f *finding) record(ctx context.Context) context.Context {
	var mu sync.Mutex
	return writer.WithRecorder(ctx, func(differences ...writer.Difference) {
		mu.Lock()
		defer mu.Unlock()
		f.differences = append(f.differences, differences...)
	})
}

func (l *Loop) verify(ctx context.Context, key plan.Key, deadline time.Time) (f finding) {
	out, err := l.sync(f.record(ctx), key, time.Now())
	l.release(key)
	_, reason := out.Describe(true)
	switch {
	case err != nil:
		f.undecided = kube.Redact(err)
	case out.unknown || out.State == plan.StateWaiting && out.verdict != plan.Gone:
		f.undecided = cmp.Or(reason, "its endpoints have not been read yet")
	case out.verdict == plan.Skip || len(out.unmade) > 0 || out.truncated || slices.Contains([]plan.State{plan.StateHeld, plan.StateOrphaned, plan.StateRefused}, out.State):
		f.differences = append(f.differences, l.manager.about(l.Origin(key), out.unmade, reason)...)
	case !out.wakeAt.IsZero() && out.wakeAt.Before(deadline):
		// This process has only just started the plan's timer, while a running daemon's may
		// have ended long ago.
		f.undecided = cmp.Or(reason, "it waits for a timer")
	default:
		f.undecided = out.provisional
	}
	return f
}

func (j Job) verify(ctx context.Context, key plan.Key, _ time.Time) (f finding) {
	if _, err := j.Sync(f.record(ctx), key); err != nil {
		f.undecided = kube.Redact(err)
	}
	return f
}
