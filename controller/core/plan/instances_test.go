package plan

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"

	"github.com/svcbridge/svcbridge/kube/meta"
)

func TestServiceName(t *testing.T) {
	for registered, want := range map[string]string{
		"web": "web", "Pay_Ments": "pay-ments", "3d": "svc-3d", "_3d_": "svc-3d", "a.b/c": "a-b-c",
		"café": "caf", "__": "",
	} {
		if got := ServiceName(registered); got != want {
			t.Errorf("ServiceName(%q) = %q, want %q", registered, got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		name := ServiceName(rapid.StringN(0, 200, -1).Draw(t, "name"))
		if name != "" && (len(validation.IsDNS1035Label(name)) > 0 || ServiceName(name) != name) {
			t.Fatalf("%q is not a Service's name", name)
		}
	})
}

var instanceMeta = metav1.ObjectMeta{Namespace: "ns", Name: "web"}

func presentService(port int32, policy corev1.IPFamilyPolicy, families ...corev1.IPFamily) []*corev1.Service {
	return []*corev1.Service{{ObjectMeta: instanceMeta, Spec: corev1.ServiceSpec{
		Ports: []corev1.ServicePort{{Port: port}}, IPFamilies: families, IPFamilyPolicy: &policy,
	}}}
}

// placement says of each planned endpoint which slice it is in, and whether it is ready.
func placement(plan Plan) (slice map[string]string, ready map[string]bool) {
	slice, ready = map[string]string{}, map[string]bool{}
	for _, s := range plan.Services[0].Slices {
		for _, e := range s.Endpoints {
			target := netip.AddrPortFrom(netip.MustParseAddr(e.Addresses[0]), uint16(*s.Ports[0].Port)).String()
			slice[target], ready[target] = s.ID, meta.IsReady(e)
		}
	}
	return slice, ready
}

func TestPlanInstances(t *testing.T) {
	const v4, v6 = corev1.IPv4Protocol, corev1.IPv6Protocol
	const single, dual = corev1.IPFamilyPolicySingleStack, corev1.IPFamilyPolicyPreferDualStack
	mixedPorts := []Instance{
		{Address: "10.0.0.1", Port: 80, Ready: true}, {Address: "10.0.0.2", Port: 90, Ready: true},
		{Address: "10.0.0.3", Port: 90, Ready: false},
	}
	alias := []*corev1.Service{
		{ObjectMeta: instanceMeta, Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName}},
	}
	const mixed = "map[10.0.0.1:80:true 10.0.0.2:90:true 10.0.0.3:90:false]"
	for name, test := range map[string]struct {
		instances     []Instance
		existing      []*corev1.Service
		want, problem string
	}{
		"most common port":       {mixedPorts, nil, "90 [IPv4] " + mixed, ""},
		"port stays while used":  {mixedPorts, presentService(80, single, v4), "80 [IPv4] " + mixed, ""},
		"unused port moves":      {mixedPorts, presentService(70, single, v4), "90 [IPv4] " + mixed, ""},
		"a tie takes the lowest": {mixedPorts[:2], nil, "80 [IPv4] map[10.0.0.1:80:true 10.0.0.2:90:true]", ""},
		"no instance":            {nil, presentService(80, single, v4), "80 [IPv4] map[]", ""},
		"one target twice": {
			[]Instance{
				{Address: "10.0.0.1", Port: 80, Ready: true}, {Address: "::ffff:10.0.0.1", Port: 80, Ready: false},
			}, nil, "80 [IPv4] map[10.0.0.1:80:true]", "",
		},
		"IPv6 alone": {
			[]Instance{{Address: "FD00:0::1", Port: 80, Ready: true}}, nil, "80 [IPv6] map[[fd00::1]:80:true]", "",
		},
		"family is kept": {
			[]Instance{{Address: "fd00::1", Port: 80, Ready: true}}, presentService(80, single, v4),
			"80 [IPv4 IPv6] map[[fd00::1]:80:true]", "",
		},
		"second family is kept": {
			mixedPorts[:1], presentService(80, dual, v4, v6), "80 [IPv4 IPv6] map[10.0.0.1:80:true]", "",
		},
		"family the cluster lacks": {
			[]Instance{{Address: "fd00::1", Port: 80, Ready: true}}, presentService(80, dual, v4),
			"80 [IPv4 IPv6] map[[fd00::1]:80:true]", "only IPv4",
		},
		"host name": {
			[]Instance{{Address: "db.example", Port: 80, Ready: true}}, nil, "80 [] map[]", "db.example",
		},
		"an alias to host names stays": {
			[]Instance{{Address: "db.example", Port: 80, Ready: true}}, alias, "hold", "db.example",
		},
		"an alias to addresses goes": {mixedPorts[:1], alias, "80 [IPv4] map[10.0.0.1:80:true]", ""},
		"no port on one": {
			[]Instance{{Address: "10.0.0.1", Port: 80, Ready: true}, {Address: "10.0.0.2", Port: 0, Ready: true}}, nil,
			"80 [IPv4] map[10.0.0.1:80:true]", "10.0.0.2",
		},
		"no port at all": {
			[]Instance{{Address: "10.0.0.1", Port: 65536, Ready: true}}, nil, "hold", "port",
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan, got := PlanInstances(instanceMeta, test.instances, test.existing), "hold"
			if plan.Verdict == Want {
				spec := plan.Services[0].Service.Spec
				_, ready := placement(plan)
				got = fmt.Sprint(spec.Ports[0].Port, spec.IPFamilies, ready)
			}
			if got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
			if (test.problem == "") != (len(plan.Problems) == 0) ||
				!strings.Contains(fmt.Sprint(plan.Problems), test.problem) {
				t.Errorf("got the problems %v, want %q", plan.Problems, test.problem)
			}
		})
	}
}

