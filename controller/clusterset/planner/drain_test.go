package planner

import (
	"testing"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/meta"
)

func TestALocalDrain(t *testing.T) {
	states := map[string]func(*bench){
		"healthy":            func(*bench) {},
		"away":               func(b *bench) { b.cut("east", false) },
		"away since a start": func(b *bench) { b.cut("east", true) },
		"unlinked":           func(b *bench) { delete(b.in.Views, "east") },
	}
	for _, test := range []struct {
		name      string
		drain     report.Drain
		westReady int
		// own is true if east had asked for a drain itself.
		own           bool
		during, after string
	}{
		{"of the cluster", report.Drain{Source: "east"}, 1, false, "west", "east,west"},
		{"of the namespace", report.Drain{Source: "east", Namespace: "shop"}, 1, false, "west", "east,west"},
		{"of the Service", report.Drain{Source: "east", Namespace: "shop", Name: "web"}, 1, false, "west", "east,west"},
		{
			"of another Service", report.Drain{Source: "east", Namespace: "shop", Name: "db"}, 1, false, "east,west",
			"east,west",
		},
		{"of another source", report.Drain{Source: "north"}, 1, false, "east,west", "east,west"},
		{"of the last ready endpoints", report.Drain{Source: "east"}, 0, false, "east", "east"},
		{"beside the source's own", report.Drain{Source: "east"}, 1, true, "west", "west"},
	} {
		for state, enter := range states {
			t.Run(test.name+"/"+state, func(t *testing.T) {
				b := newBench("west", map[string]site{
					"west": inPlace(site{ready: test.westReady}, modeActive), "east": {ready: 1},
				})
				b.drain("east", test.own)
				b.run()
				enter(b)
				expect := func(want string, drains ...report.Drain) {
					t.Helper()
					b.in.LocalDrains = drains
					b.run()
					if b.serving() != want || meta.CountReady(b.in.Attached) > 0 != (want != "west") {
						t.Errorf("with %v, the merged Service has %q, want %q, and the one in place has %q",
							drains, b.serving(), want, roles(b.in.Attached))
					}
				}
				expect(test.during, test.drain)
				expect(test.after)
			})
		}
	}
}

// A slice of format 2 says that it is drained, and not by what.
func TestADrainOfAnEarlierReleaseHoldsWhileItsClusterIsAway(t *testing.T) {
	b := newBench("west", map[string]site{"west": {ready: 1}, "east": {ready: 1}})
	b.drain("east", true)
	b.run()
	for _, slice := range b.in.Slices {
		delete(slice.Annotations, meta.AnnotationDrainedBy)
	}
	b.cut("east", true)
	b.run()
	if b.serving() != "west" {
		t.Errorf("%s serve", b.serving())
	}
}
