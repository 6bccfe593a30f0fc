package controller

import (
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// world is a source and its output, with keys that are numbers.
type world struct {
	listed sets.Set[plan.Key]
	output map[plan.Key]*corev1.Service
	*guard
}

func key(n int) plan.Key { return plan.Key{Name: strconv.Itoa(n)} }

func (w *world) Keys(meta.Producer) sets.Set[plan.Key] { return sets.KeySet(w.output) }
func (w *world) Count(meta.Producer) int               { return len(w.output) }
func (w *world) Services(origin meta.Origin) []*corev1.Service {
	if svc := w.output[origin.Key]; svc != nil {
		return []*corev1.Service{svc}
	}
	return nil
}

func newWorld(services int) *world {
	w := &world{listed: sets.New[plan.Key](), output: map[plan.Key]*corev1.Service{}}
	health := informers.NewHealth("test")
	health.NewStream("services").Loaded()
	w.guard = newGuard(Source{Health: health, Plan: func(key plan.Key, _ time.Time) plan.Plan {
		if w.listed.Has(key) {
			return plan.Plan{Verdict: plan.Want}
		}
		return plan.Plan{Verdict: plan.Gone}
	}}, w, time.Hour, func(plan.Key) bool { return false })
	w.add(0, services)
	return w
}

func (w *world) add(from, to int) {
	for n := from; n < to; n++ {
		w.listed.Insert(key(n))
		w.output[key(n)] = &corev1.Service{}
	}
}

// listWithout is a listing that lacks some keys.
func (w *world) listWithout(from, to int) {
	w.beforeListing()
	for n := from; n < to; n++ {
		w.listed.Delete(key(n))
	}
}

func (w *world) held(n int) bool { return w.rule(key(n), time.Now()).holds(time.Now(), false) }

func TestGuardThresholds(t *testing.T) {
	for _, test := range []struct {
		had, lost, added     int
		held, heldIfNotFound bool
	}{
		{had: 100, lost: 1},
		{had: 6, lost: 5},
		{had: 12, lost: 6},
		{had: 11, lost: 6, held: true, heldIfNotFound: true},
		{had: 6, lost: 6, held: true, heldIfNotFound: true},
		{had: 6, lost: 6, added: 100, held: true, heldIfNotFound: true},
		{had: 5, lost: 5, held: true},
		{had: 1, lost: 1, added: 3, held: true},
	} {
		w, now := newWorld(test.had), time.Now()
		w.listWithout(0, test.lost)
		w.add(test.had, test.had+test.added)
		for n := range test.lost {
			ruling := w.rule(key(n), now)
			if ruling.holds(now, false) != test.held || ruling.holds(now, true) != test.heldIfNotFound || ruling.holds(now.Add(time.Hour), false) {
				t.Errorf("%+v: key %d has the ruling %+v", test, n, ruling)
			}
			if !test.held { // the last of several to go must not count as all
				delete(w.output, key(n))
				w.settle(key(n))
			}
		}
	}
}

func TestGuardPassesWitnessedRemovals(t *testing.T) {
	w := newWorld(10)
	w.listWithout(0, 10)
	if !w.held(0) {
		t.Fatal("a total loss was not held")
	}
	w.witness(key(0)) // its event was merely late
	if w.held(0) || !w.held(1) {
		t.Error("a witness must free its own key and no other")
	}
}

func TestGuardIgnoresAnEarlierEventOfAKeyThatStayed(t *testing.T) {
	w := newWorld(10)
	w.witness(key(0))
	w.listWithout(0, 10)
	if !w.held(0) {
		t.Error("an update counted as a witnessed removal")
	}
}

func TestGuardRulesOnEachListingByItself(t *testing.T) {
	w := newWorld(20)
	w.listWithout(0, 12)
	w.held(0)
	w.listWithout(12, 13)
	if w.held(12) || !w.held(0) {
		t.Error("a later single removal must pass while the hold goes on")
	}
}

func TestGuardKeepsTheClockOfAnEarlierLeader(t *testing.T) {
	w := newWorld(20)
	since := time.Now().Add(-time.Minute).Truncate(time.Second)
	w.output[key(0)].Annotations = map[string]string{meta.AnnotationHeldSince: since.Format(time.RFC3339)}
	w.listWithout(0, 1)
	if got := w.rule(key(0), time.Now()); !got.until.Equal(since.Add(time.Hour)) {
		t.Errorf("got %+v", got)
	}
}

func TestGuardDoesNotCountIncidentalKeys(t *testing.T) {
	w := newWorld(3)
	w.source.AlwaysPresent = func(k plan.Key) bool { return k == key(2) }
	w.listWithout(0, 2)
	if !w.held(0) {
		t.Error("the incidental key hid a total loss")
	}
}
