package expose

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/expose/definition"
	"github.com/svcbridge/svcbridge/kube/meta"
)

const (
	oldForm = `{"address":"web","protocol":"http","port":80,"targets":[{"name":"web","selector":"app=web",` +
		`"targetPort":8080}],"origin":"annotation"}`
	newForm = `{"address":"web","protocol":"http","ports":[80],"targets":[{"name":"web","selector":"app=web",` +
		`"targetPorts":{"80":8080}}],"origin":"annotation"}`
	headlessForm = `{"address":"db","protocol":"tcp","port":5432,"headless":{"name":"pg","size":3},"targets":null}`
)

func key(name string) plan.Key { return plan.Key{Namespace: "shop", Name: name} }

// annotated returns an object that selects app=<name>. Its annotations are
// given as in "expose=tcp;port=80".
func annotated(kind, name, annotations string) *object {
	o := &object{
		ref: corev1.ObjectReference{Kind: kind, Namespace: "shop", Name: name}, keys: nativeKeys,
		annotations: map[string]string{},
		selector:    metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}, replicas: 2,
		serviceName: name + "-pods",
		ports: []corev1.ServicePort{
			{Name: "web", Protocol: corev1.ProtocolTCP, Port: 8080, TargetPort: intstr.FromInt32(3000)},
			{Name: "admin", Protocol: corev1.ProtocolTCP, Port: 9090, TargetPort: intstr.FromString("admin")},
		},
	}
	for pair := range strings.SplitSeq(annotations, ";") {
		k, v, _ := strings.Cut(pair, "=")
		o.annotations[meta.Prefix+k] = v
	}
	return o
}

// someServices has api in every namespace, exported only in "open".
func someServices(name plan.Key) *corev1.Service {
	if name.Name != "api" {
		return nil
	}
	svc := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name},
		Spec: corev1.ServiceSpec{
			Ports: []corev1.ServicePort{
				{Name: "grpc", Protocol: corev1.ProtocolTCP, Port: 7000, TargetPort: intstr.FromInt32(7070)},
			},
		},
	}
	if name.Namespace == "open" {
		svc.Labels = map[string]string{meta.LabelExport: "true"}
	}
	return svc
}

