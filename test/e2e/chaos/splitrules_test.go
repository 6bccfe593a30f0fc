package chaos

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

// This file restates what a Service with backends may list. Which endpoints make up a share is the
// daemon's choice, so its model has rules where the others have a list.

// standby is the weight of a backend that stands by.
const standby = -1

// weight is one entry of the annotation.
type weight struct {
	backend string
	value   int
}

func (w weight) String() string {
	if w.value == standby {
		return w.backend + "=standby"
	}
	return w.backend + "=" + strconv.Itoa(w.value)
}

// offer is a backend as the test's model has it.
type offer struct {
	weight
	missing, drained bool
	// ready has the addresses with their ports, as the split Service must list them.
	ready sets.Set[string]
}

// offers are the backends of one Service.
type offers []offer

// readyOf returns the ready ones among a service's Endpoints.
func readyOf(endpoints []string) sets.Set[string] {
	ready := sets.New[string]()
	for _, e := range endpoints {
		if listener, isReady := strings.CutSuffix(e, " ready=true"); isReady {
			ready.Insert(listener)
		}
	}
	return ready
}

// given completes the model of a split Service with the endpoints that the daemon has chosen, and with
// the rules that they break. Any other model stays as it is.
func (s service) given(got service) service {
	if s.offers != nil {
		s.Endpoints, s.BrokenRules = got.Endpoints, s.offers.brokenBy(readyOf(got.Endpoints), got.fallbacks)
	}
	return s
}

func (all offers) where(keep func(offer) bool) offers {
	return slices.DeleteFunc(slices.Clone(all), func(o offer) bool { return !keep(o) })
}

func (all offers) ready() sets.Set[string] {
	ready := sets.New[string]()
	for _, o := range all {
		ready = ready.Union(o.ready)
	}
	return ready
}

// serving returns the backends that must get traffic. A drained one does only as the last resort.
func (all offers) serving() offers {
	for _, drained := range []bool{false, true} {
		able := all.where(func(o offer) bool { return o.drained == drained && o.ready.Len() > 0 })
		if weighted := able.where(func(o offer) bool { return o.value > 0 }); len(weighted) > 0 {
			return weighted
		}
		if standbys := able.where(func(o offer) bool { return o.value == standby }); len(standbys) > 0 {
			return standbys
		}
	}
	return nil
}

// brokenBy judges the endpoints that are listed as ready, and those that kube-proxy falls back on.
func (all offers) brokenBy(listed sets.Set[string], fallbacks []string) (broken []string) {
	complain := func(format string, args ...any) { broken = append(broken, fmt.Sprintf(format, args...)) }
	serving := all.serving()
	if extra := listed.Difference(serving.ready()); extra.Len() > 0 {
		complain("%v are ready, and no backend that may serve offers them", sets.List(extra))
	}
	withheld := all.where(func(o offer) bool { return o.value == 0 }).ready().
		Difference(all.where(func(o offer) bool { return o.value != 0 }).ready())
	if withheld.HasAny(fallbacks...) {
		complain("kube-proxy would fall back on a backend with the weight 0, among %v", fallbacks)
	}
	var counts []int
	for _, o := range serving {
		count := listed.Intersection(o.ready).Len()
		counts = append(counts, count)
		if count == 0 || o.value == standby && count < o.ready.Len() {
			complain("%v has %d of its %d ready endpoints listed", o.weight, count, o.ready.Len())
		}
		if listed.Len() < o.ready.Len() {
			complain("%d are listed in all, and %v alone has %d ready", listed.Len(), o.weight, o.ready.Len())
		}
	}
	if len(broken) == 0 && len(serving) > 0 && serving[0].value != standby {
		if better := serving.betterThan(counts, nil); better != nil {
			complain("the serving backends list %v, and %v is closer to the weights, or as close with more",
				counts, better)
		}
	}
	if len(broken) > 0 {
		complain("listed: %v; offered: %v", sets.List(listed), all)
	}
	return broken
}

// betterThan tries all allowed numbers of endpoints that begin with start, and returns some that beat counts.
func (all offers) betterThan(counts, start []int) []int {
	if len(start) < len(all) {
		for count := range all[len(start)].ready.Len() {
			if better := all.betterThan(counts, append(slices.Clip(start), count+1)); better != nil {
				return better
			}
		}
		return nil
	}
	if slices.ContainsFunc(all, func(o offer) bool { return sum(start) < o.ready.Len() }) {
		return nil
	}
	gain := all.distance(counts)*sum(start) - all.distance(start)*sum(counts)
	if gain > 0 || gain == 0 && sum(start) > sum(counts) {
		return start
	}
	return nil
}

// distance adds up how far each share is from its weight's. To stay a whole number, it is multiplied
// by the sum of the weights and by that of the counts.
func (all offers) distance(counts []int) (distance int) {
	weights := 0
	for _, o := range all {
		weights += o.value
	}
	for i, o := range all {
		off := counts[i]*weights - o.value*sum(counts)
		distance += max(off, -off)
	}
	return distance
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}

func (o offer) String() string {
	return fmt.Sprintf("{%v missing=%t drained=%t %v}", o.weight, o.missing, o.drained, sets.List(o.ready))
}

// TestRulesOfASplit shows that the model can fail. Each letter is an endpoint.
func TestRulesOfASplit(t *testing.T) {
	letters := func(text string) sets.Set[string] { return sets.New(strings.Split(text, "")...) }
	of := func(value int, ready string) offer { return offer{weight: weight{"web", value}, ready: letters(ready)} }
	drained := of(90, "ab")
	drained.drained = true
	for name, c := range map[string]struct {
		offers offers
		right  string
		wrong  []string
	}{
		"even":             {offers{of(1, "ab"), of(1, "xy")}, "abxy", []string{"", "ab", "ax", "abx", "abxyz"}},
		"uneven":           {offers{of(3, "abc"), of(1, "xyz")}, "abcy", []string{"axyz", "abx", "abcxyz"}},
		"not too few":      {offers{of(1, "abcd"), of(1, "x")}, "abdx", []string{"ax", "abcd", "abcdx"}},
		"zero":             {offers{of(0, "ab"), of(1, "")}, "", []string{"a"}},
		"standby waits":    {offers{of(1, "a"), of(standby, "xy")}, "a", []string{"ax", "xy"}},
		"standby serves":   {offers{of(1, ""), of(standby, "xy")}, "xy", []string{"", "x"}},
		"drained":          {offers{drained, of(standby, "x")}, "x", []string{"ab", "abx"}},
		"drained but last": {offers{drained, of(0, "x")}, "ab", []string{"", "x"}},
	} {
		if broken := c.offers.brokenBy(letters(c.right), nil); broken != nil {
			t.Errorf("%s: %q is refused: %v", name, c.right, broken)
		}
		for _, wrong := range c.wrong {
			if c.offers.brokenBy(letters(wrong), nil) == nil {
				t.Errorf("%s: %q is accepted", name, wrong)
			}
		}
	}
	if (offers{of(0, "a"), of(1, "x")}).brokenBy(letters("x"), []string{"a"}) == nil {
		t.Error("a fallback on the weight 0 is accepted")
	}
}
