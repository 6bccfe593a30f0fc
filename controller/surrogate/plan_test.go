package surrogate

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

var (
	epoch  = time.Unix(1_700_000_000, 0)
	canary = planner{
		label: "track", suffixes: []suffix{{"canary", "c"}}, tag: "split", minReady: 1, recoverAfter: 5 * time.Second,
	}
)

func web() *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "web", UID: "1", ResourceVersion: "7", Labels: map[string]string{"split": ""},
			Annotations: map[string]string{},
		},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeClusterIP, ClusterIP: "10.96.0.9", Selector: map[string]string{"app": "web"},
		},
	}
}

// settled returns the input after canary's surrogates were made.
func settled(twin state) input {
	origin, s := web(), subset{"canary", "web-c"}
	return input{
		origin: origin,
		owned: []*corev1.Service{
			canary.surrogate(origin, s, s.strict).Service, canary.twin(origin, s, twin).Service,
		},
		service:   func(string) *corev1.Service { return nil },
		readiness: func(string) readiness { return readiness{} },
	}
}

func readyFor(ages ...time.Duration) func(string) readiness {
	r := readiness{known: true}
	for _, age := range ages {
		r.since = append(r.since, epoch.Add(-age))
	}
	return func(string) readiness { return r }
}

func summary(planned plan.Plan) string {
	var words []string
	if planned.Verdict == plan.Gone {
		words = append(words, fmt.Sprintf("gone(certain=%t)", planned.BypassRemovalGuard))
	}
	for _, want := range planned.Services {
		words = append(words, want.Service.Name+":"+want.Service.Spec.Selector["track"])
	}
	for _, problem := range planned.Problems {
		words = append(words, problem.Reason)
	}
	if !planned.WakeAt.IsZero() {
		words = append(words, "wake+"+planned.WakeAt.Sub(epoch).String())
	}
	return strings.Join(words, " ")
}

