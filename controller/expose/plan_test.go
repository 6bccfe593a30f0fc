package expose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// world is a planner over maps. Like the real cache, it has slices only for the
// Services that the entry names as its sources.
type world struct {
	planner
	objects   []*object
	services  map[string]*corev1.Service
	endpoints map[string][]*discoveryv1.EndpointSlice
}

func newWorld(address, text string) *world {
	w := &world{services: map[string]*corev1.Service{}, endpoints: map[string][]*discoveryv1.EndpointSlice{}}
	w.planner = planner{
		copiers: meta.Copiers{Importers: []string{"mirror", "clusterset"}},
		key:     key(address),
		entry:   newEntry(key(address), text),
		annotated: func() []*object {
			return slices.DeleteFunc(slices.Clone(w.objects), func(o *object) bool { return o.address() != address })
		},
		object: func(kind string, name plan.Key) *object { return lookupIn(w.objects)(kind, name) },
		service: func(name plan.Key) *corev1.Service {
			if svc := w.services[name.Name]; svc != nil {
				return svc
			}
			return someServices(name)
		},
		slices: func(name plan.Key) ([]*discoveryv1.EndpointSlice, bool) {
			return w.endpoints[name.Name], slices.Contains(w.entry.sources(w.key, w.object), name)
		},
	}
	w.setSlice("api", "grpc", 7070, "api-0")
	return w
}

// setSlice gives a Service one slice, with an endpoint for each hostname.
func (w *world) setSlice(service, portName string, port int32, hostnames ...string) {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Name: service + "-native"},
		Ports:      []discoveryv1.EndpointPort{{Name: &portName, Port: &port}},
	}
	for _, hostname := range hostnames {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Hostname: &hostname})
	}
	w.endpoints[service] = []*discoveryv1.EndpointSlice{slice}
}

func (w *world) addUserService(name string) {
	w.services[name] = &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
}

// apply makes the plan's Services the owned ones, and describes the plan.
func (w *world) apply() string {
	planned := w.plan()
	words := map[plan.Verdict][]string{plan.Skip: {"hold"}, plan.Gone: {"gone"}}[planned.Verdict]
	if planned.Verdict != plan.Skip {
		w.owned = nil
	}
	for _, want := range planned.Services {
		svc := want.Service
		w.owned = append(w.owned, svc)
		facts := []string{
			labels.Set(svc.Spec.Selector).String(), svc.Spec.ClusterIP, svc.Annotations[meta.AnnotationExportAs],
			map[bool]string{false: "private"}[svc.Labels[meta.LabelExport] == "true"],
		}
		for _, slice := range want.Slices {
			for _, e := range slice.Endpoints {
				for _, port := range slice.Ports {
					facts = append(facts, fmt.Sprint(*port.Name, ">", ptr.Deref(e.Hostname, ""), ":", *port.Port))
				}
			}
		}
		words = append(words,
			fmt.Sprint(regexp.MustCompile(`[0-9a-f]{8}$`).ReplaceAllString(svc.Name, "#"),
				strings.Fields(strings.Join(facts, " "))))
	}
	for _, problem := range planned.Problems {
		words = append(words, problem.Reason)
	}
	return strings.Join(words, " ")
}

func withTargets(targets string) string {
	return `{"address":"web","protocol":"tcp","ports":[80],"targets":[` + targets + `]}`
}

