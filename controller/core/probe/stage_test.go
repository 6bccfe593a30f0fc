package probe

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/svcbridge/svcbridge/controller/core/resolve"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// group is a Service whose ports are behind node ports. Endpoint i is at 10.0.0.(i+1).
func group(ready ...bool) Group {
	slice := meta.DesiredSlice{
		Ports: []discoveryv1.EndpointPort{
			{Name: new("web"), Port: new(int32(30080))}, {Name: new("admin"), Port: new(int32(30090))},
		},
	}
	for i := range ready {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses:  []string{fmt.Sprint("10.0.0.", i+1)},
			Conditions: discoveryv1.EndpointConditions{Ready: &ready[i]},
		})
	}
	return Group{Slices: []meta.DesiredSlice{slice}, Ports: []corev1.ServicePort{
		{Name: "dns", Protocol: corev1.ProtocolUDP, Port: 53},
		{Name: "web", Port: 80, TargetPort: intstr.FromInt32(8080)}, {Name: "admin", Port: 90},
	}}
}

func TestTheAnnotationChoosesTheTarget(t *testing.T) {
	for text, want := range map[string]string{
		"tcp": "30080", " TCP\r\n": "30080", "tcp:admin": "30090", "tcp:90": "30090", "tcp : 8080": "30080",
		"tcp:9000": "9000",
		"http":     "30080/", "http:/Healthz?full=1": "30080/Healthz?full=1", "HTTP:9000/ok": "9000/ok",
		"http:admin:/ok": "30090/ok",
		"udp":            "write tcp", "tcp:/ok": "write tcp", "http://host/ok": "write tcp", "http:/a b": "write tcp",
		"http:/ok\r\nHost: x": "write tcp",
		"http:/ok:9000":       "port comes before", "http:/%zz": "escape", "tcp:0": "neither", "tcp:70000": "neither",
		"tcp:dns": "neither",
	} {
		out := Results(func(Target) Result { return Result{} }).Apply(text, nil, group(true))
		if len(out.Targets) == 1 {
			if got := fmt.Sprint(out.Targets[0].Address.Port(), out.Targets[0].Path); got != want {
				t.Errorf("%q probes %s, want %s", text, got, want)
			}
		} else if len(out.Problems) != 1 || !strings.Contains(out.Problems[0].Message(), want) {
			t.Errorf("%q gives %v, want %q", text, out.Problems, want)
		}
	}
}

func TestTheHostOfATarget(t *testing.T) {
	for text, want := range map[string]string{
		"http": "a.example:30080 10.0.0.2:30080", "http:81": "a.example:81 10.0.0.2:81",
		"http:admin": "a.example 10.0.0.2:80",
		// Services share a TCP probe whatever their names are.
		"tcp": "10.0.0.1:30080 10.0.0.2:30080",
	} {
		g := group(true, true)
		g.Slices[0].Ports[1].Port = new(int32(80))
		g.Slices[0].Annotations = map[string]string{
			resolve.Annotation: `{"b.example": ["10.0.0.1"], "a.example": ["10.0.0.1"]}`,
		}
		targets := Results(func(Target) Result { return Result{} }).Apply(text, nil, g).Targets
		if got := targets[0].hostHeader() + " " + targets[1].hostHeader(); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

// run feeds the stage its own output, as the writer does.
type run struct {
	results [3]Result
	written []*discoveryv1.EndpointSlice
}

// apply returns "+" for each ready endpoint and "-" for each other.
func (r *run) apply(ready ...bool) (text string) {
	g := group(ready...)
	Results(func(target Target) Result { return r.results[target.Address.Addr().As4()[3]-1] }).
		Apply("tcp", r.written, g)
	r.written = []*discoveryv1.EndpointSlice{{ObjectMeta: metav1.ObjectMeta{Annotations: g.Slices[0].Annotations}}}
	for _, e := range g.Slices[0].Endpoints {
		text += map[bool]string{true: "+", false: "-"}[meta.IsReady(e)]
	}
	return text
}

func TestReadinessOverTime(t *testing.T) {
	// Each step is one round of probes of two endpoints, or a new leader.
	for _, test := range []struct{ name, steps, want string }{
		{"three failures, then three successes", "+- +- +- ++ ++ ++", "++ ++ +- +- +- ++"},
		{"an endpoint that comes and goes stays out", "+- +- +- ++ +- ++ +-", "++ ++ +- +- +- +- +-"},
		{"failures that are not in a row", "+- +- ++ +- +-", "++ ++ ++ ++ ++"},
		{"all fail, one a little earlier", "+- -- -- -- --", "++ ++ ++ ++ ++"},
		{"the last one fails too", "+- +- +- -- -- --", "++ ++ +- +- +- ++"},
		{"a new leader", "+- +- +- new ++ ++ ++", "++ ++ +- +- +- +- ++"},
		{"a new leader after failing open", "-- -- -- new --", "++ ++ ++ ++ ++"},
	} {
		var r run
		var got []string
		for step := range strings.FieldsSeq(test.steps) {
			for i := range 2 {
				r.results[i] = r.results[i].next(strings.Trim(step[i:i+1], "+"))
				if step == "new" {
					r.results[i] = Result{}
				}
			}
			got = append(got, r.apply(true, true))
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %v, want %s", test.name, got, test.want)
		}
	}
}

func TestProbesNeverRaiseReadinessOrTakeTheLastEndpoint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var r run
		for range 20 {
			ready := rapid.SliceOfN(rapid.Bool(), 3, 3).Draw(t, "ready")
			for i := range r.results {
				r.results[i] = r.results[i].next(rapid.SampledFrom([]string{"", "refused", "refused"}).
					Draw(t, "failure"))
			}
			got := r.apply(ready...)
			for i := range ready {
				if got[i] == '+' && !ready[i] || ready[i] && !strings.Contains(got, "+") {
					t.Fatalf("the source says %v, and the slice %s", ready, got)
				}
			}
			if again := r.apply(ready...); again != got {
				t.Fatalf("the same results give %s and then %s", got, again)
			}
		}
	})
}

func TestUndoKeepsTheFailuresOfEndpointsThatAreNotListed(t *testing.T) {
	slice := group(false, false).Slices[0]
	slice.Annotations = map[string]string{AnnotationFailed: "10.0.0.1:80,10.0.0.9:80"}
	Undo(&slice)
	if !meta.IsReady(slice.Endpoints[0]) || meta.IsReady(slice.Endpoints[1]) ||
		slice.Annotations[AnnotationFailed] != "10.0.0.9:80" {
		t.Errorf("got %+v", slice)
	}
}
