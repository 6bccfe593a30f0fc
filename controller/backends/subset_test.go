package backends

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/svcbridge/svcbridge/test/lab"
)

func TestTheChoiceIsStableAndSpreadOverZones(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(rapid.IntRange(1, 30).Draw(t, "local"), rapid.IntRange(2, 30).Draw(t, "east"), 0,
			lab.WithPorts(lab.TCP("http", 80, 8080), lab.TCP("admin", 90, 9090)))
		f.web.UID = types.UID(rapid.String().Draw(t, "uid"))
		zones, east := rapid.IntRange(1, 3).Draw(t, "zones"), f.endpoints("east")
		for i := range east {
			east[i].Zone = new(fmt.Sprint(rapid.IntRange(1, zones).Draw(t, "zone")))
		}
		weights := fmt.Sprintf("local=100, east=%d", rapid.IntRange(1, 100).Draw(t, "weight"))
		f.apply(weights)
		for range rapid.IntRange(1, 10).Draw(t, "changes") {
			before := sets.New(f.ready("east")...)
			changed := &east[rapid.IntRange(0, len(east)-1).Draw(t, "endpoint")]
			wasReady := *changed.Conditions.Ready
			changed.Conditions.Ready = new(!wasReady)
			planned := f.replan()

			after := sets.New(f.ready("east")...)
			displaced := before.Difference(after).Delete(changed.Addresses[0])
			if after.Len() >= before.Len() && displaced.Len() > 1 ||
				wasReady && !before.Has(changed.Addresses[0]) && after.Len() == before.Len() && displaced.Len() > 0 {
				t.Fatalf("a change of %s has displaced %v", changed.Addresses[0], sets.List(displaced))
			}
			checkSpread(t, east, after)
			if diff := cmp.Diff(planned.Services, f.replan().Services); diff != "" {
				t.Fatalf("the next plan differs:\n%s", diff)
			}
			if len(f.written) != 2 {
				t.Fatalf("the ports have different endpoints, in %d slices", len(f.written))
			}
		}
	})
}

// checkSpread fails if a zone with an unused ready endpoint has two fewer in use than another.
func checkSpread(t *rapid.T, all []discoveryv1.Endpoint, used sets.Set[string]) {
	inUse := map[string]int{"": 0}
	for _, e := range all {
		if used.Has(e.Addresses[0]) {
			inUse[*e.Zone]++
		}
	}
	most := slices.Max(slices.Collect(maps.Values(inUse)))
	for _, e := range all {
		if *e.Conditions.Ready && !used.Has(e.Addresses[0]) && inUse[*e.Zone] < most-1 {
			t.Fatalf("the zones have %v in use, though %s has more", inUse, *e.Zone)
		}
	}
}

func TestReadersUseDifferentEndpoints(t *testing.T) {
	const readers = 200
	for name, firstReady := range map[string]int{"all are ready at once": 10, "one is ready before the others": 1} {
		uses := map[string]int{}
		for reader := range readers {
			f := newFixture(10, 10, 0)
			f.web.UID = types.UID(fmt.Sprint("uid-", reader))
			for ready := firstReady; ready <= 10; ready++ {
				setConditions(f.endpoints("east"), false, false, false)
				setConditions(f.endpoints("east")[:ready], true, true, false)
				f.apply("local=90, east=10")
			}
			uses[f.ready("east")[0]]++
		}
		if len(uses) < 10 || slices.Max(slices.Collect(maps.Values(uses))) > readers/4 {
			t.Errorf("%s: the endpoints have these numbers of readers: %v", name, uses)
		}
	}
}