func TestToDefinition(t *testing.T) {
	noPorts := func(o *object) { o.ports = nil }
	atRouter := func(o *object) {
		o.selector.MatchLabels = map[string]string{"application": "skupper-router", skupperComponent: "router"}
	}
	skupperWith := func(edit func(*object), pairs ...string) func(*object) {
		return func(o *object) {
			o.keys, o.annotations["skupper.io/proxy"], o.firstContainerPorts = skupperKeys, "tcp", len(o.ports)
			for pair := range slices.Chunk(pairs, 2) {
				o.annotations[pair[0]] = pair[1]
			}
			if edit != nil {
				edit(o)
			}
		}
	}
	expression := func(operator metav1.LabelSelectorOperator, values ...string) func(*object) {
		return func(o *object) {
			o.selector.MatchExpressions = []metav1.LabelSelectorRequirement{
				{Key: "tier", Operator: operator, Values: values},
			}
		}
	}
	for _, test := range []struct {
		kind, annotations string
		edit              func(*object)
		// want is part of the entry or of the error.
		want string
	}{
		{kindDeployment, "expose=http;port= 80 : 8080 , 81", nil, `{"address":"web","protocol":"http","port":80,` +
			`"ports":[80,81],"targets":[{"name":"web",` +
			`"kind":"Deployment","selector":"app=web","targetPort":8080,"targetPorts":{"80":8080,"81":81}}],` +
			`"origin":"annotation"}`},
		{
			kindDaemonSet, "expose=tcp;address=front", nil,
			`"address":"front","protocol":"tcp","port":8080,"ports":[8080,9090]`,
		},
		{
			kindDeployment, "expose=tcp;port=80:web", nil,
			`"targetPort":8080,"targetPorts":{"80":8080},"targetPortNames":{"80":"web"}`,
		},
		{kindDeployment, "expose=http", noPorts, `"ports":[80]`},
		{kindDeployment, "expose=tcp", expression(metav1.LabelSelectorOpIn, "a"), `"selector":"app=web,tier=a"`},
		{kindDeployment, "", skupperWith(nil), `"ports":[8080,9090],`},
		{kindDeployment, "", skupperWith(func(o *object) { o.firstContainerPorts = 1 }), `"ports":[8080],`},
		{kindDeployment, "", skupperWith(func(o *object) { o.firstContainerPorts = 0 }), `"ports":[8080],`},
		{
			kindDeployment, "", skupperWith(func(o *object) { o.firstContainerPorts = 0 }, "skupper.io/proxy", "http"),
			`"ports":[80],`,
		},
		{kindStatefulSet, "", skupperWith(nil, "skupper.io/headless", "true"), `"address":"web-pods"`},
		{kindStatefulSet, "", skupperWith(nil, "skupper.io/headless", "false"), `"address":"web"`},
		{
			kindService, "", skupperWith(nil, skupperIngressOnly, ""),
			`"targets":[],"origin":"annotation","ingressOnly":[{"name":"web","kind":"Service"}]`,
		},
		{kindDeployment, "", skupperWith(nil, skupperIngressOnly, " True"), `"targets":[],`},
		{kindDeployment, "", skupperWith(nil, skupperIngressOnly, "false"), `"selector":"app=web"`},
		{kindDeployment, "", skupperWith(nil, skupperTLSTrust, "ca"), `"tlsCertAuthority":"ca"`},
		{kindService, "", skupperWith(atRouter, skupperOriginalSelector, "app=api", skupperOriginalTargetPort,
			"8080:80"),
			`"selector":"app=api","targetPort":80,"targetPorts":{"8080":80,"9090":9090}`},
		{kindService, "", skupperWith(atRouter), "its earlier selector was not saved"},
		{
			kindService, "",
			skupperWith(atRouter, skupperOriginalSelector, "app=api", skupperOriginalTargetPort, "8080:0"),
			skupperOriginalTargetPort,
		},
		{kindService, "expose=tcp;target=API.open.svc.corp.example.", noPorts, `"ports":[7000]`},
		{kindService, "expose=tcp;target=api.open.svc", noPorts, `"ports":[7000]`},
		{kindService, "expose=tcp;target=api.open.example.com", nil, "write NAME or NAME.NAMESPACE"},
		{kindStatefulSet, "expose=tcp;headless=true", nil, `"headless":{"name":"web","size":2,`},
		{kindService, "expose=tcp", nil, `"targetPorts":{"8080":3000},"targetPortNames":{"9090":"admin"}`},
		{kindService, "expose=tcp;port=80:web,81:8080", nil, `"targetPorts":{"80":3000,"81":8080}`},
		{kindService, "expose=tcp", func(o *object) { o.selector.MatchLabels = nil }, `"service":"web"`},
		{
			kindService, "expose=tcp;target=api", nil,
			`"ports":[8080,9090],"targets":[{"name":"web","kind":"Service","service":"api"}]`,
		},
		{kindService, "expose=tcp;target=api.open", noPorts, `"ports":[7000]`},

		{kindService, "expose=http;target=api.private", noPorts, "missing or not exported"},
		{kindService, "expose=tcp;target=a.b.c", nil, "write NAME or NAME.NAMESPACE"},
		{kindDeployment, "expose=true", nil, "svcbridge.io/expose: \"true\" is not a protocol"},
		{kindDeployment, "expose=udp", nil, "no UDP port is declared"},
		{kindDeployment, "expose=tcp;address=Web", nil, "can't name a Service"},
		{kindDeployment, "expose=tcp;port=80,", nil, `"" is not a port`},
		{kindDeployment, "expose=tcp;port=65536", nil, "from 1 to 65535"},
		{kindDeployment, "expose=tcp;port=80:0", nil, "from 1 to 65535"},
		{kindDeployment, "expose=tcp;port=80,80:81", nil, "repeated"},
		{kindDeployment, "expose=tcp;port=80:nope", nil, `no TCP port is named "nope"`},
		{kindDeployment, "expose=tcp;target=api", nil, "only a Service"},
		{kindDeployment, "expose=tcp;headless=true", nil, "only the Pods of a StatefulSet"},
		{kindStatefulSet, "expose=tcp;headless=maybe", nil, "neither true nor false"},
		{kindDeployment, "expose=tcp", expression(metav1.LabelSelectorOpIn, "a", "b"), "exactly"},
		{kindDeployment, "expose=tcp", expression(metav1.LabelSelectorOpNotIn, "a"), "exactly"},
		{kindDeployment, "expose=tcp", expression(metav1.LabelSelectorOpExists), "exactly"},
	} {
		o := annotated(test.kind, "web", test.annotations)
		if test.edit != nil {
			test.edit(o)
		}
		var got string
		if def, err := o.toDefinition(someServices); err != nil {
			got = err.Error()
		} else {
			got = def.Encode()
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s %s:\ngot  %s\nwant %s", test.kind, test.annotations, got, test.want)
		}
	}
}

