package endpoints

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/controller/core/address"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/controller/core/resolve"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

var webService = &corev1.Service{Spec: corev1.ServiceSpec{
	IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol},
	Ports:      []corev1.ServicePort{{Name: "http", Port: 80}},
}}

// sliceOf makes a slice from addresses with spaces between them. One that starts with ! is not ready.
func sliceOf(addresses string) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8080))}},
	}
	for word := range strings.FieldsSeq(addresses) {
		address, unready := strings.CutPrefix(word, "!")
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{address}, Conditions: discoveryv1.EndpointConditions{Ready: new(!unready)},
			Zone: new("a"),
		})
	}
	return slice
}

func eastWith(pods ...*discoveryv1.EndpointSlice) Source {
	return Source{Name: "east", Remote: true, Service: webService, Pods: pods}
}

func finish(p *Pipeline, service Service, source Source, written ...*discoveryv1.EndpointSlice) plan.Plan {
	planned := plan.Plan{Verdict: plan.Want, Services: []meta.DesiredService{{Service: webService}}}
	p.Start(written).Finish(&planned, service, source)
	return planned
}

// describe lists a plan's addresses as sliceOf takes them, and then its problems' reasons.
func describe(planned plan.Plan) string {
	var words []string
	for _, want := range planned.Services {
		for _, slice := range want.Slices {
			for _, e := range slice.Endpoints {
				words = append(words, map[bool]string{false: "!"}[meta.IsReady(e)]+e.Addresses[0])
			}
		}
	}
	for _, problem := range planned.Problems {
		words = append(words, problem.Reason)
	}
	return strings.Join(words, " ")
}

func rangesOf(cidr string) Ranges { return Ranges{CIDRs: []netip.Prefix{netip.MustParsePrefix(cidr)}} }

func failing(addresses ...string) probe.Results {
	return func(target probe.Target) probe.Result {
		if slices.Contains(addresses, target.Address.Addr().String()) {
			return probe.Result{Streak: -3}
		}
		return probe.Result{Streak: 3}
	}
}

func roomFor(endpoints int) Limit {
	return Limit{Fits: func(_ string, growth int) bool { return growth <= endpoints }}
}

func TestOnlyValidAddressesAreKept(t *testing.T) {
	for _, test := range []struct {
		family      discoveryv1.AddressType
		given, want string
	}{
		{discoveryv1.AddressTypeIPv4, "10.0.0.2 10.0.0.1", "10.0.0.2 10.0.0.1"},
		{
			discoveryv1.AddressTypeIPv4, "127.0.0.1 10.0.0.1 0.0.0.0 169.254.1.1 224.0.0.1 db fd00::1",
			"10.0.0.1 AddressDropped",
		},
		{discoveryv1.AddressTypeIPv4, "::ffff:10.0.0.1 010.0.0.2", "10.0.0.1 AddressDropped"},
		{discoveryv1.AddressTypeIPv6, "FD00:0::1 ::1 fe80::1 fd00::2%eth0", "fd00::1 AddressDropped"},
	} {
		slice := sliceOf(test.given)
		slice.AddressType = test.family
		cached := slice.DeepCopy()
		if got := describe(finish(&Pipeline{}, Service{}, eastWith(slice))); got != test.want {
			t.Errorf("%s: got %q, want %q", test.given, got, test.want)
		}
		if slice.String() != cached.String() {
			t.Errorf("%s: the source's slice was changed", test.given)
		}
	}
}

func TestEachStageSeesOnlyWhatTheEarlierOnesHaveLeft(t *testing.T) {
	p := &Pipeline{Caches: Caches{Probes: failing("10.1.0.2")}, Limit: roomFor(2)}
	source := eastWith(sliceOf("0.0.0.0 10.2.0.1 10.1.0.1 10.1.0.2"))
	source.Allowed = rangesOf("10.1.0.0/16")
	const want = "10.1.0.1 !10.1.0.2 AddressDropped AddressDropped"
	if got := describe(finish(p, Service{Probe: "tcp"}, source)); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if len(p.Usage.Targets) != 2 || p.Usage.Growth["east"] != 2 {
		t.Errorf("the plan needs %+v", p.Usage)
	}
}