func TestPlanInstancesIgnoresOrderAndSettles(t *testing.T) {
	instance := rapid.Custom(func(t *rapid.T) Instance {
		return Instance{
			Address: rapid.SampledFrom([]string{"10.0.0.1", "10.0.0.2", "fd00::1", "127.0.0.1", "host"}).
				Draw(t, "address"),
			Port:     rapid.IntRange(1, 3).Draw(t, "port"),
			Ready:    rapid.Bool().Draw(t, "ready"),
			PortName: rapid.SampledFrom([]string{"", "", "http", "HTTP", "http-udp"}).Draw(t, "name"),
			UDP:      rapid.Bool().Draw(t, "udp"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		instances := rapid.SliceOfN(instance, 1, 12).Draw(t, "instances")
		plan := PlanInstances(instanceMeta, instances, nil)
		again := PlanInstances(instanceMeta, rapid.Permutation(instances).Draw(t, "order"),
			[]*corev1.Service{plan.Services[0].Service})
		if diff := cmp.Diff(plan, again); diff != "" {
			t.Fatal(diff)
		}
		seen := map[string]bool{}
		for _, port := range plan.Services[0].Service.Spec.Ports {
			for _, key := range []string{port.Name, fmt.Sprint(port.Protocol, port.Port)} {
				if seen[key] {
					t.Fatalf("two ports have %s", key)
				}
				seen[key] = true
			}
		}
	})
}

func TestManyInstancesKeepTheirSlices(t *testing.T) {
	var instances []Instance
	for addr := netip.MustParseAddr("10.0.0.1"); len(instances) < 2500; addr = addr.Next() {
		instances = append(instances, Instance{Address: addr.String(), Port: 80, Ready: true})
	}
	plan := PlanInstances(instanceMeta, instances, nil)
	for _, slice := range plan.Services[0].Slices {
		if len(slice.Endpoints) > meta.MaxSliceEndpoints ||
			ptr.Deref(slice.Ports[0].Name, "") != plan.Services[0].Service.Spec.Ports[0].Name {
			t.Errorf("slice %s has %d endpoints and the ports %v", slice.ID, len(slice.Endpoints), slice.Ports)
		}
	}
	before, _ := placement(plan)
	if len(before) != len(instances) {
		t.Fatalf("placed %d of %d", len(before), len(instances))
	}
	after, _ := placement(PlanInstances(instanceMeta, slices.Delete(instances, 0, 1), nil))
	delete(before, "10.0.0.1:80")
	if !maps.Equal(before, after) {
		t.Error("one instance that left has moved others")
	}
}
