// Package chaos runs one daemon with every controller through a seeded storm of
// faults and source changes. It checks that each round ends at exactly the
// expected state, and that no wrong Service is reported as healthy and synced
// for more than a minute meanwhile.
//
// To add a controller, implement source and list it in newWorld.
package chaos

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/svcbridge/svcbridge/test/lab"
)

var (
	seed       = flag.Uint64("chaos.seed", 1, "decides the faults and the changes, though not their timing; 0 picks one")
	faultCount = flag.Int("chaos.faults", 60, "the least number of faults to inject")
	alone      = flag.String("chaos.alone", "", "inject only the faults whose names match this `regexp`, each once and in a round of its own")
)

const (
	// faultsPerRound overlap, until all are healed and the state is checked.
	faultsPerRound = 20
	// maxPause lets a fault meet the daemon at any point of its work.
	maxPause = 100 * time.Millisecond
	// lastingEvery is how many rounds of overlapping faults there are for each one
	// that leaves them in place, which can take half a minute.
	lastingEvery = 10
	// slowEvery is how many decks there are for each one that has the slow faults.
	slowEvery = 4
)

func TestChaos(t *testing.T) {
	if *seed == 0 {
		*seed = rand.Uint64()
	}
	t.Logf("repeat with: make soak SEED=%d FAULTS=%d", *seed, *faultCount)
	w := newWorld(t, rand.New(rand.NewPCG(*seed, 0)))
	w.converge()

	r := &run{world: w, start: time.Now(), injected: map[string]int{}}
	if *alone == "" {
		r.playAll()
	} else {
		chosen := lab.Must(regexp.Compile(*alone))(t)
		for _, f := range w.faults() {
			if chosen.MatchString(f.name) {
				r.playAlone(f)
			}
		}
	}
	w.expectRest()

	t.Log(r.summary())
	if w.compared == 0 {
		t.Error("no Service lived through a round, so no ClusterIP was compared")
	}
}

// run plays rounds, and counts what they did.
type run struct {
	*world
	start                   time.Time
	injected                map[string]int
	faults, rounds, lasting int
	slowest                 time.Duration
}

func (r *run) playAll() {
	rounds := slices.Collect(slices.Chunk(r.schedule(r.world.faults(), *faultCount), faultsPerRound))
	singles := r.schedule(r.hardToNotice(), len(rounds))
	for i, round := range rounds {
		r.inject(round...)
		if i%lastingEvery == 0 {
			r.leaveInPlace()
		}
		r.finish()
		// Recovery from an outage rechecks every key, which hides a missed event.
		// In a round without one, only events can put things right.
		r.inject(r.tampering()...)
		r.finish()
		r.playAlone(singles[i])
	}
	if *faultCount >= deckSize {
		for _, f := range r.world.faults() {
			if r.injected[f.name] == 0 {
				r.t.Errorf("the fault %q was never dealt; keep the weights' sum at %d", f.name, deckSize)
			}
		}
	}
}

// playAlone gives a fault a round of its own. Among many faults one makes a
// source unhealthy, which excuses whatever the others have made wrong.
func (r *run) playAlone(f fault) {
	r.inject(f)
	time.Sleep(f.takesEffect)
	for _, s := range r.sources {
		r.changeIn(s)
		r.changeIn(s)
	}
	r.leaveInPlace()
	r.finish()
}

func (r *run) inject(faults ...fault) {
	for _, f := range faults {
		r.note("%s", f.name)
		f.inject()
		r.publish()
		r.injected[f.name]++
		r.faults++
		for range 2 + r.random.IntN(3) {
			r.change()
		}
		time.Sleep(time.Duration(r.random.Int64N(int64(maxPause))))
	}
}

// leaveInPlace heals nothing until each Service is right or the status says that
// it may not be. Faults that are healed within seconds could never fail the monitor.
func (r *run) leaveInPlace() {
	r.note("the faults stay")
	since := time.Now()
	r.eventually(func() error { return r.monitor.truthfulSince(since) })
	r.lasting++
}

func (r *run) finish() {
	r.slowest = max(r.slowest, r.converge())
	r.rounds++
}

func (r *run) summary() string {
	text := fmt.Sprintf("seed %d: %d faults and %d source changes in %v\n", *seed, r.faults, r.changes, time.Since(r.start).Round(time.Second))
	for _, name := range slices.Sorted(maps.Keys(r.injected)) {
		text += fmt.Sprintf("%6d  %s\n", r.injected[name], name)
	}
	return text + fmt.Sprintf("converged %d times of %[1]d, at worst in %v; %d ClusterIPs compared, none changed; %d foreign objects, none written\n%d rounds left their faults in place; %v",
		r.rounds, r.slowest.Round(100*time.Millisecond), r.compared, len(r.foreign), r.lasting, r.monitor)
}

// schedule deals from shuffled decks. The first has every kind of fault.
func (w *world) schedule(kinds []fault, count int) []fault {
	var dealt []fault
	for n := 0; len(dealt) < count; n++ {
		var deck []fault
		for _, f := range kinds {
			if !f.slow || n%slowEvery == 0 {
				deck = append(deck, slices.Repeat([]fault{f}, f.weight)...)
			}
		}
		w.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		dealt = append(dealt, deck...)
	}
	return dealt[:count]
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
