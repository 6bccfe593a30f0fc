package resolve

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
)

func TestHost(t *testing.T) {
	for text, want := range map[string]string{
		" DB.Example.COM. ": "db.example.com", "db": "db", "_srv.a_b.example": "_srv.a_b.example", "1.example": "1.example",
		"10.8.0.5": "", "10.8.0.256": "", "010.8.0.5": "", "fd00::1": "", "a..b": "", "": "", "a b": "", strings.Repeat("a.", 130) + "b": "",
	} {
		if host, ok := Host(text); ok != (want != "") || ok && host != want {
			t.Errorf("%q gives %q, %t; want %q", text, host, ok, want)
		}
	}
}

func TestTheStoredAnswerStaysOnAnyError(t *testing.T) {
	fails := Records{Failure: "timeout"}
	for _, test := range []struct {
		name, stored string
		answer       Answer
		want         string
	}{
		{"a new answer", `["10.0.0.1"]`, Answer{true, Records{Addresses: "10.0.0.2"}, Records{}}, "[10.0.0.2] "},
		{"no answer yet", `["10.0.0.1"]`, Answer{}, "[10.0.0.1] waiting"},
		{"NXDOMAIN", `["10.0.0.1"]`, Answer{Done: true}, "[10.0.0.1]  DNSFailed"},
		{"NXDOMAIN from the start", `[]`, Answer{Done: true}, "[]  DNSFailed"},
		{"a timeout", `["10.0.0.1"]`, Answer{true, fails, fails}, "[10.0.0.1]  DNSFailed"},
		{"one family fails", `["10.0.0.1","fd00::1"]`, Answer{true, fails, Records{Addresses: "fd00::2"}}, "[10.0.0.1 fd00::2]  DNSFailed"},
		{"one family is gone", `["10.0.0.1","fd00::1"]`, Answer{true, Records{Addresses: "10.0.0.1"}, Records{}}, "[10.0.0.1] "},
		{"a server that fails all IPv6", `["10.0.0.1"]`, Answer{true, Records{Addresses: "10.0.0.2"}, fails}, "[10.0.0.2] "},
		{"a damaged annotation", `[`, Answer{Done: true}, "[]  DNSFailed"},
	} {
		written := []*discoveryv1.EndpointSlice{{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{Annotation: `{"db":` + test.stored + `}`}}}}
		names := NewNames(func(string) Answer { return test.answer }, written)
		addresses := names.Addresses("db")
		var planned plan.Plan
		names.Report(&planned)
		got := fmt.Sprint(addresses, " ", planned.State)
		for _, problem := range planned.Problems {
			got += " " + problem.Reason
		}
		if got != test.want || len(planned.Hosts) != 1 {
			t.Errorf("%s: got %q and the hosts %v, want %q", test.name, got, planned.Hosts, test.want)
		}
	}
}

func TestInstancesWaitForTheirFirstAnswerAndKeepOneFamily(t *testing.T) {
	planWith := func(answer Answer, existing ...*corev1.Service) plan.Plan {
		names := NewNames(func(string) Answer { return answer }, nil)
		return names.Finish(plan.PlanInstances(metav1.ObjectMeta{}, names.Instances([]plan.Instance{{Address: "DB.example", Port: 80}}, existing), existing))
	}
	existing := &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}, IPFamilies: []corev1.IPFamily{corev1.IPv6Protocol}}}
	if planned := planWith(Answer{}, existing); planned.Verdict != plan.Skip {
		t.Errorf("before the first answer: %+v", planned)
	}
	both := Answer{true, Records{Addresses: "10.0.0.1"}, Records{Addresses: "fd00::1"}}
	for want, planned := range map[string]plan.Plan{`{"db.example":["10.0.0.1"]}`: planWith(both), `{"db.example":["fd00::1"]}`: planWith(both, existing)} {
		if slices := planned.Services[0].Slices; len(slices) != 1 || slices[0].Annotations[Annotation] != want {
			t.Errorf("got %+v, want one slice with %s", slices, want)
		}
	}
}