func TestBothFormsMeanTheSame(t *testing.T) {
	a, b := newEntry(key("web"), oldForm), newEntry(key("web"), newForm)
	if a.err != nil || b.err != nil || a.Encode() != b.Encode() || a.Targets[0].Number(80) != 8080 {
		t.Errorf("old: %+v\nnew: %+v", a, b)
	}
}

// FuzzAnnotations checks that whatever is accepted gives an entry which we can
// serve, and which readers of both forms understand.
func FuzzAnnotations(f *testing.F) {
	f.Add(uint8(0), "http", "web", "80:8080, 81:web", "", "")
	f.Add(uint8(1), "tcp", "", "5432", "", "true")
	f.Add(uint8(2), " udp", "a", "53:dns", "api.open", "")
	f.Add(uint8(2), "http2", "", "80:4294967376", "", "false")
	f.Fuzz(func(t *testing.T, kind uint8, protocol, address, port, target, headless string) {
		o := annotated([]string{kindDeployment, kindStatefulSet, kindService}[kind%3], "web", "")
		for key, value := range map[string]string{
			nativeKeys.protocol: protocol, nativeKeys.address: address, nativeKeys.port: port,
			nativeKeys.target: target, nativeKeys.headless: headless,
		} {
			if value != "" {
				o.annotations[key] = value
			}
		}
		def, err := o.toDefinition(someServices)
		if err != nil {
			return
		}
		text := def.Encode()
		if e := newEntry(key(def.Address), text); e.err != nil || e.Encode() != text {
			t.Fatalf("%s doesn't read back: %v", text, e.err)
		}
		var theirs struct {
			Port    int
			Ports   []int
			Targets []struct {
				TargetPort  int
				TargetPorts map[int]int
			}
		}
		if err := json.Unmarshal([]byte(text), &theirs); err != nil || theirs.Port != theirs.Ports[0] ||
			theirs.Targets[0].TargetPort != theirs.Targets[0].TargetPorts[theirs.Port] {
			t.Fatalf("the forms of %s disagree: %v", text, err)
		}
	})
}

// FuzzDefinition checks that any entry can be planned, and that a usable one
// never selects other Pods than it says, and loses nothing when it is resized.
func FuzzDefinition(f *testing.F) {
	for _, seed := range []string{
		oldForm, newForm, headlessForm, "null", "{",
		`{"address":"web","protocol":"tcp","port":1,"targets":[{"selector":"a in (b),c=d"},{"service":"api"}]}`,
	} {
		f.Add(seed)
	}
	f.Add(`{"address":"a","protocol":"tcp","port":1,"headless":{"name":"a"},"address":null}`)
	f.Add(`{"address":"a","protocol":"tcp","port":1,"headless":{"name":"a","size" : 1 }, "headless": { } } `)
	f.Fuzz(func(t *testing.T, text string) {
		def, _ := definition.Decode(text)
		e := newEntry(key(def.Address), text)
		w := newWorld(def.Address, text)
		if planned := w.plan(); (planned.Verdict == plan.Want) != (e.err == nil && e.IsLocal()) {
			t.Fatalf("verdict %v for an entry with the error %v", planned.Verdict, e.err)
		} else if planned.Verdict != plan.Want {
			return
		}
		for _, target := range e.Targets {
			if selector, _ := labels.Parse(target.Selector); target.Selector != "" &&
				(len(target.Pods()) == 0 || !selector.Matches(target.Pods())) {
				t.Fatalf("%q became %v", target.Selector, target.Pods())
			}
		}
		if e.Headless != nil {
			resized, err := definition.Decode(definition.Resize(text, 7))
			def.Headless.Size = 7
			if diff := cmp.Diff(def, resized, cmpopts.EquateEmpty()); err != nil || diff != "" {
				t.Fatalf("%v\n%s", err, diff)
			}
		}
	})
}
