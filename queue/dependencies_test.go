package queue

import (
	"slices"
	"testing"
)

func TestDependenciesKeepNothingOfAKeyThatWasCleared(t *testing.T) {
	var d Dependencies[int, string]
	d.Set(1, []string{"a", "b"})
	d.Add(2, "b")
	if got := slices.Sorted(slices.Values(d.Dependents("b"))); !slices.Equal(got, []int{1, 2}) {
		t.Errorf("b has the dependents %v", got)
	}
	if before := d.Set(1, nil); !slices.Equal(before, []string{"a", "b"}) {
		t.Errorf("1 depended on %v", before)
	}
	if !slices.Equal(d.Keys(), []int{2}) || !slices.Equal(d.Dependents("b"), []int{2}) || len(d.dependents) != 1 {
		t.Errorf("left are %v and %v", d.names, d.dependents)
	}
}
