package planner

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/guard"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

func TestWhoServes(t *testing.T) {
	externalName := func(s *corev1.Service, _ *mcs.ServiceExport) { s.Spec.Type = corev1.ServiceTypeExternalName }
	imported := func(s *corev1.Service, _ *mcs.ServiceExport) {
		s.Labels = map[string]string{meta.LabelController: "mirror"}
	}
	one := site{created: 5, ready: 1}
	for _, test := range []struct {
		name              string
		west, east, north site
		want, problems    string
	}{
		{"all by default", one, one, one, "east,north,west", ""},
		{"local first", site{ready: 1, failover: "local-first"}, one, one, "west", ""},
		{"the rest serve together", site{failover: "local-first"}, one, one, "east,north", ""},
		{"an order", site{ready: 1, failover: "north, east, *"}, one, one, "north", ""},
		{"a star in the middle", site{failover: "local,*,east"}, one, one, "north", ""},
		{"enough together", site{ready: 1, failover: "west,east,*", minReady: "2"}, one, one, "east,west", ""},
		{"never enough", site{ready: 1, failover: "west,east", minReady: "9"}, one, one, "east,west", ""},
		{"the unlisted never serve", site{failover: "west,east"}, site{}, one, "", ""},
		{"no member is listed", site{ready: 1, failover: "east"}, site{edit: externalName}, one, "", "Invalid,Invalid"},
		{"a typo", site{ready: 1, failover: "localfirst"}, one, one, "east,north,west", "Invalid"},
		{"a typo beside a known name", site{ready: 1, failover: "west,esat"}, one, one, "west", "Invalid"},
		{"a typo before a star", site{failover: "west,esat,*"}, one, one, "east,north", "Invalid"},
		{
			"the local annotation wins", site{created: 9, failover: "north"}, site{ready: 1, failover: "east"}, one,
			"north", "",
		},
		{
			"else the oldest", one, site{created: 2, ready: 1, failover: "east"},
			site{created: 1, ready: 1, failover: "north"}, "north", "Conflict",
		},
		{
			"never a later member", one, one, site{created: 6, ready: 1, failover: "north"},
			"east,north,west", "Conflict",
		},
		{
			"the same order in other words", one, site{ready: 1, failover: "east,*"},
			site{created: 6, ready: 1, failover: "east, *", minReady: "1"}, "east", "",
		},
		{
			"never a later member's minimum", one, site{ready: 1, failover: "east,*"},
			site{created: 6, ready: 1, minReady: "3"}, "east", "Conflict",
		},
		{
			"no minimum but its own for the local order", site{created: 9, ready: 1, failover: "west,*"},
			site{ready: 1, failover: "east,*", minReady: "3"}, one, "west", "",
		},
		{
			"the local minimum under the oldest's order", site{created: 9, ready: 1, minReady: "2"},
			site{ready: 1, failover: "east,west,*"}, one, "east,west", "",
		},
		{"a remote's local-first means us", one, site{ready: 1, failover: "local-first"}, one, "west", ""},
		{"a bad order", site{ready: 1, failover: "west,,east"}, one, one, "east,north,west", "Invalid"},
		{"a bad minimum", site{ready: 1, failover: "west", minReady: "0"}, one, one, "east,north,west", "Invalid"},
		{
			"not one that lost its ports", site{failover: "east,north"}, site{created: 1, ready: 1, ports: "http:81"},
			one, "north", "Conflict",
		},
		{"not an ExternalName", one, site{ready: 1, edit: externalName}, one, "north,west", "Invalid"},
		{"not a copy", site{ready: 1, edit: imported}, one, one, "east,north", "Invalid"},
	} {
		b := newBench("west", map[string]site{"west": test.west, "east": test.east, "north": test.north})
		if plan := b.run(); b.serving() != test.want || reasons(plan) != test.problems {
			t.Errorf("%s: %q serve, with %v; want %q with %q",
				test.name, b.serving(), plan.Problems, test.want, test.problems)
		}
	}
}

func TestFailbackWaitsForSteadiness(t *testing.T) {
	b := newBench("west", map[string]site{"east": {ready: 1}})
	for _, step := range []struct {
		second, west, east int
		want               string
		wake               int
	}{
		{0, 1, 1, "west", 0},
		{1, 0, 1, "east", 0},
		{2, 1, 1, "east", 7},
		{4, 0, 1, "east", 0}, // a flap starts the wait anew
		{5, 1, 1, "east", 10},
		{9, 2, 1, "east", 10},
		{10, 2, 1, "west", 0},
		{11, 0, 1, "east", 0},
		{12, 1, 1, "east", 17},
		{13, 1, 0, "west", 0}, // and the stand-in's failure ends it
	} {
		b.now = epoch.Add(time.Duration(step.second) * time.Second)
		b.in.Views["west"] = site{ready: step.west, failover: LocalFirst}.view("west")
		b.in.Views["east"] = site{ready: step.east}.view("east")
		var wake time.Time
		if step.wake > 0 {
			wake = epoch.Add(time.Duration(step.wake) * time.Second)
		}
		if plan := b.run(); b.serving() != step.want || !plan.WakeAt.Equal(wake) {
			t.Fatalf("at second %d, %s serves until %v; want %s until %v",
				step.second, b.serving(), plan.WakeAt, step.want, wake)
		}
	}
}

