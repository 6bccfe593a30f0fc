package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

const (
	// misreportLimit is how long a Service may be wrong while it is reported as
	// healthy and synced.
	misreportLimit = time.Minute
	samplePause    = 500 * time.Millisecond
	sampleTimeout  = 3 * time.Second
)

// model is what the monitor knows of the world. It is never changed.
type model struct {
	claims   claims
	inConsul registrations
	foreign  map[types.UID]string
	daemon   *lab.Daemon
	paused   bool
	// paths is nil where no network can be made.
	paths *pathModel
}

// monitor compares the status, the cluster and the model for as long as the test runs.
type monitor struct {
	t      *testing.T
	client kubernetes.Interface
	ns     string
	model  atomic.Pointer[model]
	// found is the latest that could be read. It stays true while the API server is down.
	found snapshot

	mu sync.Mutex
	// sampledAt is when the latest sample began.
	sampledAt time.Time
	// since has, for each Service that is misreported, when that was first seen.
	since       map[cache.ObjectName]time.Time
	samples     int
	longest     time.Duration
	longestName string
}

func startMonitor(t *testing.T, client kubernetes.Interface, ns string) *monitor {
	m := &monitor{t: t, client: client, ns: ns}
	var running sync.WaitGroup
	running.Go(func() { wait.UntilWithContext(t.Context(), m.sample, samplePause) })
	t.Cleanup(running.Wait)
	return m
}

func (m *monitor) sample(ctx context.Context) {
	began, model := time.Now(), m.model.Load()
	if model == nil || m.t.Failed() {
		return
	}
	if model.paused { // It reports nothing.
		m.record(began, nil)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	if found, err := look(ctx, m.client, m.ns, model.foreign); err == nil {
		m.found = found
	}
	// Without an answer the clocks run on, so that a busy machine can't reset them.
	if status, err := rig.Status(ctx, model.daemon); err == nil {
		differences := misreported(model.claims, m.found.describe(), status)
		if model.paths != nil {
			model.paths.addMisreported(ctx, status, differences)
			if err := model.paths.falseLoss(status); err != nil {
				m.t.Error(err)
			}
		}
		// A read of Consul that the sample's time limit cut short shows nothing.
		model.inConsul.addMisreported(ctx, status, differences)
		if ctx.Err() == nil {
			m.record(began, differences)
		}
	}
}

func (m *monitor) record(at time.Time, differences map[cache.ObjectName]string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	since := map[cache.ObjectName]time.Time{}
	for name, difference := range differences {
		first, known := m.since[name]
		if !known {
			first = at
		}
		since[name] = first
		lasted := at.Sub(first)
		if lasted > m.longest {
			m.longest, m.longestName = lasted, name.Name
		}
		if lasted > misreportLimit {
			m.t.Errorf("%s has been wrong for %v, and reported as healthy and synced (-want +got):\n%s",
				name, lasted.Round(100*time.Millisecond), difference)
		}
	}
	m.sampledAt, m.since = at, since
	m.samples++
}

// truthfulSince returns nil if the latest sample is from after a time, and found
// nothing misreported.
func (m *monitor) truthfulSince(start time.Time) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sampledAt.Before(start) {
		return errors.New("the daemon doesn't serve its status")
	}
	if len(m.since) > 0 {
		return fmt.Errorf("these are wrong, and reported as healthy and synced, since: %v", m.since)
	}
	return nil
}

// addTo adds what the monitor has seen to a tally.
func (m *monitor) addTo(t *tally) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t.add(tally{samples: m.samples, misreported: m.longest, misreportedName: m.longestName})
}

// misreported returns the difference for each Service that is wrong, missing or
// left over, while the status gives no reason to doubt it. Under a contested name
// any claim is right.
func misreported(all claims, got map[cache.ObjectName]service, status report.Status) map[cache.ObjectName]string {
	differences := map[cache.ObjectName]string{}
	for name := range sets.KeySet(all).Union(sets.KeySet(got)) {
		present, exists := got[name]
		if slices.ContainsFunc(all[name], func(want service) bool {
			return cmp.Equal(want.given(present), present, sameService)
		}) {
			continue
		}
		responsible := all[name]
		if exists {
			responsible = []service{present}
			for _, claim := range all[name] {
				responsible[0].inputs = append(responsible[0].inputs, claim.inputs...)
			}
		}
		if slices.ContainsFunc(responsible, func(s service) bool { return looksFine(status, s) }) {
			var want service
			if rivals := all[name]; len(rivals) > 0 {
				want = rivals[max(0,
					slices.IndexFunc(rivals, func(s service) bool { return s.Controller == present.Controller }))]
			}
			differences[name] = cmp.Diff(want.given(present), present, sameService)
		}
	}
	return differences
}

// looksFine reports whether all that the status says of a Service, its inputs and its
// sources is healthy and synced. A Service that it doesn't list looks fine too.
func looksFine(status report.Status, svc service) bool {
	if slices.ContainsFunc(svc.inputs, func(input service) bool { return !looksFine(status, input) }) {
		return false
	}
	sources := sets.New(kube.LocalName, sourceOf(svc.Origin))
	if svc.Controller == "clusterset" {
		sources.Insert(remotes...)
	}
	return status.Leader && !slices.ContainsFunc(status.Sources, func(s report.SourceStatus) bool {
		_, stopped, partly := strings.Cut(s.Reason, "this stops only ")
		return sources.Has(s.Name) && !s.Healthy && (!partly || strings.Contains(stopped, svc.Controller))
	}) && !slices.ContainsFunc(status.Services, func(s report.ServiceStatus) bool {
		return s.Controller == svc.Controller && s.Origin == svc.Origin && s.State != plan.StateSynced
	})
}

func sourceOf(origin string) string {
	source, _, _ := strings.Cut(origin, "/")
	return source
}
