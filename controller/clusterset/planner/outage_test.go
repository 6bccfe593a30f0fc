package planner

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/kube/meta"
)

const unansweredAfter = 2 * time.Minute

// checkPaths turns the path checks on. A path answers unless the returned map says otherwise.
func (b *bench) checkPaths() map[string]probe.PathState {
	paths := map[string]probe.PathState{}
	b.UnansweredAfter = unansweredAfter
	b.caches.Paths = func(remote string) probe.PathState { return cmp.Or(paths[remote], probe.PathAnswers) }
	return paths
}

func TestWhenAClusterIsWithdrawn(t *testing.T) {
	const (
		unset = time.Duration(-1)
		off   = probe.PathState("")
	)
	for _, test := range []struct {
		api           string
		path          probe.PathState
		failoverAfter time.Duration
		after         time.Duration
		withdrawn     bool
	}{
		{"up", probe.PathAnswers, unset, time.Hour, false},
		{"up", probe.PathLost, unset, 0, true},
		{"up", probe.PathNeverAnswered, time.Minute, time.Hour, false},
		{"away", probe.PathLost, unset, 0, true},
		{"away", probe.PathLost, 0, 0, true},
		{"away", probe.PathAnswers, unset, 24 * time.Hour, false},
		{"away", probe.PathAnswers, time.Minute, time.Minute, true},
		{"away", probe.PathNeverAnswered, unset, unansweredAfter - time.Second, false},
		{"away", probe.PathNeverAnswered, unset, unansweredAfter, true},
		{"away", probe.PathNeverAnswered, time.Minute, time.Minute, true},
		{"away", probe.PathNeverAnswered, time.Hour, time.Hour - time.Second, false},
		{"away", probe.PathNeverAnswered, 0, 24 * time.Hour, false},
		{"away", off, unset, 24 * time.Hour, false},
		{"away", off, time.Minute, time.Minute, true},
		{"unlinked", probe.PathLost, unset, 0, true},
		{"unlinked", probe.PathAnswers, unset, 24 * time.Hour, false},
		{"unlinked", probe.PathAnswers, time.Minute, time.Minute, true},
		{"unlinked", probe.PathNeverAnswered, unset, unansweredAfter, true},
	} {
		b := newBench("west", map[string]site{
			"west": inPlace(site{failover: "east,north"}, modeActive), "east": {ready: 1}, "north": {ready: 1},
		})
		paths := b.checkPaths()
		if test.failoverAfter != unset {
			b.FailoverAfter, b.UnansweredAfter = test.failoverAfter, 0
		}
		if test.path == off {
			b.caches.Paths = nil
		}
		b.run()
		paths["east"] = test.path
		switch test.api {
		case "away":
			b.cut("east", false)
		case "unlinked":
			delete(b.in.Views, "east")
		}
		if wakeAt := b.run().WakeAt; test.withdrawn && test.after > 0 && !wakeAt.Equal(epoch.Add(test.after)) {
			t.Errorf("%+v: the key wakes at %v", test, wakeAt)
		}
		want := "east east,north"
		if test.withdrawn {
			want = "north north"
		}
		expect := func(when string) {
			t.Helper()
			planned := b.run()
			if got := roles(b.in.Slices) + " " + roles(b.in.Attached); got != want ||
				strings.Contains(reasons(planned), probe.ReasonPathDown) {
				t.Errorf("%+v%s: %q serve with the problems %q, want %q", test, when, got, reasons(planned), want)
			}
		}
		b.now = b.now.Add(test.after)
		expect("")
		b.in.UnlinkedSince = func(string) time.Time { return b.now }
		b.cut("north", true)
		if test.api != "unlinked" {
			b.cut("east", true)
		}
		expect(", after a restart without the remotes")
	}
}

func TestTheLastReadyEndpointsStayAndAreReported(t *testing.T) {
	b := newBench("west", map[string]site{"west": {failover: "east,north"}, "east": {ready: 1}, "north": {ready: 1}})
	paths := b.checkPaths()
	expect := func(serving, problems string) {
		t.Helper()
		if got := reasons(b.run()); b.serving() != serving || got != problems {
			t.Errorf("%q serve with the problems %q, want %q and %q", b.serving(), got, serving, problems)
		}
	}
	expect("east", "")
	paths["east"], paths["north"] = probe.PathLost, probe.PathLost
	expect("east", probe.ReasonPathDown)

	// Any doubt is better than a path that is known to be lost.
	paths["north"] = probe.PathNeverAnswered
	b.cut("north", true)
	b.now = b.now.Add(unansweredAfter)
	expect("north", probe.ReasonPathDown)
	paths["north"], b.FailoverAfter = probe.PathAnswers, time.Second
	expect("north", "")

	b.in.Views["north"] = site{ready: 1}.view("north")
	b.drain("north", true)
	expect("north", "")
}

func TestAPathThatIsBackDoesNotWaitTwice(t *testing.T) {
	b := newBench("west", map[string]site{"west": {failover: "east,north"}, "east": {ready: 1}, "north": {ready: 1}})
	paths := b.checkPaths()
	b.run()
	paths["east"] = probe.PathLost
	b.run()
	delete(paths, "east")
	b.run()
	if b.serving() != "east" {
		t.Errorf("%q serve, want east", b.serving())
	}
}

