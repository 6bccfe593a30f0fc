package external

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/svcbridge/svcbridge/controller/core/endpoints"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/svcbridge/svcbridge/controller/core/address"
	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/resolve"
)

func lookUp(host string) resolve.Answer {
	addresses := map[string]string{"db.example": "10.8.0.1,10.8.0.2", "self.example": "127.0.0.1"}
	return resolve.Answer{Done: host != "slow.example", IPv4: resolve.Records{Addresses: addresses[host]}}
}

func planFor(svc *corev1.Service) plan.Plan {
	return planner{}.plan(&endpoints.Pipeline{Caches: endpoints.Caches{Lookup: lookUp}}, svc, nil)
}

func service(hosts string, edits ...func(*corev1.ServiceSpec)) *corev1.Service {
	svc := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{annotationHosts: hosts}},
		Spec: corev1.ServiceSpec{
			IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol},
			Ports:      []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(5432)}},
		},
	}
	for _, edit := range edits {
		edit(&svc.Spec)
	}
	return svc
}

func describe(planned plan.Plan) string {
	words := []string{[]string{"skip", "want", "gone"}[planned.Verdict]}
	for _, want := range planned.Services {
		for _, slice := range want.Slices {
			for _, e := range slice.Endpoints {
				for _, port := range slice.Ports {
					words = append(words, fmt.Sprint(e.Addresses[0], ":", *port.Port))
				}
			}
		}
	}
	for _, problem := range planned.Problems {
		words = append(words, problem.Reason)
	}
	return strings.Join(words, " ")
}

func TestPlan(t *testing.T) {
	secondPort := func(s *corev1.ServiceSpec) {
		s.Ports = append(s.Ports, corev1.ServicePort{Name: "admin", TargetPort: intstr.FromInt32(9000)})
	}
	for _, test := range []struct {
		svc  *corev1.Service
		want string
	}{
		{nil, "gone"},
		{&corev1.Service{}, "gone"},
		{service("db.example, 10.8.0.5:5433, 10.8.0.1"), "want 10.8.0.1:5432 10.8.0.2:5432 10.8.0.5:5433"},
		{service("::ffff:10.8.0.5"), "want 10.8.0.5:5432"},
		{
			service("fd00::5, [fd00::6]:1", func(s *corev1.ServiceSpec) { s.IPFamilies[0] = corev1.IPv6Protocol }),
			"want fd00::5:5432 fd00::6:1",
		},
		{service("fd00::5, 10.8.0.5"), "want 10.8.0.5:5432 AddressDropped"},
		{service("self.example, 169.254.1.1, 0.0.0.0, fe80::1%eth0, 10.8.0.5"), "want 10.8.0.5:5432 AddressDropped"},
		{service("10.8.0.256, 10.8.0.5"), "want 10.8.0.5:5432 Invalid"},
		{service("10.8.0.6:0, 10.8.0.6:http, 10.8.0.6:, 10.8.0.5"), "want 10.8.0.5:5432 Invalid"},
		{service("gone.example, 10.8.0.5"), "want 10.8.0.5:5432 DNSFailed"},
		{service("slow.example, 10.8.0.5"), "want 10.8.0.5:5432"},
		{service("slow.example"), "skip"},
		{service("10.8.0.0/24"), "skip Invalid"},
		{service(" , "), "skip Invalid"},
		{service(strings.Repeat("10.8.0.5,", maxEntries+1)), "skip Invalid"},
		{service("10.8.0.5, 10.8.0.6:1", secondPort), "want 10.8.0.5:5432 10.8.0.5:9000 Invalid"},
		{
			service("10.8.0.5, 10.8.0.6:1", func(s *corev1.ServiceSpec) {
				s.Ports[0].TargetPort = intstr.FromString("pg")
			}), "want 10.8.0.6:1 Invalid",
		},
		{service("10.8.0.5", func(s *corev1.ServiceSpec) { s.Selector = map[string]string{"a": "b"} }), "gone Invalid"},
		{service("10.8.0.5", func(s *corev1.ServiceSpec) { s.Type = corev1.ServiceTypeExternalName }), "gone Invalid"},
	} {
		if got := describe(planFor(test.svc)); got != test.want {
			t.Errorf("%.200v: got %q, want %q", test.svc, got, test.want)
		}
	}
}

func TestHowTheListIsTypedMakesNoDifference(t *testing.T) {
	clean := []string{"db.example", "db.example:5433", "10.8.0.5", "10.8.0.6:5433"}
	want := planFor(service(strings.Join(clean, ","))).Services[0].Slices
	rapid.Check(t, func(t *rapid.T) {
		pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "text") }
		text := pick("", "\uFEFF", "\n  ")
		for _, entry := range rapid.Permutation(slices.Clone(clean)).Draw(t, "order") {
			host, port, hasPort := strings.Cut(pick(entry, strings.ToUpper(entry)), ":")
			text += host + pick("", ".")
			if hasPort {
				text += pick(":", " : ", ": ") + port
			}
			text += pick(",", " , ", "\r\n", ",\n", " ", "\t")
		}
		if planned := planFor(service(text)); len(planned.Problems) > 0 ||
			!reflect.DeepEqual(planned.Services[0].Slices, want) {
			t.Fatalf("%q gives %s", text, describe(planned))
		}
	})
}

// These addresses are data. A planner dials nothing.
func TestAddressesThatLeadIntoTheClusterOrToItsCloud(t *testing.T) {
	uses := map[string]address.LocalUse{
		"10.96.0.10": address.UsedAsClusterIP, "10.244.0.5": address.UsedByPod, "10.244.0.6": address.UsedAsPodRange,
		"10.0.0.4": address.UsedByPodOrNode, "192.0.2.9": address.UsedByLoadBalancer,
	}
	pipeline := &endpoints.Pipeline{Caches: endpoints.Caches{
		LocalUse: func(text string) address.LocalUse { return uses[text] },
	}}
	bothFamilies := func(spec *corev1.ServiceSpec) { spec.IPFamilies = append(spec.IPFamilies, corev1.IPv6Protocol) }
	for _, test := range []struct {
		host, allowed string
		kept          bool
	}{
		{"10.96.0.10", "", false},
		{"10.96.0.10", "10.96.0.10/32", false},
		{"10.244.0.5", "", false},
		{"10.244.0.6", "", false},
		{"10.244.0.6", "0.0.0.0/0", false},
		{"10.244.0.6", "10.244.0.0/16", true},
		{"10.0.0.4", "", true},
		{"192.0.2.9", "", true},
		{"100.100.100.200", "", false},
		{"100.100.100.200", "100.64.0.0/10", false},
		{"100.100.100.200", "100.100.100.200/32", true},
		{"168.63.129.16", "", false},
		{"::ffff:168.63.129.16", "", false},
		{"FD00:EC2:0::254", "", false},
		{"fd20:ce::254", "", false},
	} {
		var allowed config.Ranges
		if err := allowed.Set(test.allowed); err != nil {
			t.Fatal(err)
		}
		want := "want AddressDropped"
		if test.kept {
			want = "want " + test.host + ":5432"
		}
		if got := describe(planner{allowed}.plan(pipeline, service(test.host, bothFamilies), nil)); got != want {
			t.Errorf("%s with the ranges %q: %s, want %s", test.host, test.allowed, got, want)
		}
	}
}
