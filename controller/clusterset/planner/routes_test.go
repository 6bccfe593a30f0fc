package planner

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/endpoints"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// routes lists which cluster has ready endpoints on which port, as "http>west".
func (b *bench) routes() string {
	var found []string
	for _, slice := range b.in.Slices {
		for _, port := range slice.Ports {
			if slices.ContainsFunc(slice.Endpoints, meta.IsReady) {
				found = append(found, *port.Name+">"+slice.Labels[mcs.LabelSourceCluster])
			}
		}
	}
	slices.Sort(found)
	return strings.Join(found, " ")
}

func TestEachPortIsServedByTheFirstClusterThatHasIt(t *testing.T) {
	const both = "http:80,admin:9090"
	plain, full := site{created: 5, ready: 1}, site{created: 5, ready: 1, ports: both}
	headless := func(s *corev1.Service, _ *mcs.ServiceExport) { s.Spec.ClusterIP = corev1.ClusterIPNone }
	for _, test := range []struct {
		name              string
		west, east, north site
		want              string
	}{
		{"the standby", site{ready: 1, failover: LocalFirst}, full, plain, "admin>east http>west"},
		{"equals together", site{ready: 1, failover: LocalFirst}, full, full, "admin>east admin>north http>west"},
		{"the first", site{ready: 1, failover: "west,north,east"}, full, full, "admin>north http>west"},
		{
			"the first with an endpoint", site{ready: 1, failover: "west,north,east"}, full, site{ports: both},
			"admin>east http>west",
		},
		{
			"enough together", site{ready: 2, failover: "west,north,east", minReady: "2"}, full, full,
			"admin>east admin>north http>west",
		},
		{
			"not if the preferred has it", site{ready: 1, failover: LocalFirst, ports: both}, full, full,
			"admin>west http>west",
		},
		{"not outside the order", site{ready: 1, failover: "west,north"}, full, plain, "http>west"},
		{"not if headless", site{ready: 1, failover: LocalFirst, edit: headless}, full, plain, "http>west"},
	} {
		b := newBench("west", map[string]site{"west": test.west, "east": test.east, "north": test.north})
		b.run()
		if b.routes() != test.want {
			t.Errorf("%s: got %q, want %q", test.name, b.routes(), test.want)
		}
		b.FailoverAfter = time.Minute
		b.cut("east", true)
		b.run()
		if b.routes() != test.want {
			t.Errorf("%s, after a restart without east: got %q, want %q", test.name, b.routes(), test.want)
		}
	}
}

func TestAStandbyServesWhileEitherMergedServiceLacksThePreferredCluster(t *testing.T) {
	flat := Planner{FlatNamespace: "mirrors"}.FlatName(web)
	for lacking, want := range map[plan.Key]string{{}: "east", GlobalName(web): "east,west", flat: "east,west"} {
		b := newBench("west", map[string]site{
			"west": {ready: 1, failover: "east,west"}, "east": {ready: 1, byLabel: true},
		})
		b.FlatNamespace = flat.Namespace
		b.run()
		b.in.Slices = slices.DeleteFunc(b.in.Slices, func(slice *discoveryv1.EndpointSlice) bool {
			return meta.ServiceOf(slice) == lacking && slice.Labels[mcs.LabelSourceCluster] == "east"
		})
		pipeline := b.pipeline()
		pipeline.LastFailures = endpoints.Failures{GlobalName(web): sets.New("east"), flat: sets.New("east")}
		b.last, _ = b.Plan(pipeline, b.in, b.now)
		b.store()
		if len(b.in.Services) != 2 || b.serving() != want {
			t.Errorf("without east in %q, %s serve %d Services, want %s",
				lacking, b.serving(), len(b.in.Services), want)
		}
	}
}

func TestWithdrawnClusterKeepsOnlyAPortThatNoOtherHas(t *testing.T) {
	const both = "http:80,admin:9090"
	for northPorts, want := range map[string]string{
		"http:80": "admin>east http>north", both: "admin>north http>north",
	} {
		b := newBench("west", map[string]site{
			"west": {failover: "east,north"}, "east": {ready: 1, ports: both}, "north": {ready: 1, ports: northPorts},
		})
		b.FailoverAfter = time.Minute
		b.run()
		b.cut("east", false)
		b.now = b.now.Add(time.Minute)
		b.run()
		if b.routes() != want {
			t.Errorf("got %q, want %q", b.routes(), want)
		}
	}
}
