package backends

import (
	"math"
	"slices"
)

// This file turns weights into numbers of endpoints.

// offer is a backend with a positive weight, and how many endpoints it could list.
type offer struct{ weight, ready int }

// apportion returns how many endpoints to list of each offer, which must have one. Each gets at least one,
// and all together no fewer than least, as far as they have them. Within that, the least traffic goes to
// another backend than the weights ask for. Among equal choices it lists the most.
func apportion(offers []offer, least int) (best []int) {
	counts := slices.Repeat([]int{1}, len(offers))
	bestTotal, bestError := 1, 0
	for total := len(offers); ; total++ {
		next := nextInLine(offers, counts)
		if total >= least || next < 0 {
			closest := balanced(offers, counts, total)
			// The errors are fractions of different totals.
			if e := errorOf(offers, closest, total); best == nil || e*bestTotal <= bestError*total {
				best, bestTotal, bestError = closest, total, e
			}
		}
		if next < 0 {
			return best
		}
		counts[next]++
	}
}

func largest(offers []offer) int {
	return slices.MaxFunc(offers, func(a, b offer) int { return a.ready - b.ready }).ready
}

func totalWeight(offers []offer) (sum int) {
	for _, o := range offers {
		sum += o.weight
	}
	return sum
}

// nextInLine returns the offer that gets the next endpoint by the Sainte-Laguë method, or -1 if none has
// another. What one backend can't take thus goes to the others in the ratio of their weights.
func nextInLine(offers []offer, counts []int) int {
	next := -1
	for i, o := range offers {
		if counts[i] < o.ready && (next < 0 || o.weight*(2*counts[next]+1) > offers[next].weight*(2*counts[i]+1)) {
			next = i
		}
	}
	return next
}

// surplus returns how many endpoints an offer has beyond its share of total, multiplied by sum, which is
// that of all weights. That keeps it a whole number, so equal choices compare as equal.
func (o offer) surplus(count, total, sum int) int { return count*sum - o.weight*total }

func errorOf(offers []offer, counts []int, total int) (e int) {
	sum := totalWeight(offers)
	for i, o := range offers {
		e += max(0, o.surplus(counts[i], total, sum))
	}
	return e
}

// balanced returns a copy of counts in which no endpoint could go to another offer and lessen the error.
// With three or more offers, the Sainte-Laguë method can be one endpoint away from that.
func balanced(offers []offer, counts []int, total int) []int {
	counts = slices.Clone(counts)
	sum := totalWeight(offers)
	for {
		var from, to, most, least int
		for i, o := range offers {
			surplus := o.surplus(counts[i], total, sum)
			if counts[i] > 1 && surplus > most {
				from, most = i, surplus
			}
			if counts[i] < o.ready && surplus < least {
				to, least = i, surplus
			}
		}
		if most == 0 || least == 0 || most-least <= sum {
			return counts
		}
		counts[from]--
		counts[to]++
	}
}

// differsByMuch reports whether a share is over five percentage points from the one asked for. A canary
// that gets over twice its share counts too, from one point.
func differsByMuch(requested, reached float64) bool {
	const roundingError = 1e-9
	difference := math.Abs(reached-requested) - roundingError
	return difference > 0.05 || reached > 2*requested && difference > 0.01
}

// needed returns the fewest ready endpoints with which each offer would come close to its share. That is
// within a twentieth of the share, or one percentage point if that is less.
func needed(offers []offer) []int {
	least, sum := largest(offers), totalWeight(offers)
	unlimited := make([]offer, len(offers))
	for i, o := range offers {
		unlimited[i] = offer{o.weight, math.MaxInt}
	}
	counts := slices.Repeat([]int{1}, len(offers))
	for total := len(offers); ; total++ {
		isClose := total >= least
		for i, o := range offers {
			requested := float64(o.weight) / float64(sum)
			// The lower bound keeps a tiny weight from asking for a million endpoints.
			tolerance := min(max(requested/20, 0.0005), 0.01)
			isClose = isClose && math.Abs(float64(counts[i])/float64(total)-requested) <= tolerance
		}
		if isClose {
			return counts
		}
		counts[nextInLine(unlimited, counts)]++
	}
}
