package guard

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
)

const (
	// few is how many objects a list may remove without a hold, unless they are all of the
	// source's objects.
	few = 5
	// Forever is the duration of a hold that doesn't end.
	Forever time.Duration = -1
)

// Key names the thing that owns some output.
type Key = cache.ObjectName

// Output describes what exists for one key.
type Output struct {
	Count int
	// HeldSince is when an earlier leader began to hold its removal, or zero.
	HeldSince time.Time
	// ClusterID is that of the cluster that last had the key, or "".
	ClusterID string
}

// Inventory is the output of one source.
type Inventory interface {
	Keys() sets.Set[Key]
	Of(Key) Output
	// Total is the sum of all counts.
	Total() int
}

// Presence says whether a source has a key.
type Presence int

// A key is Missing if the source simply lacks it, which a wrong selector can cause. It has
// Ended if something was seen that ends it, such as an expired timer.
const (
	Present Presence = iota
	Missing
	Ended
)

// Config connects a Guard to a source and its output.
type Config struct {
	Inventory
	Presence func(Key) Presence
	// Working reports whether a worker may be creating a key's output just now.
	Working func(Key) bool
	// ClusterID returns the ID of the cluster that the source is now, or "".
	ClusterID func() string
	// AlwaysPresent, if set, reports the keys that a source always has. They are not
	// counted, or a total loss would look partial.
	AlwaysPresent func(Key) bool
	HoldFor       time.Duration
}

// Guard holds back a sudden mass absence. A wrong selector, a restore from an
// empty backup or a kubeconfig for the wrong cluster all look like a source
// that has deleted everything, and a consistent read agrees with them.
//
// A key whose removal arrived as a watch event may go. For any other, the guard
// counts all keys that are missing, and decides on them together.
type Guard struct {
	Config

	mu      sync.Mutex
	started bool
	// baseline is how many objects there were before the latest list. A loss is measured
	// against it, so that objects added since then don't make the loss look smaller.
	baseline        int
	observedDeletes sets.Set[Key]
	decisions       map[Key]Hold
}

// Hold is the decision on a missing key. The zero value lets its output go.
type Hold struct {
	Since time.Time
	// Until is zero if the hold never ends.
	Until time.Time
	// EndsOnNotFound means that the output may go if the source answers NotFound for the key.
	EndsOnNotFound bool
	// Tentative means that the source has not been asked for that answer yet.
	Tentative bool
	// Replaced means that the output came from another cluster than the source is now.
	Replaced bool
}

// Active reports whether the output must stay.
func (h Hold) Active(now time.Time) bool {
	return !h.Since.IsZero() && (h.Until.IsZero() || now.Before(h.Until))
}

// New returns a guard that has seen nothing yet.
func New(config Config) *Guard {
	return &Guard{Config: config, observedDeletes: sets.New[Key](), decisions: map[Key]Hold{}}
}

// BeforeList is called before a full list replaces what is known of the source.
func (g *Guard) BeforeList() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.recordBaseline()
}

// start records the baseline before a new leader's first write, since that
// leader treats its cache as a fresh list.
func (g *Guard) start() {
	if !g.started {
		g.started = true
		g.recordBaseline()
	}
}

// recordBaseline counts the objects that are neither held nor about to be deleted.
func (g *Guard) recordBaseline() {
	g.baseline = g.Total()
	for key := range g.observedDeletes.Union(sets.KeySet(g.decisions)) {
		g.baseline -= g.Of(key).Count
	}
}

// ObserveEvent is called for each watch event of a key. If the event removed the key, its
// output may go without a hold.
func (g *Guard) ObserveEvent(key Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.forget(key)
	// Check Working first: a worker records its output before it finishes, so one
	// of the two checks sees it.
	if (g.Working(key) || g.Of(key).Count > 0) && g.Presence(key) != Present {
		g.observedDeletes.Insert(key)
	}
}

// ObservePlanned is called when a key was planned, and ends its hold if it is back.
func (g *Guard) ObservePlanned(key Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	// That plan may be older than the latest event, so the source is asked again.
	g.start()
	if g.knows(key) && g.Presence(key) == Present {
		g.forget(key)
	}
}

// ForgetIfEmpty forgets a key that has no output. No worker may be creating any.
func (g *Guard) ForgetIfEmpty(key Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.knows(key) && g.Of(key).Count == 0 {
		g.forget(key)
	}
}

func (g *Guard) knows(key Key) bool {
	_, decided := g.decisions[key]
	return decided || g.observedDeletes.Has(key)
}

func (g *Guard) forget(key Key) {
	g.observedDeletes.Delete(key)
	delete(g.decisions, key)
}

// Decide says whether a missing key's output must stay. Asking again gives the
// same answer, so a planner may call it.
func (g *Guard) Decide(key Key, now time.Time) Hold {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.start()
	if g.Of(key).Count == 0 {
		return Hold{}
	}
	if !g.knows(key) {
		g.decideMissing(now)
	}
	return g.decisions[key]
}

// decideMissing decides on all missing keys that have no decision yet. They are held if
// they are all of the source's objects, or more than few and more than half.
func (g *Guard) decideMissing(now time.Time) {
	missing, lost, had := g.countMissing()
	var common Hold
	if lost > few && lost*2 > had || lost > 0 && lost >= had {
		common = g.holdFrom(now)
		common.EndsOnNotFound = lost <= few
		common.Tentative = common.EndsOnNotFound
	}
	for _, key := range missing {
		hold, output, id := common, g.Of(key), g.ClusterID()
		replaced := output.ClusterID != "" && id != "" && output.ClusterID != id
		if !output.HeldSince.IsZero() {
			hold = g.holdFrom(output.HeldSince) // An earlier leader's hold goes on, with its clock.
		} else if replaced {
			hold = g.holdFrom(now)
		}
		hold.Replaced = replaced
		g.decisions[key] = hold
	}
}

// countMissing returns the undecided keys that are missing, how many objects
// they have, and how many objects there were before.
func (g *Guard) countMissing() (missing []Key, lost, had int) {
	had, kept := g.baseline, 0
	for key := range g.Keys() {
		count := g.Of(key).Count
		if count == 0 || g.knows(key) {
			continue
		}
		absent := g.Presence(key) == Missing
		if absent {
			missing = append(missing, key)
		}
		switch {
		case g.AlwaysPresent != nil && g.AlwaysPresent(key):
			had -= count
		case absent:
			lost += count
		default:
			kept += count
		}
	}
	return missing, lost, min(had, lost+kept)
}

func (g *Guard) holdFrom(since time.Time) Hold {
	if g.HoldFor == Forever {
		return Hold{Since: since}
	}
	return Hold{Since: since, Until: since.Add(g.HoldFor)}
}