func TestPlan(t *testing.T) {
	const narrow, wide, gone = "web-c:canary web-c-fb:canary", "web-c:canary web-c-fb:", "gone(certain=true)"
	annotate := func(key, value string, ready func(string) readiness) func(*planner, *input) {
		return func(_ *planner, in *input) { in.origin.Annotations[key], in.readiness = value, ready }
	}
	for _, test := range []struct {
		name string
		twin state
		edit func(*planner, *input)
		want string
	}{
		{"unknown keeps the subset", stateSubset, func(*planner, *input) {}, narrow},
		{"unknown keeps the fallback", stateFallback, func(*planner, *input) {}, wide},
		{"none ready", stateSubset, func(_ *planner, in *input) { in.readiness = readyFor() }, wide},
		{"only a return waits", stateSubset, func(_ *planner, in *input) { in.readiness = readyFor(0) }, narrow},
		{"briefly ready", stateFallback, func(_ *planner, in *input) {
			in.readiness = readyFor(2 * time.Second)
		}, wide + " wake+3s"},
		{"steadily ready", stateFallback, func(_ *planner, in *input) {
			in.readiness = readyFor(5 * time.Second)
		}, narrow},
		{"new", stateSubset, func(_ *planner, in *input) { in.owned = nil }, wide},
		{"twin deleted", stateSubset, func(_ *planner, in *input) {
			in.owned = in.owned[:1]
			in.readiness = readyFor(0)
		}, narrow},
		{"selector tampered with", stateSubset, func(_ *planner, in *input) {
			in.owned[1].Spec.Selector = nil
		}, narrow},
		{"strict name taken", stateSubset, func(_ *planner, in *input) {
			in.owned, in.readiness = in.owned[1:], readyFor(time.Hour)
			in.service = func(string) *corev1.Service { return web() }
		}, wide},
		{"adopted twin keeps its state", stateSubset, func(_ *planner, in *input) {
			old := in.owned[1]
			in.owned, old.Annotations = nil, nil
			in.service = func(string) *corev1.Service { return old }
		}, narrow},

		{"below own minimum", stateSubset, annotate(annotationMinReady, "2", readyFor(time.Hour)), wide},
		{
			"own minimum sets the clock", stateFallback,
			annotate(annotationMinReady, " 2", readyFor(time.Hour, time.Second, 0)), wide + " wake+4s",
		},
		{"bad minimum", stateSubset, annotate(annotationMinReady, "0", readyFor()), wide + " Invalid"},
		{"own suffixes", stateSubset, annotate(annotationSuffixes, "blue = b", readyFor()), "web-b:blue web-b-fb:"},
		{
			"bad suffixes still fall back", stateSubset, annotate(annotationSuffixes, "blue=", readyFor()),
			wide + " Invalid",
		},
		{"contradiction", stateSubset, func(p *planner, in *input) {
			p.suffixes, in.origin.Spec.Selector["track"] = []suffix{{"canary", "c"}, {"stable", "s"}}, "stable"
		}, "web-c:canary web-c-fb:stable web-s:stable web-s-fb:stable SelectorContradicted"},
		{"contradiction from the start", stateSubset, func(p *planner, in *input) {
			p.suffixes = []suffix{{"canary", "c"}, {"stable", "s"}}
			in.origin.Spec.Selector["track"] = "stable"
			in.owned = nil
		}, "web-s:stable web-s-fb:stable SelectorContradicted"},

		{"tag as annotation", stateSubset, func(_ *planner, in *input) {
			in.origin.Labels = nil
			in.origin.Annotations["split"] = ""
		}, narrow},
		{"deleted", stateSubset, func(_ *planner, in *input) { in.origin = nil }, gone},
		{"terminating", stateSubset, func(_ *planner, in *input) {
			in.origin.DeletionTimestamp = &metav1.Time{}
		}, gone},
		{"tag lost", stateSubset, func(_ *planner, in *input) { in.origin.Labels = nil }, gone},
		{"flag changed", stateSubset, func(p *planner, _ *input) { p.tag = "spilt" }, "gone(certain=false)"},
		{"NodePort", stateSubset, func(_ *planner, in *input) {
			in.origin.Spec.Type = corev1.ServiceTypeNodePort
		}, gone + " Ineligible"},
		{
			"no selector", stateSubset, func(_ *planner, in *input) { in.origin.Spec.Selector = nil },
			gone + " Ineligible",
		},
		{"untagged is not reported", stateSubset, func(p *planner, in *input) {
			p.tag = ""
			in.origin.Spec.Selector = nil
		}, gone},
		{"tagged in kube-system", stateSubset, func(_ *planner, in *input) {
			in.origin.Namespace = "kube-system"
			in.owned[0].Namespace = "kube-system"
			in.owned[1].Namespace = "kube-system"
		}, narrow},
		{"untagged in kube-system", stateSubset, func(p *planner, in *input) {
			p.tag = ""
			in.origin.Namespace = "kube-system"
			in.owned = nil
		}, gone},
		{"a surrogate", stateSubset, func(_ *planner, in *input) { in.origin.Labels[labelOrigin] = "x" }, gone},
		{"generated", stateSubset, func(_ *planner, in *input) {
			in.origin.Labels[meta.LabelManagedBy] = meta.ManagedBy
		}, gone},
	} {
		t.Run(test.name, func(t *testing.T) {
			p, in := canary, settled(test.twin)
			test.edit(&p, &in)
			if got := summary(p.plan(in, epoch)); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestWhatIsCopied(t *testing.T) {
	p, in := canary, settled(stateSubset)
	p.label = "example.com/-x--zone"
	in.origin.Labels = map[string]string{"split": "", "team": "a", meta.LabelExport: "true", labelFallbackFor: "x"}
	in.origin.Annotations = map[string]string{
		"note": "n", annotationMinReady: "1", "argocd.argoproj.io/tracking-id": "x",
	}
	in.origin.Finalizers = []string{"example.com/keep"}
	in.origin.Spec.ClusterIP, in.origin.Spec.ExternalIPs = corev1.ClusterIPNone, []string{"192.0.2.1"}
	in.origin.Spec.PublishNotReadyAddresses = true
	before := in.origin.DeepCopy()

	want := meta.DesiredService{
		Service: &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "shop", Name: "web-c",
				OwnerReferences: []metav1.OwnerReference{meta.OwnerReference(in.origin)},
				Labels: map[string]string{
					"split": "", "team": "a", labelOrigin: "web", labelLabel: "example_com_x_zone",
					labelValue: "canary",
				},
				Annotations: map[string]string{"note": "n", annotationTag: "split"},
			},
			Spec: corev1.ServiceSpec{
				Type: corev1.ServiceTypeClusterIP, ClusterIP: corev1.ClusterIPNone, PublishNotReadyAddresses: true,
				Selector: map[string]string{"app": "web", p.label: "canary"},
			},
		},
		PassiveLabels: map[string]string{labelOriginVersion: "7"},
		AdoptLabels:   map[string]string{labelOrigin: "web", labelLabel: "example_com_x_zone"},
	}
	if diff := cmp.Diff(want, p.plan(in, epoch).Services[0]); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(before, in.origin); diff != "" {
		t.Errorf("the origin was changed: %s", diff)
	}
}

func TestFlags(t *testing.T) {
	for args, want := range map[string]string{
		"--surrogate-suffixes=canary=c,stable,A.1=1": "",
		"":                                                     "no value is given",
		"--surrogate-suffixes=a,,b":                            "empty",
		"--surrogate-suffixes=a=":                              "empty",
		"--surrogate-suffixes=a/b=c":                           "no label can have",
		"--surrogate-suffixes=Canary":                          "can't end a Service's name",
		"--surrogate-suffixes=a,b=a":                           "repeats a suffix",
		"--surrogate-suffixes=a=x,a=y":                         "repeats a value",
		"--surrogate-suffixes=a,b=a-fb":                        "clash",
		"--surrogate-suffixes=fb":                              "clash",
		"--surrogate-label=":                                   "--surrogate-label is missing",
		"--surrogate-label=a=b":                                "not a label key",
		"--surrogate-suffixes=a --surrogate-tag=a=b":           "--surrogate-tag",
		"--surrogate-suffixes=a --surrogate-min-ready=0":       "--surrogate-min-ready",
		"--surrogate-suffixes=a --surrogate-recover-after=-1s": "--surrogate-recover-after",
	} {
		definition := New()
		if err := definition.Sections[0].Flags.Parse(strings.Fields("--surrogate-label=track " + args)); err != nil {
			t.Fatal(err)
		}
		if err := definition.Validate(nil); (err == nil) != (want == "") ||
			err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", args, err, want)
		}
	}
}

func dualStackSlices(ready int) []*discoveryv1.EndpointSlice {
	v4 := &discoveryv1.EndpointSlice{AddressType: discoveryv1.AddressTypeIPv4}
	v6 := &discoveryv1.EndpointSlice{AddressType: discoveryv1.AddressTypeIPv6}
	for i := range ready {
		v4.Endpoints = append(v4.Endpoints, discoveryv1.Endpoint{Addresses: []string{fmt.Sprint("10.1.0.", i)}})
		v6.Endpoints = append(v6.Endpoints, discoveryv1.Endpoint{Addresses: []string{fmt.Sprint("fd00::", i)}})
	}
	return []*discoveryv1.EndpointSlice{v4, v6}
}

// A twin that is planned once a second selects the subset exactly when all
// counts of the last recoverAfter were high enough.
func TestTwinFollowsAnyHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, in := canary, settled(stateFallback)
		p.minReady = rapid.IntRange(1, 3).Draw(t, "minReady")
		wait := rapid.IntRange(0, 3).Draw(t, "wait")
		p.recoverAfter = time.Duration(wait) * time.Second
		counts := rapid.SliceOfN(rapid.IntRange(0, 5), 1, 40).Draw(t, "counts")
		var seen readiness
		in.readiness = func(string) readiness { return seen }
		for i, count := range counts {
			now := epoch.Add(time.Duration(i) * time.Second)
			seen = seen.observe(dualStackSlices(count), now)
			in.owned[1] = p.plan(in, now).Services[1].Service
			want := labels.Set{"app": "web"}
			if i >= wait && slices.Min(counts[i-wait:i+1]) >= p.minReady {
				want["track"] = "canary"
			}
			if got := in.owned[1].Spec.Selector; !labels.Equals(got, want) {
				t.Fatalf("after %v the twin selects %v, want %v", counts[:i+1], got, want)
			}
		}
	})
}

