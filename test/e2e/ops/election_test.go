package ops

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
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

// mayListLeases grants what the shipped ClusterRole grants only for the default instance.
func (s *site) mayListLeases() {
	s.west.Kubectl("create", "clusterrole", s.Name, "--verb=list", "--resource=leases",
		"--resource-name=svcbridge-"+s.Name)
	s.west.Grant(s.Account, "", s.Name)
}

// Before Kubernetes 1.31, a list without a resource version reads every node's Lease from etcd.
func TestALeaderLooksForOtherInstallationsInTheServersCache(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.connect()
	s.mayListLeases()
	neighbour := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "elsewhere", Name: "svcbridge-" + s.Name,
			CreationTimestamp: metav1.NewTime(time.Now().Add(-time.Hour)),
		},
		Spec: coordinationv1.LeaseSpec{RenewTime: new(metav1.NewMicroTime(time.Now().Add(time.Hour)))},
	}
	var cached atomic.Int32
	link := s.west.NewLink(s.Account)
	link.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "/v1/leases") || r.URL.Query().Get("resourceVersion") != "0" {
			return false
		}
		// The cache is behind, and still has a Lease that was deleted.
		cached.Add(1)
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(coordinationv1.LeaseList{Items: []coordinationv1.Lease{*neighbour}})
		return true
	})
	s.start("--leader-elect", "--kubeconfig", link.Kubeconfig)
	lab.Eventually(t, func() error {
		if cached.Load() < 2 {
			return fmt.Errorf("the daemon has made %d lists from the cache", cached.Load())
		}
		return nil
	})
	s.export("web", "10.1.0.1")
	s.mirrors("web", "10.1.0.1")
}

func TestANamespaceIsServedAgainOnceItsInstallationIsGone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.connect()
	s.mayListLeases()
	leases := s.west.Client.CoordinationV1().Leases(s.ns)
	lease := lab.Must(leases.Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name: "svcbridge-" + s.Name, Annotations: map[string]string{"svcbridge.io/work": `{"confined": true}`},
		},
		Spec: coordinationv1.LeaseSpec{RenewTime: new(metav1.NewMicroTime(time.Now().Add(time.Hour)))},
	}, metav1.CreateOptions{}))(t)
	s.export("web", "10.1.0.1")
	daemon := s.start("--leader-elect")
	lab.Eventually(t, rig.HasProblem(daemon, s.origin("web"), "InstanceInUse"))
	lab.Check(t, leases.Delete(t.Context(), lease.Name, metav1.DeleteOptions{}))
	s.mirrors("web", "10.1.0.1")
}
