package backends

import (
	"math/big"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestApportion(t *testing.T) {
	for name, test := range map[string]struct {
		offers []offer
		want   []int
	}{
		"90 to 10":                      {[]offer{{90, 10}, {10, 10}}, []int{9, 1}},
		"no overloaded pair":            {[]offer{{50, 30}, {50, 1}}, []int{29, 1}},
		"the most among equal choices":  {[]offer{{1, 10}, {1, 7}}, []int{7, 7}},
		"one backend":                   {[]offer{{3, 5}}, []int{5}},
		"the smallest share":            {[]offer{{99, 3}, {1, 3}}, []int{3, 1}},
		"an exact canary":               {[]offer{{99, 120}, {1, 5}}, []int{119, 1}},
		"the rest goes by the weights":  {[]offer{{80, 1}, {19, 101}, {1, 100}}, []int{1, 95, 5}},
		"a tiny weight distorts little": {[]offer{{1000, 10}, {1000, 5}, {1, 10}}, []int{6, 5, 1}},
		"the limits": {
			[]offer{{maxWeight, 300_000}, {maxWeight, 300_000}, {1, 1}}, []int{300_000, 300_000, 1},
		},
	} {
		if got := apportion(test.offers, largest(test.offers)); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func drawOffers(t *rapid.T, mostReady int) []offer {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) offer {
		return offer{rapid.IntRange(1, 100).Draw(t, "weight"), rapid.IntRange(1, mostReady).Draw(t, "ready")}
	}), 1, 4).Draw(t, "offers")
}

func sum(counts []int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}

// distance adds up how far each share is from the one asked for.
func distance(offers []offer, counts []int) *big.Rat {
	all := new(big.Rat)
	for i, o := range offers {
		reached := big.NewRat(int64(counts[i]), int64(sum(counts)))
		requested := big.NewRat(int64(o.weight), int64(totalWeight(offers)))
		all.Add(all, reached.Abs(reached.Sub(reached, requested)))
	}
	return all
}

func TestNoOtherCountsComeCloserOrListMore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		offers := drawOffers(t, 8)
		got := apportion(offers, largest(offers))
		for i, o := range offers {
			if got[i] < 1 || got[i] > o.ready || sum(got) < o.ready {
				t.Fatalf("%v breaks a rule", got)
			}
		}
		var try func(counts []int)
		try = func(counts []int) {
			if len(counts) < len(offers) {
				for count := range offers[len(counts)].ready {
					try(append(counts, count+1))
				}
				return
			}
			order := distance(offers, counts).Cmp(distance(offers, got))
			if sum(counts) >= largest(offers) && (order < 0 || order == 0 && sum(counts) > sum(got)) {
				t.Fatalf("%v is better than %v", counts, got)
			}
		}
		try(nil)
	})
}

func TestFollowingTheAdviceClosesTheGap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		offers := drawOffers(t, 40)
		for i, count := range needed(offers) {
			offers[i].ready = max(offers[i].ready, count)
		}
		counts := apportion(offers, largest(offers))
		for i, o := range offers {
			if differsByMuch(float64(o.weight)/float64(totalWeight(offers)), float64(counts[i])/float64(sum(counts))) {
				t.Fatalf("%v still gives %v", offers, counts)
			}
		}
	})
}
