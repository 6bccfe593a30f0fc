package main

import (
	"slices"
	"testing"
)

func TestPairsAlternate(t *testing.T) {
	b := &bench{scope: scope{ctx: t.Context()}, options: options{runs: 3}}
	var floors []bool
	b.repeat(func(run int) { b.versus(run, func(floor bool) { floors = append(floors, floor) }) })
	if want := []bool{true, false, false, true, true, false}; !slices.Equal(floors, want) {
		t.Errorf("the floor's turns are %v, want %v", floors, want)
	}
}

func TestFailedScenarioKeepsItsRows(t *testing.T) {
	for name, fail := range map[string]func(*bench){
		"failure": func(b *bench) { b.Fatalf("broken") },
		"panic":   func(*bench) { percentile(nil, 50) },
	} {
		rows, err := scenario{name: name, run: func(b *bench) {
			b.record("first", []float64{1}, "")
			b.nested(func() { fail(b) })
		}}.measure(t.Context(), options{})
		if err == nil || len(rows) != 1 {
			t.Errorf("after a %s: %d rows and the error %v, want 1 row and an error", name, len(rows), err)
		}
	}
}
