package ops

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/svcbridge/svcbridge/test/lab"
)

// writeLog notes the slice writes that pass the replicas' links, in order.
type writeLog struct {
	mu      sync.Mutex
	writers []string
}

func (l *writeLog) note(replica string, r *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/endpointslices") {
		l.writers = append(l.writers, replica)
	}
}

func (l *writeLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.writers, "")
}

// churn changes a Service's endpoint until the test ends.
func (s *site) churn(name string) {
	svc := s.export(name, "10.1.0.1")
	var running sync.WaitGroup
	s.t.Cleanup(running.Wait)
	running.Go(func() {
		ctx, ticks := s.t.Context(), time.Tick(200*time.Millisecond)
		for i := 0; ctx.Err() == nil; i++ {
			<-ticks
			if err := s.east.Cluster.PutSlice(context.WithoutCancel(ctx),
				lab.Slice(svc, name, fmt.Sprint("10.1.1.", 1+i%250))); err != nil {
				s.t.Error(err)
			}
		}
	})
}

// A leader with no connection at all can't write anyway. The one that loses
// only its Lease could, and has to stop of its own accord.
func TestACutOffLeaderStopsBeforeTheStandbyStarts(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"everything", "the Lease"} {
		t.Run("from "+fault, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.connect()
			s.churn("web")
			var log writeLog
			var cut atomic.Bool
			replica := func(name string) (*lab.TestDaemon, *lab.TestLink) {
				link := s.west.NewLink(s.Account)
				link.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
					log.note(name, r)
					hangs := name == "L" && cut.Load() && strings.Contains(r.URL.Path, "/leases")
					if hangs {
						<-r.Context().Done()
					}
					return hangs
				})
				return s.start("--leader-elect", "--kubeconfig", link.Kubeconfig), link
			}
			leader, link := replica("L")
			lab.Eventually(t, func() error { return contains(log.String(), "LLL") })
			standby, _ := replica("S")
			lab.Check(t, standby.HasMetric(0, "svcbridge_leader")())
			expect(t, lab.Svcbridge(t, "status", "--url", standby.URL), 0, "standby")
			lab.Check(t,
				contains(lab.Svcbridge(t, "status", "--url", standby.URL, "--exit-code").Stderr,
					"judges the sources and no Service"))

			cut.Store(true)
			if fault == "everything" {
				link.Silence()
			}
			lab.Eventually(t, func() error { return contains(log.String(), "S") })
			select {
			case <-leader.Done():
			default:
				t.Error("the old leader still runs")
			}
			if code := leader.Wait(); code != 1 {
				t.Errorf("the old leader's exit code is %d, want 1", code)
			}
			lab.Eventually(t, func() error { return contains(log.String(), "SSS") })
			lacks(t, log.String(), "SL")
		})
	}
}