func TestPlan(t *testing.T) {
	const perPod = `{"address":"web","protocol":"tcp","port":80,"headless":{"name":"pg","size":1,"targetPort":5432}}`
	statefulSet := func(serviceName string) func(*world) {
		return func(w *world) {
			w.objects = []*object{annotated(kindStatefulSet, "pg", "")}
			w.objects[0].serviceName = serviceName
			w.addUserService(serviceName)
			w.setSlice(serviceName, "other", 1, "pg-0", "pg-backup-0", "")
		}
	}
	lose := func(objects ...*object) func(*world) {
		return func(w *world) {
			w.apply()
			w.entry, w.objects = nil, objects
		}
	}
	relabelAPI := func(label, value string) func(*world) {
		return func(w *world) {
			w.services["api"] = someServices(key("api"))
			w.services["api"].Labels = map[string]string{label: value}
		}
	}
	derived := strings.Replace(newForm, `"selector"`, `"kind":"Deployment","selector"`, 1)
	for _, test := range []struct {
		name, entry string
		edit        func(*world)
		want        string
	}{
		{"one selector", oldForm, nil, "web[app=web]"},
		{"no target", withTargets(""), nil, "web[]"},
		{
			"ingress-only", `{"address":"web","protocol":"tcp","port":80,"ingressOnly":[{"name":"web",` +
				`"kind":"Service","selector":"a=b"}]}`, nil, "web-exposed[web]",
		},
		{
			"TLS", `{"address":"web","protocol":"tcp","port":80,"enableTls":true,"targets":[{"selector":"a=b"}]}`, nil,
			"web[a=b] TLSUnsupported",
		},
		{
			"the Service's own name", withTargets(`{"name":"web","kind":"Service","selector":"a=b"}`), nil,
			"web-exposed[a=b web]",
		},
		{"a Service's only port", withTargets(`{"service":"api"},{"service":"api"}`), nil, "web[port-80>api-0:7070]"},
		{
			"by name", withTargets(`{"service":"api.open","targetPortNames":{"80":"grpc"}}`), nil,
			"web[port-80>api-0:7070]",
		},
		{"no such port", withTargets(`{"service":"api","targetPort":1}`), nil, "web[] TargetUnusable"},
		{
			"not exported", withTargets(`{"service":"api.private"},{"service":"api","namespace":"private"}`), nil,
			"web[] TargetUnusable TargetUnusable",
		},
		{
			"one bad target of two", withTargets(`{"service":"nope"},{"service":"api"}`), nil,
			"web[port-80>api-0:7070] TargetUnusable",
		},
		{
			"an import", withTargets(`{"service":"api"}`), relabelAPI(meta.LabelController, "mirror"),
			"web[] TargetUnusable",
		},
		{
			"a copy of ours", withTargets(`{"service":"api"}`), relabelAPI(meta.LabelController, name),
			"web[] TargetUnusable",
		},
		{"slices not fetched", withTargets(`{"service":"api"}`), func(w *world) {
			w.slices = func(plan.Key) ([]*discoveryv1.EndpointSlice, bool) { return nil, false }
		}, "hold"},

		{"headless", perPod, statefulSet("pg"), "web[None port-80>pg-0:5432]"},
		{"the governing Service's name", perPod, statefulSet("web"), "web-exposed[None web port-80>pg-0:5432]"},
		{"StatefulSet deleted", perPod, func(w *world) {
			statefulSet("web")(w)
			w.apply()
			w.objects = nil
		}, "web-exposed[None web] TargetUnusable"},
		{"StatefulSet and governing Service deleted", perPod, func(w *world) {
			statefulSet("web")(w)
			w.apply()
			w.objects, w.services = nil, nil
		}, "web-exposed[None web] TargetUnusable"},
		{"StatefulSet of another Service deleted", perPod, func(w *world) {
			statefulSet("pg")(w)
			w.apply()
			w.objects = nil
		}, "web[None] TargetUnusable"},
		{"StatefulSet yet to come", perPod, nil, "web-exposed[None web] TargetUnusable"},

		{"another site's", `{"address":"web","origin":"f00"}`, nil, "gone"},
		{"unparsable", "{", nil, "hold Invalid"},
		{"wrong key", headlessForm, nil, "hold Invalid"},
		{"inexact selector", withTargets(`{"selector":"a=b,c"}`), nil, "hold Invalid"},
		{"contradictory selector", withTargets(`{"selector":"a=b,a=c"}`), nil, "hold Invalid"},
		{"Pods elsewhere", withTargets(`{"selector":"a=b","namespace":"open"}`), nil, "hold Invalid"},

		{"entry removed", derived, lose(), "gone"},
		{"entry lost", derived, lose(annotated(kindDeployment, "web", "expose=tcp")), "hold"},
		{"entry lost while invalid", derived, lose(annotated(kindDeployment, "web", "expose=tcp;address=Bad")), "hold"},
		{"address moved", derived, lose(annotated(kindDeployment, "web", "expose=tcp;address=x")), "gone"},
		{"only an invalid stranger", derived, lose(annotated(kindDeployment, "x", "expose=bad;address=web")), "gone"},
	} {
		w := newWorld("web", test.entry)
		if test.edit != nil {
			test.edit(w)
		}
		if got := w.apply(); got != test.want {
			t.Errorf("%s:\ngot  %s\nwant %s", test.name, got, test.want)
		}
	}
}

// The first target's Pods have endpoints at every step from one target to two
// and back.
func TestHandOver(t *testing.T) {
	one, two := withTargets(`{"selector":"app=a"}`), withTargets(`{"selector":"app=a"},{"selector":"app=b"}`)
	const helperA, helperB = " web-pods-#[app=a None private]", " web-pods-#[app=b None private]"
	w := newWorld("web", one)
	for i, step := range []struct {
		do   func()
		want string
	}{
		{func() {}, "web[app=a]"},
		{func() { w.entry = newEntry(w.key, two) }, "web[app=a]" + helperA + helperB},
		{func() { w.setSlice(w.owned[1].Name, "port-80", 80, "a") }, "web[port-80>a:80]" + helperA + helperB},
		{func() { w.entry = newEntry(w.key, one) }, "web[app=a port-80>a:80]" + helperA},
		{func() {
			w.setSlice("web", "port-80", 80, "a")
			w.endpoints["web"][0].Labels = map[string]string{discoveryv1.LabelManagedBy: meta.SliceManager}
		}, "web[app=a port-80>a:80]" + helperA},
		{func() { w.setSlice("web", "port-80", 80, "a") }, "web[app=a]"},
	} {
		step.do()
		if got := w.apply(); got != step.want {
			t.Fatalf("step %d:\ngot  %s\nwant %s", i, got, step.want)
		}
	}
}
