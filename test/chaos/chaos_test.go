// Package chaos runs one daemon with every controller through a seeded storm of
// faults and source changes, and checks that it always ends at exactly the
// expected state.
//
// To add a controller, implement source and list it in newWorld.
package chaos

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var (
	seed       = flag.Uint64("chaos.seed", 1, "decides the faults and the changes, though not their timing; 0 picks one")
	faultCount = flag.Int("chaos.faults", 60, "the least number of faults to inject")
)

const (
	// faultsPerRound overlap, until all are healed and the state is checked.
	faultsPerRound = 20
	// maxPause lets a fault meet the daemon at any point of its work.
	maxPause = 100 * time.Millisecond
)

func TestChaos(t *testing.T) {
	if *seed == 0 {
		*seed = rand.Uint64()
	}
	t.Logf("repeat with: make soak SEED=%d FAULTS=%d", *seed, *faultCount)
	w := newWorld(t, rand.New(rand.NewPCG(*seed, 0)))
	w.converge()

	start, injected := time.Now(), map[string]int{}
	var faults, changes, rounds int
	var slowest time.Duration
	play := func(round []fault) {
		for _, f := range round {
			w.note("%s", f.name)
			f.inject()
			injected[f.name]++
			faults++
			for range 2 + w.random.IntN(3) {
				w.change()
				changes++
			}
			time.Sleep(time.Duration(w.random.Int64N(int64(maxPause))))
		}
		slowest = max(slowest, w.converge())
		rounds++
	}
	for round := range slices.Chunk(w.schedule(*faultCount), faultsPerRound) {
		play(round)
		// Recovery from an outage rechecks every key, which hides a missed event.
		// In a round without one, only events can put things right.
		play(w.tampering())
	}
	w.expectRest()

	summary := fmt.Sprintf("seed %d: %d faults and %d source changes in %v\n", *seed, faults, changes, time.Since(start).Round(time.Second))
	for _, name := range slices.Sorted(maps.Keys(injected)) {
		summary += fmt.Sprintf("%6d  %s\n", injected[name], name)
	}
	t.Logf("%sconverged %d times of %[2]d, at worst in %v; %d ClusterIPs compared, none changed; %d foreign objects, none written",
		summary, rounds, slowest.Round(100*time.Millisecond), w.compared, len(w.foreign))
	if w.compared == 0 {
		t.Error("no Service lived through a round, so no ClusterIP was compared")
	}
}

// schedule deals from shuffled decks, so that a run as long as one deck has
// every kind of fault.
func (w *world) schedule(count int) []fault {
	var deck, dealt []fault
	for _, f := range w.faults() {
		deck = append(deck, slices.Repeat([]fault{f}, f.weight)...)
	}
	for len(dealt) < count {
		w.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		dealt = append(dealt, deck...)
	}
	return dealt[:count]
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
