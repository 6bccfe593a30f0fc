package planner

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

func (b *bench) order() string {
	var names []string
	for _, m := range b.ranked() {
		names = append(names, m.name)
	}
	return strings.Join(names, ",")
}

func TestPrecedenceInANewService(t *testing.T) {
	for _, test := range []struct {
		name       string
		west, east site
		want       string
	}{
		{"the oldest", site{}, site{created: 1}, "west,east"},
		{"the first name within a second", site{}, site{}, "east,west"},
		{"an older label before an export", site{created: 9}, site{byLabel: true}, "east,west"},
	} {
		if got := newBench("west", map[string]site{"west": test.west, "east": test.east}).order(); got != test.want {
			t.Errorf("%s: the order is %s, want %s", test.name, got, test.want)
		}
	}
}

func TestWhereAnOlderNewcomerRanks(t *testing.T) {
	for _, test := range []struct {
		name  string
		ready int
		age   time.Duration
		want  string
	}{
		{"behind a member that serves", 1, 0, "west,east"},
		{"by age while the Service is new and empty", 0, 0, "east,west"},
		{"behind a member that is scaled to zero", 0, settleTime, "west,east"},
	} {
		b := newBench("west", map[string]site{"west": {created: 9, ready: test.ready}})
		b.run()
		b.in.Services[0].CreationTimestamp = metav1.NewTime(b.now.Add(-test.age))
		b.in.Views["east"] = site{ready: 1}.view("east")
		if got := b.order(); got != test.want {
			t.Errorf("%s: the order is %s, want %s", test.name, got, test.want)
		}
	}
}

func TestAClusterThatWasReadLateRanksByItsAge(t *testing.T) {
	for age, want := range map[time.Duration]string{time.Minute: "east,north", settleTime: "north,east"} {
		b := newBench("west", map[string]site{"north": {created: 9, ready: 1, failover: "north"}})
		b.cut("east", true)
		b.now = b.now.Add(loadGrace)
		b.run()
		// The Service may have been recreated since, which must not start its time again.
		b.now = b.now.Add(age)
		b.in.Services[0].CreationTimestamp = metav1.NewTime(b.now)
		b.in.Views["east"] = site{ready: 1}.view("east")
		if got := b.order(); got != want {
			t.Errorf("after %s the order is %s, want %s", age, got, want)
		}
	}
}

func TestOnlyAReadyMemberSucceedsOneThatHasServed(t *testing.T) {
	headless := func(s *corev1.Service, _ *mcs.ServiceExport) { s.Spec.ClusterIP = corev1.ClusterIPNone }
	b := newBench("south", map[string]site{"west": {ready: 1}})
	for _, step := range []struct {
		name, cluster string
		view          View
		headless      bool
	}{
		{"west serves", "south", absent(), false},
		{"north joins without Pods", "north", site{created: 1, edit: headless}.view("north"), false},
		{"west is made again", "west", site{created: 2}.view("west"), false},
		{"it has Pods again", "west", site{created: 2, ready: 1}.view("west"), false},
		{"east joins", "east", site{created: 3, ready: 1}.view("east"), false},
		{"west leaves", "west", absent(), false},
		{"east leaves", "east", absent(), false},
		{"north serves alone", "north", site{created: 1, ready: 1, edit: headless}.view("north"), true},
	} {
		b.in.Views[step.cluster] = step.view
		if got := meta.IsHeadless(b.run().Services[0].Service); got != step.headless {
			t.Errorf("%s: headless is %t", step.name, got)
		}
	}
}

func TestAServiceThatHasHadTrafficKeepsItsClusterIP(t *testing.T) {
	headless := func(s *corev1.Service, _ *mcs.ServiceExport) { s.Spec.ClusterIP = corev1.ClusterIPNone }
	for name, stop := range map[string]func(*bench){
		"the member that served is scaled to zero": func(b *bench) {
			b.in.Views["west"] = site{created: 2}.view("west")
		},
		"it has left": func(b *bench) { b.in.Views["west"] = absent() },
		"all have left, and --removal-delay keeps the Service": func(b *bench) {
			b.in.Views["east"], b.in.Views["west"], b.in.Slices = absent(), absent(), nil
			b.in.Services[0].Annotations[meta.AnnotationEmptiedSince] = epoch.Format(time.RFC3339)
		},
	} {
		// The first member never has a Pod, and neither has the second.
		b := newBench("south", map[string]site{
			"east": {}, "north": {created: 1, edit: headless}, "west": {created: 2, ready: 1},
		})
		b.run()
		stop(b)
		b.run()
		b.in.Views["east"] = absent()
		if meta.IsHeadless(b.run().Services[0].Service) {
			t.Errorf("%s: north has made the Service headless, without a Pod", name)
		}
		b.in.Views["north"] = site{created: 1, ready: 1, edit: headless}.view("north")
		if !meta.IsHeadless(b.run().Services[0].Service) {
			t.Errorf("%s: north doesn't decide, although it serves alone", name)
		}
	}
}

