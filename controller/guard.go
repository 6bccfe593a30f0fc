package controller

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// fewServices is how many Services a listing may remove unquestioned, unless
// they are all that there was.
const fewServices = 5

// inventory is what the guard and the quota need to know of the writer.
type inventory interface {
	Services(meta.Origin) []*corev1.Service
	Keys(meta.Producer) sets.Set[plan.Key]
	Count(meta.Producer) int
}

// guard holds back a sudden mass absence. A wrong selector, a restore from an
// empty backup or a kubeconfig for the wrong cluster all look like a source
// that has deleted everything, and a consistent read agrees with them.
//
// A key whose removal was seen as a watch event passes. For any other, the
// guard takes a census of all that are missing, and rules on them together.
type guard struct {
	source Source
	output inventory
	hold   time.Duration
	// working reports whether a worker may be creating a key's output just now.
	working func(plan.Key) bool

	mu      sync.Mutex
	started bool
	// before is how many Services there were ahead of the latest listing. Those
	// added since must not make the loss look smaller.
	before    int
	witnessed sets.Set[plan.Key]
	rulings   map[plan.Key]ruling
}

// ruling says whether a missing key's Services stay. The zero value lets them go.
type ruling struct {
	since time.Time
	// until is zero if the hold never ends.
	until time.Time
	// unlessNotFound lets them go if the source has no such object at all.
	unlessNotFound bool
	// replaced is true if they came from another cluster than the source is now.
	replaced bool
}

func (r ruling) holds(now time.Time, notFound bool) bool {
	return !r.since.IsZero() && (r.until.IsZero() || now.Before(r.until)) && (!r.unlessNotFound || !notFound)
}

func newGuard(source Source, output inventory, hold time.Duration, working func(plan.Key) bool) *guard {
	return &guard{source: source, output: output, hold: hold, working: working, witnessed: sets.New[plan.Key](), rulings: map[plan.Key]ruling{}}
}

// begin is called before any work. To a new leader, all is one listing.
func (g *guard) begin() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.started {
		g.started = true
		g.count()
	}
}

func (g *guard) beforeListing() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.count()
}

// count leaves out what is already on its way out or held.
func (g *guard) count() {
	g.before = g.output.Count(g.source.Producer)
	for key := range g.rulings {
		g.before -= len(g.services(key))
	}
	for key := range g.witnessed {
		g.before -= len(g.services(key))
	}
}

func (g *guard) services(key plan.Key) []*corev1.Service {
	return g.output.Services(meta.Origin{Producer: g.source.Producer, Key: key})
}

func (g *guard) isGone(key plan.Key) bool {
	return g.source.Health.State().Loaded && g.source.Plan(key, time.Now()).Verdict == plan.Gone
}

// witness is told of each change of a key that was seen to happen.
func (g *guard) witness(key plan.Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.forget(key)
	// In this order, as a worker that is done has left its output.
	if (g.working(key) || len(g.services(key)) > 0) && g.isGone(key) {
		g.witnessed.Insert(key)
	}
}

// present is told that a key was planned as wanted.
func (g *guard) present(key plan.Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	// That plan may be older than the latest event, so look again.
	if g.knows(key) && !g.isGone(key) {
		g.forget(key)
	}
}

// settle forgets a key that has no output, and is not about to get any.
func (g *guard) settle(key plan.Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.knows(key) && len(g.services(key)) == 0 {
		g.forget(key)
	}
}

func (g *guard) knows(key plan.Key) bool {
	_, ruled := g.rulings[key]
	return ruled || g.witnessed.Has(key)
}

func (g *guard) forget(key plan.Key) {
	g.witnessed.Delete(key)
	delete(g.rulings, key)
}

// rule decides on a key whose plan is Gone.
func (g *guard) rule(key plan.Key, now time.Time) ruling {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.services(key)) == 0 || g.witnessed.Has(key) {
		return ruling{}
	}
	if !g.knows(key) {
		g.census(now)
	}
	return g.rulings[key]
}

func (g *guard) census(now time.Time) {
	var missing []plan.Key
	lost, had, kept := 0, g.before, 0
	for key := range g.output.Keys(g.source.Producer) {
		n := len(g.services(key))
		if n == 0 || g.knows(key) {
			continue
		}
		planned := g.source.Plan(key, now)
		absent := planned.Verdict == plan.Gone && !planned.Certain
		if absent {
			missing = append(missing, key)
		}
		switch {
		case g.source.AlwaysPresent != nil && g.source.AlwaysPresent(key):
			had -= n
		case absent:
			lost += n
		default:
			kept += n
		}
	}
	had = min(had, lost+kept)

	var verdict ruling
	if lost > fewServices && lost*2 > had || lost > 0 && lost >= had {
		verdict = g.heldSince(now)
		verdict.unlessNotFound = lost <= fewServices
	}
	for _, key := range missing {
		r := verdict
		for _, svc := range g.services(key) {
			was, is := svc.Annotations[meta.AnnotationClusterID], g.source.clusterID()
			replaced := was != "" && is != "" && was != is
			if since, held := meta.HeldSince(svc); held {
				r = g.heldSince(since) // An earlier leader's ruling stands, with its clock.
			} else if replaced {
				r = g.heldSince(now)
			}
			r.replaced = replaced
		}
		g.rulings[key] = r
	}
}

func (g *guard) heldSince(since time.Time) ruling {
	r := ruling{since: since}
	if g.hold != Never {
		r.until = since.Add(g.hold)
	}
	return r
}