func TestARestartedDaemonFailsOverToAStandbyThatIsAway(t *testing.T) {
	b := newBench("west", map[string]site{"west": {ready: 1, failover: LocalFirst}, "east": {ready: 2}})
	b.run()
	b.cut("east", true)
	b.run()
	b.in.Views["west"] = site{failover: LocalFirst}.view("west")
	b.run()
	if b.serving() != "east" || meta.CountReady(b.in.Slices) != 2 {
		t.Errorf("%q serve with %d endpoints, want east with 2", b.serving(), meta.CountReady(b.in.Slices))
	}
}

func TestALocalPodIsEvidenceForTheProbesInPlace(t *testing.T) {
	for mode, atFirst := range map[string]string{modeActive: "east", modeStandby: "east?"} {
		b := newBench("west",
			map[string]site{
				"east": {ready: 1}, "west": {ready: 1, edit: func(svc *corev1.Service, _ *mcs.ServiceExport) {
					svc.Annotations[AnnotationInPlace], svc.Annotations[probe.Annotation] = mode, "tcp"
				}},
			})
		var failing string
		b.caches.Probes = func(target probe.Target) probe.Result {
			if strings.Contains(failing, string(rune(target.Address.Addr().As4()[1]))) {
				return probe.Result{Streak: -3}
			}
			return probe.Result{Streak: 3}
		}
		// The second byte of an address is its cluster's first letter.
		for _, step := range []struct{ failing, attached, problems string }{
			{"", atFirst, ""}, {"e", "", ""}, {"w", atFirst, ""}, {"e", "", ""}, {"ew", atFirst, probe.ReasonAllFailed},
		} {
			failing = step.failing
			if got := reasons(b.run()); roles(b.in.Attached) != step.attached ||
				!strings.HasPrefix(got, step.problems) || step.problems == "" && got != "" {
				t.Errorf("%s, %+v: in place %q with the problems %q", mode, step, roles(b.in.Attached), got)
			}
			b.cut("east", true)
		}
	}
}

func TestALostPathGetsTrafficOnlyAsTheLastResort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		mode := rapid.SampledFrom([]string{modeActive, modeStandby}).Draw(t, "mode")
		failover := rapid.SampledFrom([]string{"", LocalFirst, "east,north,*"}).Draw(t, "failover")
		b := newBench("west", nil)
		paths, ready := b.checkPaths(), map[string]bool{}
		for round := range 8 {
			working := false
			for _, name := range []string{"west", "east", "north"} {
				if name != "west" {
					paths[name] = rapid.SampledFrom([]probe.PathState{probe.PathAnswers, probe.PathLost}).
						Draw(t, "path")
				}
				if name != "west" && round > 0 && rapid.Bool().Draw(t, "away") {
					b.cut(name, true)
				} else {
					s := inPlace(site{ready: rapid.IntRange(0, 2).Draw(t, name), failover: failover}, mode)
					b.in.Views[name], ready[name] = s.view(name), s.ready > 0
					b.drain(name, rapid.Bool().Draw(t, "drained"))
				}
				working = working || ready[name] && paths[name] != probe.PathLost
			}
			b.now = b.now.Add(time.Duration(rapid.IntRange(0, 6).Draw(t, "seconds")) * time.Second)
			reported := strings.Contains(reasons(b.run()), probe.ReasonPathDown)
			anyReady := ready["west"] || ready["east"] || ready["north"]
			if (meta.CountReady(b.in.Slices) > 0) != anyReady ||
				(ready["west"] || meta.CountReady(b.in.Attached) > 0) != anyReady ||
				reported != (anyReady && !working) {
				t.Fatalf("ready %v, paths %v: merged %q, in place %q, reported %t",
					ready, paths, roles(b.in.Slices), roles(b.in.Attached), reported)
			}
			for role := range strings.SplitSeq(roles(slices.Concat(b.in.Slices, b.in.Attached)), ",") {
				if working && paths[strings.TrimSuffix(role, "?")] == probe.PathLost {
					t.Fatalf("%s gets traffic, although its path is lost and another works", role)
				}
			}
		}
	})
}

func TestAHubsFaultStartsNoClock(t *testing.T) {
	b := newBench("west", map[string]site{"west": {failover: "east,north"}, "east": {ready: 1}, "north": {ready: 1}})
	b.checkPaths()
	b.FailoverAfter = time.Minute
	b.run()
	expect := func(when string, relayFault bool, want string) {
		t.Helper()
		east := b.in.Views["east"]
		east.Health.RelayFault = relayFault
		b.in.Views["east"] = east
		b.now = b.now.Add(time.Hour)
		b.run()
		if got := roles(b.in.Slices); got != want {
			t.Errorf("%s: %q serves, want %q", when, got, want)
		}
	}
	b.cut("east", false)
	expect("while the hub is down", true, "east")
	expect("once the member itself is away", false, "north")
	expect("when the hub fails after that", true, "north")

	b = newBench("west", map[string]site{"west": {failover: "east,north"}, "east": {ready: 1}, "north": {ready: 1}})
	paths := b.checkPaths()
	b.run()
	b.cut("east", false)
	paths["east"] = probe.PathLost
	expect("with a lost path while the hub is down", true, "north")
}
