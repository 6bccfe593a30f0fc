package resolve

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
)

func TestHost(t *testing.T) {
	for text, want := range map[string]string{
		" DB.Example.COM. ": "db.example.com", "db": "db", "_srv.a_b.example": "_srv.a_b.example",
		"1.example": "1.example",
		"10.8.0.5":  "", "10.8.0.256": "", "010.8.0.5": "", "fd00::1": "", "a..b": "", "": "", "a b": "",
		strings.Repeat("a.", 130) + "b": "",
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
		{
			"one family fails", `["10.0.0.1","fd00::1"]`, Answer{true, fails, Records{Addresses: "fd00::2"}},
			"[10.0.0.1 fd00::2]  DNSFailed",
		},
		{
			"one family is gone", `["10.0.0.1","fd00::1"]`, Answer{true, Records{Addresses: "10.0.0.1"}, Records{}},
			"[10.0.0.1] ",
		},
		{
			"a server that fails all IPv6", `["10.0.0.1"]`, Answer{true, Records{Addresses: "10.0.0.2"}, fails},
			"[10.0.0.2] ",
		},
		{"a damaged annotation", `[`, Answer{Done: true}, "[]  DNSFailed"},
	} {
		written := []*discoveryv1.EndpointSlice{
			{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{Annotation: `{"db":` + test.stored + `}`}}},
		}
		names := NewNames(func(string) Answer { return test.answer }, nil, written)
		addresses := names.Addresses("db")
		var planned plan.Plan
		names.Report(&planned)
		got := fmt.Sprint(addresses, " ", planned.State)
		for _, problem := range planned.Problems {
			got += " " + problem.Reason
		}
		if got != test.want || len(names.Used()) != 1 {
			t.Errorf("%s: got %q and the hosts %v, want %q", test.name, got, names.Used(), test.want)
		}
	}
}

func TestTheLastAnswerOutlastsItsSlice(t *testing.T) {
	names := NewNames(func(string) Answer { return Answer{Done: true} }, Answers{"db": {"10.0.0.1"}}, nil)
	if got := names.Addresses("db"); !slices.Equal(got, []string{"10.0.0.1"}) {
		t.Errorf("got %v", got)
	}
}
