package guard

import (
	"maps"
	"math"
	"slices"
	"testing"
)

func TestLimitRefusesGrowthAndOffersFreedRoom(t *testing.T) {
	used := map[string]int{"east": 2}
	limit := NewLimit[string](3, func(source string) int { return used[source] })
	got := []bool{
		limit.Admit("a", "east", 1), limit.Admit("b", "east", 1), limit.Admit("c", "east", 1),
		limit.Admit("old", "east", 0), limit.Admit("d", "north", 3),
	}
	if !slices.Equal(got, []bool{true, false, false, true, true}) {
		t.Fatalf("admitted %v", got)
	}
	used["east"]++
	limit.Release("a")
	if retry := limit.TakeRefused("east", "a"); len(retry) > 0 {
		t.Errorf("%v are offered room at the limit", retry)
	}
	limit.SetRefused("c", nil)
	if refused := limit.Refused(); !maps.Equal(refused, map[string]int{"east": 1}) {
		t.Errorf("refused: %v", refused)
	}
	used["east"]--
	if retry := limit.TakeRefused("east", "b"); len(retry) > 0 {
		t.Errorf("the refused owner requeues %v", retry)
	}
	if retry := limit.TakeRefused("east", "old"); !slices.Equal(retry, []string{"b"}) {
		t.Errorf("%v are offered the freed room", retry)
	}
}

func TestLimitFits(t *testing.T) {
	for _, test := range []struct {
		max, used, growth, slack int
		want                     bool
	}{
		{max: 10, used: 4, growth: 6, want: true},
		{max: 10, used: 4, growth: 7},
		{max: 10, used: 4, growth: 7, slack: 1, want: true},
		{max: 10, used: 20, growth: 0, want: true},
		{max: math.MaxInt, used: 1, growth: 5, slack: math.MaxInt / 10, want: true},
	} {
		limit := NewLimit[string](test.max, func(string) int { return test.used })
		if got := limit.Fits("web", "east", test.growth, test.slack); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}

func TestAReservationCountsOnlyAgainstOthers(t *testing.T) {
	limit := NewLimit[string](10, func(string) int { return 0 })
	if !limit.Reserve("web", map[string]int{"east": 8}, 0) {
		t.Fatal("8 of 10 don't fit")
	}
	if !limit.Fits("web", "east", 10, 0) || limit.Fits("db", "east", 3, 0) {
		t.Error("the reservation should leave 10 for its owner, and 2 for another")
	}
}
