package planner

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/kube/meta"
)

func inPlace(s site, mode string) site {
	s.edit = func(svc *corev1.Service, _ *mcs.ServiceExport) { svc.Annotations[AnnotationInPlace] = mode }
	return s
}

func (b *bench) drain(cluster string, drained bool) {
	v := b.in.Views[cluster]
	v.Drainers = nil
	if drained {
		v.Drainers = []*corev1.Service{
			nil, {ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{meta.AnnotationDrain: " True"}}},
		}
	}
	b.in.Views[cluster] = v
}

// roles names each cluster whose endpoints can get traffic, with a ? if only as the last resort.
func roles(written []*discoveryv1.EndpointSlice) string {
	found := sets.New[string]()
	for _, slice := range written {
		for _, e := range slice.Endpoints {
			if cluster := slice.Labels[mcs.LabelSourceCluster]; meta.IsReady(e) && len(slice.Ports) > 0 {
				found.Insert(cluster)
			} else if !meta.IsReady(e) && *e.Conditions.Serving && *e.Conditions.Terminating {
				found.Insert(cluster + "?")
			}
		}
	}
	return strings.Join(sets.List(found), ",")
}

func TestInPlaceAndDrain(t *testing.T) {
	for _, test := range []struct {
		name, mode        string
		west, east, north site
		drained           string
		merged, attached  string
		reasons           string
	}{
		{
			"standby", "standby", site{ready: 1}, site{ready: 1}, site{ready: 1}, "", "east,north,west",
			"east?,north?", "",
		},
		{"promoted", " Standby\n", site{}, site{ready: 1}, site{ready: 1}, "", "east,north", "east,north", ""},
		{
			"below min-ready", "standby", site{ready: 1, minReady: "2"}, site{ready: 1}, site{}, "", "east,west",
			"east", "",
		},
		{
			"in order", "standby", site{failover: "north,*"}, site{ready: 1}, site{ready: 1}, "", "north",
			"east?,north", "",
		},
		{
			"not in the order", "standby", site{ready: 1, failover: "west,north"}, site{ready: 1}, site{ready: 1}, "",
			"west", "north?", "",
		},
		{
			"active", "active", site{ready: 1, failover: "local-first"}, site{ready: 1}, site{ready: 1}, "", "west",
			"east,north", "",
		},
		{
			"another port number", "active", site{ready: 1}, site{ready: 1, ports: "http:81"}, site{}, "", "west",
			"east", "Conflict",
		},
		{
			"another port name", "active", site{ready: 1}, site{ready: 1, ports: "web:80"}, site{}, "", "east,west", "",
			"Conflict,PortMismatch",
		},
		{"a mistyped mode", "stanby", site{ready: 1}, site{ready: 1}, site{}, "", "east,west", "", "Invalid"},
		{
			"a drain", "active", site{ready: 1}, site{ready: 1}, site{ready: 1}, "east", "east?,north,west",
			"east?,north", "",
		},
		{
			"a drained standby", "standby", site{ready: 1}, site{ready: 1}, site{ready: 1}, "east", "east?,north,west",
			"north?", "",
		},
		{"a drain of the last", "standby", site{}, site{ready: 1}, site{}, "east", "east", "east", ""},
		{
			"a drain of all", "active", site{}, site{ready: 1}, site{ready: 1}, "east north", "east,north",
			"east,north", "",
		},
		{
			"a drain of the last with a port", "active", site{ready: 1}, site{ready: 1, ports: "http:80,admin:90"},
			site{}, "east", "east,west", "east?", "Conflict",
		},
		{
			"a drain of this cluster", "standby", site{ready: 1}, site{ready: 1}, site{}, "west", "east,west?",
			"east", "",
		},
	} {
		test.west.created = -1
		b := newBench("west", map[string]site{
			"west": inPlace(test.west, test.mode), "east": test.east, "north": test.north,
		})
		for cluster := range strings.FieldsSeq(test.drained) {
			b.drain(cluster, true)
		}
		expect := func(when string) {
			t.Helper()
			if got := reasons(b.run()); roles(b.in.Slices) != test.merged || roles(b.in.Attached) != test.attached ||
				got != test.reasons {
				t.Errorf("%s%s: merged %q, in place %q, problems %q; want %q, %q, %q", test.name, when,
					roles(b.in.Slices), roles(b.in.Attached), got, test.merged, test.attached, test.reasons)
			}
		}
		expect("")
		b.cut("east", true)
		b.cut("north", true)
		expect(", after a restart without the remotes")
	}
}

func TestAPromotedStandbyStepsBackAfterTheDelay(t *testing.T) {
	b := newBench("west", map[string]site{"west": inPlace(site{}, modeStandby), "east": {ready: 1}})
	b.run()
	b.in.Views["west"] = inPlace(site{ready: 1}, modeStandby).view("west")
	for _, step := range []struct {
		after time.Duration
		want  string
	}{{time.Second, "east"}, {4 * time.Second, "east"}, {time.Second, "east?"}} {
		b.now = b.now.Add(step.after)
		if planned := b.run(); roles(b.in.Attached) != step.want || planned.WakeAt.IsZero() == (step.want == "east") {
			t.Errorf("at %v: got %q and the wake-up %v, want %q",
				b.now.Sub(epoch), roles(b.in.Attached), planned.WakeAt, step.want)
		}
	}
}

func TestADrainNeverTakesTheLastReadyEndpoints(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		mode := rapid.SampledFrom([]string{modeActive, modeStandby}).Draw(t, "mode")
		failover := rapid.SampledFrom([]string{"", "local-first", "north,*"}).Draw(t, "failover")
		b := newBench("west", nil)
		for range 8 {
			ready, undrained := map[string]bool{}, false
			var drained []string
			for _, name := range []string{"west", "east", "north"} {
				s := inPlace(site{ready: rapid.IntRange(0, 2).Draw(t, name), failover: failover}, mode)
				b.in.Views[name], ready[name] = s.view(name), s.ready > 0
				if rapid.Bool().Draw(t, "drained") {
					b.drain(name, true)
					drained = append(drained, name)
				} else {
					undrained = undrained || ready[name]
				}
			}
			b.now = b.now.Add(time.Duration(rapid.IntRange(0, 6).Draw(t, "seconds")) * time.Second)
			b.run()
			anyReady := ready["west"] || ready["east"] || ready["north"]
			if (meta.CountReady(b.in.Slices) > 0) != anyReady ||
				(ready["west"] || meta.CountReady(b.in.Attached) > 0) != anyReady {
				t.Fatalf("ready %v, drained %v: merged %q, in place %q",
					ready, drained, roles(b.in.Slices), roles(b.in.Attached))
			}
			for _, role := range strings.Split(roles(slices.Concat(b.in.Slices, b.in.Attached)), ",") {
				if undrained && slices.Contains(drained, role) {
					t.Fatalf("%s is drained and serves, although another cluster could", role)
				}
			}
		}
	})
}
