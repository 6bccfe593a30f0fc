package registry_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/registry"
	"github.com/svcbridge/svcbridge/test/lab"
)

// It takes the shared API server away, so it is not parallel.
func TestAPIServerOutageLongerThanTheTTL(t *testing.T) {
	s := newSite(t)
	slowToReturn, l := s.linked()
	r := slowToReturn.register(web("a"))
	h := s.watch()

	l.cut.Store(true)
	cluster.StopAPIServer()
	h.await("a", "!a")
	receive(t, r.Lost())
	lab.Consistently(t, ttl/4, h.is("a", "!a"))
	cluster.For(t).StartAPIServer()
	h.await("a", "!a", "a") // and "a" has not renewed yet
	l.cut.Store(false)
	lab.Check(t, errors.Join(r.WaitHeld(t.Context()), s.finds("a")(), h.is("a", "!a", "a")()))
}

func TestSilenceIsNotExpiry(t *testing.T) {
	t.Parallel()
	s, l := newSite(t).linked()
	r := s.register(web("a"))
	h := s.watch()
	l.cut.Store(true)
	h.await("a", "!a")
	l.cut.Store(false)
	h.await("a", "!a", "a")
	lab.Consistently(t, ttl+time.Second, h.is("a", "!a", "a"))
	lab.Check(t, r.Err())
}

func TestFrozenServerGivesOneMoreTTL(t *testing.T) {
	t.Parallel()
	s, l := newSite(t).linked()
	s.create(handWritten("web", "a", 2))
	h := s.watch()
	func() {
		l.frozen.Lock()
		defer l.frozen.Unlock()
		lab.Consistently(t, 2*ttl, h.is("a"))
	}()
	lab.Consistently(t, ttl/2, h.is("a"))
	h.await("a", "")
}

func TestExistingClientsRhythmDoesNotFlap(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	lease := s.create(handWritten("web", "a", 10))
	h := s.watch()
	steady := func() error { return errors.Join(h.is("a")(), s.finds("a")()) }
	lab.Consistently(t, 15*time.Second, steady)
	s.renew(lease, time.Now())
	lab.Consistently(t, 7*time.Second, steady) // past the first renewal's 20 s
}

func TestWrongClocks(t *testing.T) {
	t.Parallel()
	for _, skew := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		t.Run(skew.String(), func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			lease := handWritten("web", "a", int32(ttl.Seconds()))
			lease.Annotations = map[string]string{"svcbridge.io/registry-format": "1"}
			lease.Spec.RenewTime = new(metav1.NewMicroTime(time.Now().Add(skew)))
			lease = s.create(lease)
			h := s.watch()
			for range 7 {
				lab.Consistently(t, time.Second, func() error { return errors.Join(h.is("a")(), s.finds("a")()) })
				lease = s.renew(lease, time.Now().Add(skew))
			}
			h.await("a", "")
			lab.Eventually(t, s.finds(""))
			lease.Labels["touched"] = "by-someone-else"
			lab.Must(s.leases.Update(t.Context(), lease, metav1.UpdateOptions{FieldManager: "kubectl-label"}))(t)
			lab.Check(t, errors.Join(s.finds("")(), s.watch().is("")()))
		})
	}
}

func TestWatchSurvivesClosedAndExpiredStreams(t *testing.T) {
	t.Parallel()
	direct := newSite(t)
	s, l := direct.linked()
	l.brief.Store(true)
	l.expire.Store(true)
	h := s.watch()
	r := direct.register(web("a"))
	h.await("", "a")
	l.awaitWatches(t, 4)
	lab.Check(t, r.DeRegister())
	h.await("", "a", "")
}

func TestSlowReaderGetsTheLatestSet(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	results := make(chan registry.Result)
	w := lab.Must(s.WatchCh(t.Context(), "web", []string{"wanted"}, results))(t)
	receive(t, results)
	for _, in := range []registry.Instance{web("a", "wanted"), web("b"), web("c", "wanted"), web("d", "wanted")} {
		s.register(in)
	}
	lab.Consistently(t, ttl, s.finds("a c d", "wanted"))
	if got := receive(t, results); ids(got.Instances) != "a c d" {
		t.Errorf("got %+v", got)
	}
	w.StopWatch()
	close(results) // the channel is the caller's: this panics if the watch closed it
}

func TestQueryReadsEveryPage(t *testing.T) {
	t.Parallel()
	const count = 520
	s := newSite(t)
	for i := range count {
		s.create(handWritten(fmt.Sprint("web-", i), fmt.Sprint(i), 3600))
	}
	if found := lab.Must(s.Query(t.Context(), "web", nil))(t); len(found) != count {
		t.Errorf("found %d instances, want %d", len(found), count)
	}
}