func TestTheLimit(t *testing.T) {
	const three = "10.0.0.1 10.0.0.2 !10.0.0.3"
	for _, test := range []struct {
		written, want   string
		room, copies    int
		growth, refused int
	}{
		{room: 3, want: three, growth: 3},
		{room: 2, want: "10.0.0.1 10.0.0.2 TooManyEndpoints", growth: 2, refused: 1},
		{room: 1, want: "TooManyEndpoints", refused: 3},
		{room: 3, copies: 1, want: "TooManyEndpoints", refused: 6},
		{written: "10.0.0.2", want: "10.0.0.2 TooManyEndpoints", refused: 2},
		{written: "10.0.0.7 10.0.0.8 10.0.0.9", want: three},
	} {
		p := &Pipeline{Limit: roomFor(test.room)}
		got := describe(finish(p, Service{Copies: test.copies}, eastWith(sliceOf(three)), sliceOf(test.written)))
		if got != test.want || p.Usage.Growth["east"] != test.growth || p.Usage.Refused["east"] != test.refused {
			t.Errorf("%+v: got %q and %+v", test, got, p.Usage)
		}
	}
}

func TestTwoServicesOfAKeyShareTheRoom(t *testing.T) {
	p := &Pipeline{Limit: roomFor(3)}
	for _, want := range []string{"10.0.0.1 10.0.0.2", "TooManyEndpoints"} {
		if got := describe(finish(p, Service{}, eastWith(sliceOf("10.0.0.1 10.0.0.2")))); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestALimitedServiceKeepsAnEndpointForEachPortAndPrefersWorkingOnes(t *testing.T) {
	admin := sliceOf("10.0.1.1")
	admin.Name, admin.Ports[0].Name = "z", new("admin")
	written := sliceOf("!10.0.0.1 10.0.0.9")
	written.Annotations = map[string]string{probe.AnnotationFailed: "10.0.0.1:8080"}
	p := &Pipeline{Caches: Caches{Probes: failing("10.0.0.1")}, Limit: roomFor(0)}
	got := describe(finish(p, Service{Probe: "tcp"},
		eastWith(sliceOf("10.0.0.1 10.0.0.2 10.0.0.3"), admin), written))
	if want := "10.0.0.2 10.0.1.1 TooManyEndpoints"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAtTheLimitAFailingEndpointGivesWayOnlyToOneThatPasses(t *testing.T) {
	for name, test := range map[string]struct {
		// streaks are those of 10.0.0.1 to 10.0.0.4, of which the first two are written.
		streaks [4]int
		want    string
		targets int
	}{
		"none fails":          {[4]int{3, 3, 3, 3}, "10.0.0.1 10.0.0.2", 2},
		"the others untried":  {[4]int{3, -3, 0, 0}, "10.0.0.1 !10.0.0.2", 4},
		"the others fail too": {[4]int{3, -3, -3, -3}, "10.0.0.1 !10.0.0.2", 4},
		"two successes":       {[4]int{3, -3, 2, -3}, "10.0.0.1 !10.0.0.2", 4},
		"the last passes":     {[4]int{3, -3, -3, 3}, "10.0.0.1 10.0.0.4", 2},
		"all written fail":    {[4]int{-3, -3, -3, 3}, "10.0.0.4 !10.0.0.1", 4},
	} {
		p := &Pipeline{Limit: roomFor(0)}
		p.Probes = func(target probe.Target) probe.Result {
			return probe.Result{Streak: test.streaks[target.Address.Addr().As4()[3]-1]}
		}
		got := describe(finish(p, Service{Probe: "tcp"},
			eastWith(sliceOf("10.0.0.1 10.0.0.2 10.0.0.3 10.0.0.4")), sliceOf("10.0.0.1 10.0.0.2")))
		if got != test.want+" TooManyEndpoints" || len(p.Usage.Targets) != test.targets {
			t.Errorf("%s: got %q and the targets %v", name, got, p.Usage.Targets)
		}
	}
}

func TestAtTheLimitAnotherPortOfAWrittenAddressIsNew(t *testing.T) {
	other := sliceOf("10.0.0.1")
	other.Name, other.Ports[0].Port = "a", new(int32(8081))
	written := sliceOf("10.0.0.1 10.0.0.2")
	written.Name = "z"
	got := describe(finish(&Pipeline{Limit: roomFor(0)}, Service{}, eastWith(other, written), written))
	if want := "10.0.0.1 10.0.0.2 TooManyEndpoints"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAtTheLimitASliceWithoutPortsKeepsItsEndpoints(t *testing.T) {
	written := sliceOf("10.0.0.2 10.0.0.3")
	written.Ports = nil
	source := eastWith(sliceOf("10.0.0.1 10.0.0.2 10.0.0.3"))
	got := describe(finish(&Pipeline{Limit: roomFor(0)}, Service{}, source, written))
	if want := "10.0.0.2 10.0.0.3 TooManyEndpoints"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAtTheLimitEachFamilyHasItsOwnSpares(t *testing.T) {
	var many []string
	for i := range 2 * maxSpares {
		many = append(many, fmt.Sprint("10.0.0.", 1+i))
	}
	ipv6 := func(addresses string) *discoveryv1.EndpointSlice {
		slice := sliceOf(addresses)
		slice.Name, slice.AddressType = "z", discoveryv1.AddressTypeIPv6
		return slice
	}
	for fails, want := range map[string]struct{ ipv4, ipv6 int }{
		"fd00::1":          {1, 2},
		"10.0.0.1":         {1 + maxSpares, 1},
		"10.0.0.1 fd00::1": {1 + maxSpares, 2},
	} {
		p := &Pipeline{Limit: roomFor(0)}
		p.Probes = func(target probe.Target) probe.Result {
			if slices.Contains(strings.Fields(fails), target.Address.Addr().String()) {
				return probe.Result{Streak: -3}
			}
			return probe.Result{}
		}
		finish(p, Service{Probe: "tcp"}, eastWith(sliceOf(strings.Join(many, " ")), ipv6("fd00::1 fd00::2")),
			sliceOf("10.0.0.1"), ipv6("fd00::1"))
		isIPv4 := map[bool]int{}
		for _, target := range p.Usage.Targets {
			isIPv4[target.Address.Addr().Is4()]++
		}
		if isIPv4[true] != want.ipv4 || isIPv4[false] != want.ipv6 {
			t.Errorf("%s fails: got %d IPv4 and %d IPv6 targets, want %+v", fails, isIPv4[true], isIPv4[false], want)
		}
	}
}

func TestOnlyStagesThatWorkSliceBySliceAllowAnIncrementalUpdate(t *testing.T) {
	var many []string
	for i := range incrementalFrom {
		many = append(many, fmt.Sprintf("10.0.%d.%d", i/250, 1+i%250))
	}
	large := eastWith(sliceOf(strings.Join(many, " ")))
	ranged, indirect, small := large, large, eastWith(sliceOf(strings.Join(many[1:], " ")))
	ranged.Allowed, indirect.Addresses = rangesOf("10.0.0.0/8"), address.Chooser{Mode: remotes.NodePort}
	zones := func() (address.Zones, bool) { return address.Zones{"a": 1}, true }
	paths := func(string) probe.PathState { return probe.PathAnswers }
	for name, test := range map[string]struct {
		pipeline Pipeline
		service  Service
		source   Source
		want     bool
	}{
		"pods": {source: large, want: true},
		"ranges, a limit and path": {
			Pipeline{Caches: Caches{Paths: paths}, Limit: roomFor(500)}, Service{}, ranged, true,
		},
		"hints that are off": {service: Service{ZoneHints: true}, source: large, want: true},
		"a small Service":    {source: small},
		"node ports":         {source: indirect},
		"probes":             {Pipeline{Caches: Caches{Probes: failing()}}, Service{Probe: "tcp"}, large, false},
		"hints":              {Pipeline{Caches: Caches{Zones: zones}}, Service{ZoneHints: true}, large, false},
	} {
		planned := finish(&test.pipeline, test.service, test.source)
		if got := test.pipeline.AllowsIncremental(planned); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
	if _, possible := (Caches{}).Update(eastWith(sliceOf("127.0.0.1"))); possible {
		t.Error("an update with a problem passes for a whole plan")
	}
}

func TestHintsStayWhileTheZonesAreUnknown(t *testing.T) {
	unknown := Caches{Zones: func() (address.Zones, bool) { return nil, false }}
	for _, hadHints := range []bool{false, true} {
		written := sliceOf("10.0.0.1")
		if hadHints {
			written.Endpoints[0].Hints = &discoveryv1.EndpointHints{ForZones: []discoveryv1.ForZone{{Name: "a"}}}
		}
		planned := finish(&Pipeline{Caches: unknown}, Service{ZoneHints: true},
			eastWith(sliceOf("10.0.0.1 10.0.0.2")), written)
		for _, e := range planned.Services[0].Slices[0].Endpoints {
			if (e.Hints != nil) != hadHints {
				t.Errorf("with hints before: %t, %s has %v", hadHints, e.Addresses[0], e.Hints)
			}
		}
	}
}

func TestRegisteredInstancesGetRangesAndProbes(t *testing.T) {
	name := metav1.ObjectMeta{Name: "web"}
	existing := &corev1.Service{ObjectMeta: name}
	existing.Annotations = map[string]string{probe.Annotation: "tcp"}
	registered := Registration{ObjectMeta: name, Existing: []*corev1.Service{existing}}
	for _, address := range []string{"10.1.0.1", "10.1.0.2", "10.2.0.1"} {
		registered.Instances = append(registered.Instances, plan.Instance{Address: address, Port: 80, Ready: true})
	}
	p := &Pipeline{Caches: Caches{Probes: failing("10.1.0.2")}}
	got := describe(p.Start(nil).PlanInstances(registered, Source{Name: "consul", Allowed: rangesOf("10.1.0.0/16")}))
	if want := "10.1.0.1 !10.1.0.2 AddressDropped"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRefusedInstancesChooseNeitherPortNorFamily(t *testing.T) {
	registered := Registration{Instances: []plan.Instance{
		{Address: "10.1.0.1", Port: 8080}, {Address: "192.0.2.1", Port: 9090}, {Address: "fd00::1", Port: 9090},
	}}
	want := (&Pipeline{}).Start(nil).PlanInstances(registered, Source{Allowed: rangesOf("10.0.0.0/8")}).Services[0]
	if spec := want.Service.Spec; spec.Ports[0].Port != 8080 || len(spec.IPFamilies) != 1 || len(want.Slices) != 1 {
		t.Errorf("got %+v with %d slices", spec, len(want.Slices))
	}
}

func TestInstancesWaitForTheirFirstAnswerAndKeepOneFamily(t *testing.T) {
	planWith := func(answer resolve.Answer, existing ...*corev1.Service) plan.Plan {
		p := &Pipeline{Caches: Caches{Lookup: func(string) resolve.Answer { return answer }}}
		planned := p.Start(nil).PlanInstances(
			Registration{Instances: []plan.Instance{{Address: "DB.example", Port: 80}}, Existing: existing}, Source{})
		if hosts := slices.Collect(maps.Keys(p.Usage.Answers)); !slices.Equal(hosts, []string{"db.example"}) {
			t.Errorf("the plan needs the names %v", hosts)
		}
		return planned
	}
	existing := &corev1.Service{Spec: corev1.ServiceSpec{
		Ports: []corev1.ServicePort{{Port: 80}}, IPFamilies: []corev1.IPFamily{corev1.IPv6Protocol},
	}}
	if planned := planWith(resolve.Answer{}, existing); planned.Verdict != plan.Skip {
		t.Errorf("before the first answer: %+v", planned)
	}
	both := resolve.Answer{
		Done: true, IPv4: resolve.Records{Addresses: "10.0.0.1"}, IPv6: resolve.Records{Addresses: "fd00::1"},
	}
	for want, planned := range map[string]plan.Plan{
		`{"db.example":["10.0.0.1"]}`: planWith(both),
		`{"db.example":["fd00::1"]}`:  planWith(both, existing),
	} {
		if got := planned.Services[0].Slices; len(got) != 1 || got[0].Annotations[resolve.Annotation] != want {
			t.Errorf("got %+v, want one slice with %s", got, want)
		}
	}
}
