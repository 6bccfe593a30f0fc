package guard

import (
	"strconv"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// world is a source and its output, with keys that are numbers.
type world struct {
	*Guard
	listed  sets.Set[Key]
	output  map[Key]Output
	cluster string
}

func key(n int) Key { return Key{Name: strconv.Itoa(n)} }

func (w *world) Keys() sets.Set[Key] { return sets.KeySet(w.output) }
func (w *world) Total() int          { return len(w.output) }
func (w *world) Of(key Key) Output   { return w.output[key] }

func newWorld(objects int) *world {
	w := &world{listed: sets.New[Key](), output: map[Key]Output{}, cluster: "first"}
	w.Guard = New(Config{
		Inventory: w, HoldFor: time.Hour, Working: func(Key) bool { return false },
		ClusterID: func() string { return w.cluster },
		Presence: func(key Key) Presence {
			if w.listed.Has(key) {
				return Present
			}
			return Missing
		},
	})
	w.add(0, objects)
	w.ObservePlanned(key(0))
	return w
}

func (w *world) add(from, to int) {
	for n := from; n < to; n++ {
		w.listed.Insert(key(n))
		w.output[key(n)] = Output{Count: 1, ClusterID: w.cluster}
	}
}

// listWithout is a list that lacks some keys.
func (w *world) listWithout(from, to int) {
	w.BeforeList()
	for n := from; n < to; n++ {
		w.listed.Delete(key(n))
	}
}

func (w *world) held(n int) bool { return w.Decide(key(n), time.Now()).Active(time.Now()) }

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
			hold := w.Decide(key(n), now)
			if _, err := w.Authorize(t.Context(), Removal{Key: key(n), Confirm: answers(true, nil)}, now); err != nil {
				t.Fatal(err)
			}
			if hold.Active(now) != test.held || w.held(n) != test.heldIfNotFound || hold.Active(now.Add(time.Hour)) {
				t.Errorf("%+v: key %d has the hold %+v", test, n, hold)
			}
			if !test.held { // The last of several to go must not count as all.
				delete(w.output, key(n))
				w.ForgetIfEmpty(key(n))
			}
		}
	}
}

func TestGuardPassesRemovalsThatArrivedAsEvents(t *testing.T) {
	w := newWorld(10)
	w.listWithout(0, 10)
	if !w.held(0) {
		t.Fatal("a total loss was not held")
	}
	w.ObserveEvent(key(0)) // Its event was merely late.
	if w.held(0) || !w.held(1) {
		t.Error("an event must free its own key and no other")
	}
}

func TestGuardIgnoresAnEarlierEventOfAKeyThatStayed(t *testing.T) {
	w := newWorld(10)
	w.ObserveEvent(key(0))
	w.listWithout(0, 10)
	if !w.held(0) {
		t.Error("an update counted as an observed delete")
	}
}

func TestGuardDecidesOnEachListByItself(t *testing.T) {
	w := newWorld(20)
	w.listWithout(0, 12)
	w.held(0)
	w.listWithout(12, 13)
	if w.held(12) || !w.held(0) {
		t.Error("a later single removal must pass while the hold goes on")
	}
	w.add(0, 1)
	w.ObservePlanned(key(0))
	w.listWithout(0, 1)
	if w.held(0) {
		t.Error("a key that came back has kept its hold")
	}
}

func TestGuardKeepsTheClockOfAnEarlierLeader(t *testing.T) {
	w, since := newWorld(20), time.Now().Add(-time.Minute)
	w.output[key(0)] = Output{Count: 1, HeldSince: since}
	w.listWithout(0, 1)
	if got := w.Decide(key(0), time.Now()); !got.Until.Equal(since.Add(time.Hour)) {
		t.Errorf("got %+v", got)
	}
}

func TestGuardDoesNotCountKeysThatAreAlwaysPresent(t *testing.T) {
	w := newWorld(3)
	w.AlwaysPresent = func(k Key) bool { return k == key(2) }
	w.listWithout(0, 2)
	if !w.held(0) {
		t.Error("that key hid a total loss")
	}
}

func TestGuardHoldsWhatAnotherClusterLacks(t *testing.T) {
	for cluster, want := range map[string]bool{"first": false, "second": true, "": false} {
		w := newWorld(4)
		w.cluster, w.HoldFor = cluster, Forever
		w.listWithout(0, 1)
		if hold := w.Decide(key(0), time.Now()); hold.Active(time.Now().AddDate(1, 0, 0)) != want ||
			hold.Replaced != want || hold.Tentative {
			t.Errorf("in the cluster %q: got %+v", cluster, hold)
		}
	}
}
