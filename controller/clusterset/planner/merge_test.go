package planner

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
)

func TestPorts(t *testing.T) {
	for _, test := range []struct{ name, older, newer, merged, newerServes string }{
		{"alike", "http:80", "http:80", "http:80", "http:8080"},
		{"union", "http:80", "admin:90", "http:80,admin:90", "admin:8090"},
		{"one name, two numbers", "http:80", "http:81", "http:80", ""},
		{"one number, two names", "http:80", "web:80", "http:80", "http:8080"},
		{"swapped", "a:80,b:81", "a:81,b:80", "a:80,b:81", ""},
		{"a lost name is not served under another", "http:80", "http:81,web:80", "http:80", ""},
		{"unnamed", ":80", ":80", ":80", ":8080"},
		{"unnamed, two numbers", ":80", ":81", ":80", ""},
		{"unnamed in a union", "admin:90", ":80", "admin:90,tcp-80:80", "tcp-80:8080"},
		{"the made-up name is taken", "tcp-80:90", ":80", "tcp-80:90,tcp-80-x:80", "tcp-80-x:8080"},
	} {
		t.Run(test.name, func(t *testing.T) {
			b := newBench("west", map[string]site{"west": {ports: test.older}, "east": {created: 1, ports: test.newer}})
			var merged, served []string
			for _, port := range b.run().Services[0].Service.Spec.Ports {
				merged = append(merged, fmt.Sprintf("%s:%d", port.Name, port.Port))
			}
			for _, port := range b.in.SlicesOf("east")[0].Ports {
				served = append(served, fmt.Sprintf("%s:%d", *port.Name, *port.Port))
			}
			if strings.Join(merged, ",") != test.merged || strings.Join(served, ",") != test.newerServes {
				t.Errorf("the ports are %v, and east serves %v; want %s and %q",
					merged, served, test.merged, test.newerServes)
			}
			if conflict := reasons(b.last) == reasonConflict; conflict != (test.older != test.newer) {
				t.Errorf("the problems are %v", b.last.Problems)
			}
		})
	}
}

func TestConflicts(t *testing.T) {
	type edit = func(*corev1.Service, *mcs.ServiceExport)
	sticky := func(seconds int32) edit {
		return func(s *corev1.Service, _ *mcs.ServiceExport) {
			s.Spec.SessionAffinity, s.Spec.SessionAffinityConfig = ExportSpec{AffinitySeconds: seconds}.affinity()
		}
	}
	for reason, differ := range map[string]edit{
		"NoConflicts": func(*corev1.Service, *mcs.ServiceExport) {},
		"PortConflict": func(s *corev1.Service, _ *mcs.ServiceExport) {
			s.Spec.Ports[0].AppProtocol = ptr.To("h2c")
		},
		"TypeConflict": func(s *corev1.Service, _ *mcs.ServiceExport) {
			s.Spec.ClusterIP = corev1.ClusterIPNone
		},
		"SessionAffinityConflict":       sticky(0),
		"SessionAffinityConfigConflict": sticky(20),
		"InternalTrafficPolicyConflict": func(s *corev1.Service, _ *mcs.ServiceExport) {
			s.Spec.InternalTrafficPolicy = ptr.To(corev1.ServiceInternalTrafficPolicyLocal)
		},
		"TrafficDistributionConflict": func(s *corev1.Service, _ *mcs.ServiceExport) {
			s.Spec.TrafficDistribution = ptr.To("PreferClose")
		},
		"IPFamilyConflict": func(s *corev1.Service, _ *mcs.ServiceExport) {
			s.Spec.IPFamilies[0] = corev1.IPv6Protocol
		},
		"LabelsConflict": func(_ *corev1.Service, e *mcs.ServiceExport) {
			e.Spec.ExportedLabels = map[string]string{"a": "b"}
		},
		"AnnotationsConflict": func(_ *corev1.Service, e *mcs.ServiceExport) {
			e.Spec.ExportedAnnotations = map[string]string{"a": "b"}
		},
	} {
		b := newBench("west", map[string]site{
			"west": {edit: sticky(10)},
			"east": {created: 1, edit: func(s *corev1.Service, e *mcs.ServiceExport) {
				sticky(10)(s, e)
				differ(s, e)
			}},
		})
		merged := mergeSpecs(b.ranked())
		if got := ExportConditions(b.in.Views["west"].Candidate, merged.Conflicts, nil)[2].Reason; got != reason {
			t.Errorf("the conflict is %s, want %s", got, reason)
		}
	}
}