func TestNamesAreValidAndDistinct(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := settled(stateSubset)
		in.owned, in.origin.Name = nil, rapid.StringMatching(`a{1,3}|a{55,63}`).Draw(t, "origin")
		in.origin.Annotations[annotationSuffixes] = rapid.StringMatching(
			`(c|fb|c-fb|cfb|x=c|c{60}|[a-z=-]{1,4})(,(d|d-fb|c{61}|y=c)){0,2}`).Draw(t, "suffixes")
		seen := map[string]bool{in.origin.Name: true}
		for _, want := range canary.plan(in, epoch).Services {
			name := want.Service.Name
			if seen[name] || len(validation.IsDNS1035Label(name)) > 0 {
				t.Fatalf("the name %q is invalid or repeated", name)
			}
			seen[name] = true
		}
	})
}

func TestReplacedPairIsStillPlanned(t *testing.T) {
	for name, test := range map[string]struct {
		suffixes, label string
		ready           func(string) readiness
		want            string
	}{
		"ready":               {"canary=next", "track", readyFor(time.Hour), "web-c:canary web-c-fb:canary"},
		"not ready":           {"canary=next", "track", readyFor(), "web-c:canary web-c-fb:"},
		"only the value":      {"blue=c", "track", readyFor(), ""},
		"of an earlier label": {"canary=next", "zone", readyFor(), ""},
	} {
		p, in := canary, settled(stateSubset)
		p.label, in.origin.Annotations[annotationSuffixes], in.readiness = test.label, test.suffixes, test.ready
		if got := summary(plan.Plan{Services: p.plan(in, epoch).Services[0].Replaces}); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