func TestMissingClusters(t *testing.T) {
	hold := func(h guard.Hold) func(*bench) {
		return func(b *bench) { b.in.Views["east"] = View{Health: absent().Health, Hold: &h} }
	}
	for _, test := range []struct {
		name   string
		change func(*bench)
		want   string
		state  plan.State
	}{
		{"left", func(b *bench) { b.in.Views["east"] = absent() }, "west", ""},
		{"unreachable", func(b *bench) { b.cut("east", false) }, "east,west", plan.StateWaiting},
		{"half up to date", func(b *bench) {
			b.in.Views["east"] = site{}.view("east")
			b.cut("east", false)
		}, "east,west", plan.StateWaiting},
		{"never loaded", func(b *bench) { b.cut("east", true) }, "east,west", plan.StateWaiting},
		{"never loaded, no record", func(b *bench) {
			b.cut("east", true)
			b.in.Services[0].Annotations = nil
		}, "east,west", plan.StateWaiting},
		{"withdrawn", func(b *bench) {
			b.cut("east", true)
			b.now = b.now.Add(time.Minute)
		}, "west", plan.StateWaiting},
		{"too needed to withdraw", func(b *bench) {
			b.cut("east", true)
			b.now, b.in.Views["west"] = b.now.Add(time.Minute), site{}.view("west")
		}, "east", plan.StateWaiting},
		{"removed", func(b *bench) { delete(b.in.Views, "east") }, "east,west", plan.StateOrphaned},
		{"removed and pruned", func(b *bench) {
			delete(b.in.Views, "east")
			b.in.Slices = b.in.SlicesOf("west")
		}, "west", ""},
		{"held", hold(guard.Hold{Since: epoch}), "east,west", plan.StateHeld},
		{"about to be confirmed", hold(guard.Hold{Since: epoch, Tentative: true}), "east,west", plan.StateWaiting},
		{"outside --allowed-cidrs", func(b *bench) {
			v := b.in.Views["east"]
			v.Allowed.CIDRs = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
			b.in.Views["east"] = v
		}, "west", ""},
	} {
		b := newBench("west", map[string]site{"west": {ready: 1}, "east": {ready: 1}})
		b.FailoverAfter = time.Minute
		b.run()
		test.change(b)
		if plan := b.run(); b.serving() != test.want || plan.State != test.state {
			t.Errorf("%s: %q serve in state %q; want %q in %q",
				test.name, b.serving(), plan.State, test.want, test.state)
		}
	}
}

func TestNewServiceWaitsBrieflyForALoadingRemote(t *testing.T) {
	b := newBench("west", map[string]site{"west": {ready: 1}})
	b.cut("east", true)
	planned := b.run()
	if planned.Verdict != plan.Skip {
		t.Fatalf("the plan is %+v, want a hold", planned)
	}
	b.now = planned.WakeAt
	b.run()
	if b.serving() != "west" {
		t.Errorf("after the grace %q serve, want west", b.serving())
	}
}

func TestLastMemberLeavesWhileARemoteLoads(t *testing.T) {
	b := newBench("west", map[string]site{"west": {ready: 1}})
	b.run()
	b.in.Views["west"] = absent()
	b.cut("east", true)
	if planned := b.run(); planned.Verdict != plan.Skip || !planned.WakeAt.Equal(epoch.Add(loadGrace)) {
		t.Errorf("east may have taken over, but the plan is %+v", planned)
	}
	b.now = epoch.Add(loadGrace)
	if planned := b.run(); planned.Verdict != plan.Gone {
		t.Errorf("a dead remote holds up the deletion: %+v", planned)
	}
}

func TestNames(t *testing.T) {
	label, export := site{byLabel: true}, site{}
	for _, test := range []struct {
		flat       string
		west, east site
		want       string
	}{
		{"", label, export, "shop/web-global"},
		{"all", export, export, "shop/web-global"},
		{"all", label, label, "all/gl-shop-73736d-web"},
		{"all", label, export, "shop/web-global all/gl-shop-73736d-web"},
	} {
		b := newBench("west", map[string]site{"west": test.west, "east": test.east})
		b.FlatNamespace = test.flat
		var got []string
		for _, want := range b.run().Services {
			got = append(got, want.Service.Namespace+"/"+want.Service.Name)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("the Services are %v, want %s", got, test.want)
		}
	}
}