func TestAServiceThatHasHadNoTrafficFollowsTheNextMember(t *testing.T) {
	headless := func(s *corev1.Service, _ *mcs.ServiceExport) { s.Spec.ClusterIP = corev1.ClusterIPNone }
	b := newBench("south", map[string]site{"east": {}, "north": {created: 1, edit: headless}})
	b.run()
	b.in.Views["east"] = absent()
	if !meta.IsHeadless(b.run().Services[0].Service) {
		t.Error("the Service still has the spec of the member that has left")
	}
}

func TestAMemberWithoutPodsNeverGetsAFreeFirstPlace(t *testing.T) {
	for name, free := range map[string]func(*bench){
		"the first member, which never served, leaves": func(b *bench) { b.in.Views["east"] = absent() },
		"the record is removed":                        func(b *bench) { clear(b.in.Services[0].Annotations) },
	} {
		b := newBench("south", map[string]site{
			"east": {}, "north": {created: 1, ready: 1, failover: "north"}, "west": {created: 2, ready: 1},
		})
		b.run()
		b.in.Views["north"] = site{created: 1, failover: "north"}.view("north")
		b.run()
		free(b)
		b.run()
		if b.serving() != "west" || b.ranked()[0].name != "west" {
			t.Errorf("%s: %q serves, and the order is %s", name, b.serving(), b.order())
		}
	}
}

func TestARemoteThatAddsOnlyEndpointsNeitherEscapesTheOrderNorRevivesAService(t *testing.T) {
	b := newBench("west", map[string]site{"east": {ready: 1, failover: "east,west"}})
	north := site{ready: 1}.view("north")
	north.EndpointsOnly = true
	b.in.Views["west"], b.in.Views["north"] = absent(), north
	b.run()
	b.in.Views["east"] = absent()
	b.run()
	if b.serving() != "" || len(b.in.Services) != 1 {
		t.Errorf("%q serves %d Services", b.serving(), len(b.in.Services))
	}
	b.in.Services[0].Annotations[meta.AnnotationEmptiedSince] = epoch.Format(time.RFC3339)
	if verdict := b.run().Verdict; verdict != plan.Gone {
		t.Errorf("an emptied Service has the verdict %v", verdict)
	}
}

func TestARecordWithoutAnOrderKeepsItsWinner(t *testing.T) {
	b := newBench("west", map[string]site{"west": {byLabel: true, ready: 1}, "east": {created: 9, ready: 1}})
	b.run()
	stored := b.in.Record()
	stored.Order = nil
	b.in.Services[0].Annotations[annotationRecord] = encode(stored)
	b.run()
	if got := b.order(); got != "east,west" || b.in.Services[0].Annotations[annotationRecord] != encode(stored) {
		t.Errorf("the order is %s, and the record %s", got, b.in.Services[0].Annotations[annotationRecord])
	}
}

func TestANewcomerChangesNeitherTheServiceNorTheFailover(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		views := drawViews(t)
		newcomer := rapid.SampledFrom(clusterNames[:3]).Draw(t, "newcomer")
		joining := views[newcomer]
		views[newcomer] = absent()
		b := benchWith("west", views)
		if len(b.in.Services) == 0 {
			return
		}
		before, policy := b.in.Services[0].Spec, b.in.Record().Policy
		b.in.Views[newcomer] = joining
		b.run()
		after := b.in.Services[0].Spec
		keepsPorts := len(after.Ports) >= len(before.Ports)
		for i := 0; keepsPorts && i < len(before.Ports); i++ {
			keepsPorts = after.Ports[i].Port == before.Ports[i].Port
		}
		if !keepsPorts || after.ClusterIP != before.ClusterIP || !slices.Equal(after.IPFamilies, before.IPFamilies) ||
			!b.in.Record().Policy.equal(policy) {
			t.Fatalf("%v with %v has become %v with %v", before, policy, after, b.in.Record().Policy)
		}
	})
}
