package consulexport

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/controller/core/consulclient"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
)

func parseOptions(t *testing.T, args ...string) *options {
	opts := &options{connection: consulclient.NewOptions()}
	lab.Check(t, opts.flags(opts.ownershipFlags()).Parse(args))
	lab.Check(t, opts.validate(&config.Settings{Copiers: meta.Copiers{Importers: []string{"clusterset"}}}))
	return opts
}

func annotated(suffix, value string) lab.ServiceEdit {
	return lab.WithAnnotation("consul.hashicorp.com/service-"+suffix, value)
}

func ofType(kind corev1.ServiceType) lab.ServiceEdit {
	return func(svc *corev1.Service) {
		svc.Spec.Type, svc.Spec.Ports[0].NodePort, svc.Spec.Ports[1].NodePort = kind, 30080, 30443
		svc.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{
			{IP: "198.51.100.1", Hostname: "unused"}, {IP: "198.51.100.1"},
		}
	}
}

func TestPlan(t *testing.T) {
	type edits = []lab.ServiceEdit
	on := annotated("sync", "true")
	generated := lab.WithLabel(meta.LabelManagedBy, meta.ManagedBy)
	externalIP := func(svc *corev1.Service) { svc.Spec.ExternalIPs = []string{"198.51.100.2"} }
	onlyHTTP := func(s *discoveryv1.EndpointSlice) { s.Ports = s.Ports[:1] }
	portError := func(svc *corev1.Service) {
		svc.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{
			{IP: "198.51.100.1", Ports: []corev1.PortStatus{{Port: 80, Protocol: corev1.ProtocolTCP, Error: new("x")}}},
		}
	}
	const pod, invalid, dropped = "web 10.1.0.1:8080 passing", meta.ReasonInvalid, meta.ReasonAddressDropped
	for _, test := range []struct {
		flags string
		edits edits
		slice func(*discoveryv1.EndpointSlice)
		// registered is the port of the Pod's instance in Consul, if there is one.
		registered int
		// want has the instances.
		want string
		// reason is that of the only problem, and says is part of its message. Without a reason,
		// says is part of a note.
		reason, says string
	}{
		{},
		{edits: edits{on}, want: pod},
		{edits: edits{annotated("sync", " TRUE\r\n")}, want: pod},
		{edits: edits{annotated("sync", "yes")}, reason: invalid, says: `"yes"`},
		{edits: edits{annotated("sync", "ture")}, registered: 8080, want: pod, reason: invalid, says: `"ture"`},
		{flags: "default", want: pod},
		{flags: "default", edits: edits{annotated("sync", "0")}},
		{flags: "default", edits: edits{annotated("sync", "no")}, want: pod, reason: invalid, says: `"no"`},
		{flags: "default deny-namespaces=shop"},
		{flags: "deny-namespaces=shop", edits: edits{on}, says: "deny-namespaces"},
		{flags: "allow-namespaces=a,shop", edits: edits{on}, want: pod},
		{flags: "cluster-ip-services=false", edits: edits{on}, says: "cluster-ip-services"},
		{flags: "default", edits: edits{generated}},
		{edits: edits{generated, on}, want: pod},
		{
			flags: "default",
			edits: edits{generated, on, lab.WithAnnotation(meta.AnnotationOwnedAnnotations, "a,"+annotationSync)},
		},
		{edits: edits{on, ofType(corev1.ServiceTypeExternalName)}, says: "ExternalName"},

		{flags: "service-prefix=k- namespace-suffix", edits: edits{on}, want: "k-web-shop 10.1.0.1:8080 passing"},
		{
			flags: "service-prefix=k- namespace-suffix", edits: edits{on, annotated("name", " Pay ")},
			want: "Pay 10.1.0.1:8080 passing",
		},
		{edits: edits{on, annotated("name", strings.Repeat("x", 256))}, reason: invalid, says: "255"},
		{edits: edits{on, annotated("name", "Consul")}, registered: 8080, reason: invalid, says: "servers"},

		{edits: edits{on, annotated("port", "https")}, want: "web 10.1.0.1:8443 passing"},
		{edits: edits{on, annotated("port", "010")}, want: "web 10.1.0.1:8 passing"},
		{edits: edits{on, annotated("port", "grpc")}, reason: invalid, says: `"grpc"`},
		{
			edits: edits{on, annotated("port", "70000")}, registered: 8443, want: "web 10.1.0.1:8443 passing",
			reason: invalid, says: `"70000"`,
		},
		{edits: edits{on}, slice: func(s *discoveryv1.EndpointSlice) { slices.Reverse(s.Ports) }, want: pod},
		{edits: edits{on, annotated("port", "https")}, slice: onlyHTTP, reason: dropped, says: `"https"`},
		{
			edits: edits{on, ofType(corev1.ServiceTypeLoadBalancer), annotated("port", "https")}, slice: onlyHTTP,
			want: "web 198.51.100.1:443 critical", reason: dropped, says: `"https"`,
		},
		{edits: edits{on, lab.Headless, lab.WithPorts()}, want: "web 10.1.0.1:0 passing"},
		{edits: edits{on, annotated("meta-a.b", "c")}, want: pod, reason: invalid, says: `"a.b"`},
		{edits: edits{on, annotated("meta-a", strings.Repeat("x", 513))}, want: pod, reason: invalid, says: "512"},
		{edits: edits{on, annotated("weight", "5")}, want: pod, says: "no effect"},
		{
			edits: edits{on, externalIP, annotated("weight", "-5")}, want: "web 198.51.100.2:80 passing",
			reason: invalid, says: "65535",
		},

		{edits: edits{on}, slice: func(s *discoveryv1.EndpointSlice) {
			s.Endpoints[0].Conditions.Ready = nil
		}, want: pod},
		{
			edits: edits{on}, slice: func(s *discoveryv1.EndpointSlice) { s.Ports[0].Port = nil },
			reason: dropped, says: `"http"`,
		},
		{edits: edits{on}, want: pod, slice: func(s *discoveryv1.EndpointSlice) {
			s.Endpoints = slices.Insert(s.Endpoints, 0, discoveryv1.Endpoint{
				Addresses: []string{"10.1.0.1"}, Conditions: discoveryv1.EndpointConditions{Ready: new(false)},
			})
		}},
		{edits: edits{on}, slice: func(s *discoveryv1.EndpointSlice) {
			s.Labels[discoveryv1.LabelManagedBy], s.Labels[meta.LabelSourceCluster] = meta.SliceManager, "east"
		}},

		{
			edits: edits{on, ofType(corev1.ServiceTypeLoadBalancer), annotated("port", "https")},
			want:  "web 198.51.100.1:443 passing",
		},
		{edits: edits{on, ofType(corev1.ServiceTypeLoadBalancer), portError}, reason: dropped, says: "198.51.100.1"},
		{flags: "load-balancer-endpoints", edits: edits{on, ofType(corev1.ServiceTypeLoadBalancer)}, want: pod},
		{
			edits: edits{on, ofType(corev1.ServiceTypeLoadBalancer)},
			slice: func(s *discoveryv1.EndpointSlice) { s.Endpoints = nil }, want: "web 198.51.100.1:80 critical",
		},
		{
			flags: "address-checks=false", edits: edits{on, ofType(corev1.ServiceTypeLoadBalancer)},
			want: "web 198.51.100.1:80",
		},
		{
			edits: edits{on, externalIP}, slice: func(s *discoveryv1.EndpointSlice) { s.Name = "" },
			want: "web 198.51.100.2:80",
		},
		{edits: edits{on, externalIP, ofType(corev1.ServiceTypeNodePort)}, want: "web 198.51.100.2:80 passing"},
		{edits: edits{on, ofType(corev1.ServiceTypeNodePort)}, want: "web 192.0.2.1:30080 passing", says: "InternalIP"},
		{
			flags: "node-ports=internal-only", edits: edits{on, ofType(corev1.ServiceTypeNodePort)},
			want: "web 192.0.2.1:30080 passing",
		},
		{
			flags: "node-ports=ExternalOnly", edits: edits{on, ofType(corev1.ServiceTypeNodePort)},
			reason: meta.ReasonAddressDropped, says: "the node one",
		},
		{flags: "node-ports=off", edits: edits{on, ofType(corev1.ServiceTypeNodePort)}, says: "is off"},
		{flags: "ingress=host", edits: edits{on}, want: "web shop.example.com:80 passing"},
		{flags: "ingress=ip", edits: edits{on}, reason: dropped, says: "no ip"},
	} {
		var args []string
		for flag := range strings.FieldsSeq(test.flags) {
			args = append(args, "--consul-export-"+flag)
		}
		opts := parseOptions(t, args...)
		svc := lab.Service("shop", "web",
			slices.Concat(edits{
				lab.WithPorts(lab.TCP("http", 80, 8080), lab.TCP("https", 443, 8443)),
				ofType(corev1.ServiceTypeClusterIP),
			}, test.edits)...)
		slice := lab.Slice(svc, "web", "10.1.0.1")
		slice.Endpoints[0].NodeName = new("one")
		if test.slice != nil {
			test.slice(slice)
		}
		key, _ := opts.keyOf(svc)
		registered := map[string]instance{}
		if test.registered > 0 {
			registered[instanceID(key.Name, "10.1.0.1")] = instance{registration: registration{Port: test.registered}}
		}
		want := opts.plan(input{
			key: key, services: []*corev1.Service{svc}, registered: registered, ingresses: someIngresses,
			slices: func(*corev1.Service) ([]*discoveryv1.EndpointSlice, bool) {
				return slices.DeleteFunc([]*discoveryv1.EndpointSlice{slice},
					func(s *discoveryv1.EndpointSlice) bool { return s.Name == "" }), true
			},
			node: func(string) *corev1.Node {
				return &corev1.Node{
					Status: corev1.NodeStatus{
						Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}},
					},
				}
			},
		})
		var got string
		for _, i := range want.instances {
			got += fmt.Sprintf("%s %s:%d", i.Service, i.Address, i.Port)
			for _, c := range i.checks {
				got += " " + c.Status
			}
		}
		reason, says := "", strings.Join(want.notes, ". ")
		for _, problem := range want.problems {
			reason, says = reason+problem.Reason, problem.Message()
		}
		saysRight := strings.Contains(says, test.says) && (test.says != "" || want.isEmpty())
		if got != test.want || reason != test.reason || !saysRight {
			t.Errorf("%q, %s %v: got %q, %q and %q, want %q, %q and %q", test.flags, svc.Spec.Type, svc.Annotations,
				got, reason, says, test.want, test.reason, test.says)
		}
	}
}

func someIngresses(*corev1.Service) []*networkingv1.Ingress {
	rule := func(host, path string, backend *networkingv1.IngressServiceBackend) networkingv1.IngressRule {
		return networkingv1.IngressRule{
			Host: host, IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{
				Paths: []networkingv1.HTTPIngressPath{
					{Path: path, Backend: networkingv1.IngressBackend{Service: backend}},
				},
			}},
		}
	}
	web := &networkingv1.IngressServiceBackend{Name: "web"}
	return []*networkingv1.Ingress{{Spec: networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{
		rule("old.example.com", "/", web), rule("shop.example.com", "/", web), rule("api.example.com", "/api", web),
		rule("", "/", web), rule("*.example.com", "/", web),
		rule("bucket.example.com", "/", nil), {Host: "no-paths.example.com"},
	}}}}
}

func TestAWildcardCertificateMeansTLS(t *testing.T) {
	for tlsHost, want := range map[string]int{"*.example.com": 443, "*.com": 80} {
		ingresses := someIngresses(nil)
		ingresses[0].Spec.TLS = []networkingv1.IngressTLS{{Hosts: []string{tlsHost}}}
		if route, _ := ingressRouteTo("web", ingresses, ingressHost); route.port != want {
			t.Errorf("with TLS for %s, got %+v", tlsHost, route)
		}
	}
}

func TestPodsThatShareAnAddress(t *testing.T) {
	type hostPod struct {
		service string
		port    int32
		ready   bool
	}
	for _, test := range []struct {
		pods []hostPod
		want []string
	}{
		{[]hostPod{{"a", 1, false}, {"b", 2, true}}, []string{"10.1.0.1:1 critical", "10.1.0.1:2 passing"}},
		{[]hostPod{{"a", 1, true}, {"a", 2, true}}, []string{"10.1.0.1:1 passing", "10.1.0.1:2 passing"}},
		{[]hostPod{{"a", 1, false}, {"b", 1, true}}, []string{"10.1.0.1:1 passing"}},
		{
			[]hostPod{{"a", 1, true}, {"b", 2, true}, {"c", 2, false}},
			[]string{"10.1.0.1:1 passing", "10.1.0.1:2 passing"},
		},
	} {
		in, slicesOf := input{key: plan.Key{Name: "web"}}, map[string][]*discoveryv1.EndpointSlice{}
		for _, p := range test.pods {
			svc := lab.Service("shop", p.service, annotated("sync", "true"), lab.WithPorts(lab.TCP("http", 80, p.port)))
			slice := lab.Slice(svc, fmt.Sprint(p.port), "10.1.0.1")
			slice.Endpoints[0].Conditions.Ready = &p.ready
			if slicesOf[p.service] == nil {
				in.services = append(in.services, svc)
			}
			slicesOf[p.service] = append(slicesOf[p.service], slice)
		}
		in.slices = func(svc *corev1.Service) ([]*discoveryv1.EndpointSlice, bool) { return slicesOf[svc.Name], true }
		instances := parseOptions(t).plan(in).instances
		var got []string
		for id, i := range instances {
			got = append(got, fmt.Sprintf("%s:%d %s", i.Address, i.Port, i.checks[0].Status))
			if i.ID != id || i.checks[0].CheckID != "shop/"+id || keyOfInstance("", i.registration) != in.key {
				t.Errorf("%v: %s is %+v", test.pods, id, i)
			}
		}
		slices.Sort(got)
		if !slices.Equal(got, test.want) || instances[instanceID("web", "10.1.0.1")].Port != 1 {
			t.Errorf("%v: got %q, want %q with the ID of consul-k8s on the first", test.pods, got, test.want)
		}
	}
}

func TestSplitTags(t *testing.T) {
	for text, want := range map[string][]string{
		"": nil, "a ,\r\n b,,": {"a", "b"}, `a\,b\,c,a`: {"a,b,c", "a"}, `a\`: {`a\`}, `a\,`: {"a,"},
	} {
		if got := splitTags(text); !slices.Equal(got, want) {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func randomInstances(random *rand.Rand) map[string]instance {
	instances := map[string]instance{}
	for range random.IntN(6) {
		i := instance{registration: registration{ID: fmt.Sprint(random.IntN(6)), Port: random.IntN(2)}}
		if random.IntN(4) > 0 {
			i.checks = readinessCheck(fmt.Sprint(random.IntN(2)), i.ID, random.IntN(2) == 0)
		}
		instances[i.ID] = i
	}
	return instances
}

func TestADiffLeadsToWhatIsWantedAndRemovesLast(t *testing.T) {
	random, key, c := rand.New(rand.NewPCG(1, 1)), plan.Key{Name: "web"}, newCatalog()
	for range 2000 {
		want := randomInstances(random)
		changes := diff(c.instances(key), want)
		if first := slices.IndexFunc(changes, func(c change) bool { return c.verb == remove }); first >= 0 &&
			slices.ContainsFunc(changes[first:], func(c change) bool { return c.verb != remove }) {
			t.Fatalf("a removal comes early in %v", changes)
		}
		c.endWrite(key, changes, outcome{applied: changes}, time.Time{})
		if got := c.instances(key); !maps.EqualFunc(got, want, instance.equal) || len(diff(got, want)) > 0 {
			t.Fatalf("%v leads to %v, want %v", changes, got, want)
		}
	}
}

func TestAReadDoesNotUndoALaterWrite(t *testing.T) {
	key, c := plan.Key{Name: "web"}, newCatalog()
	state := func(ids ...string) snapshot {
		read := snapshot{version: version{nodeCreated: 1}, services: map[plan.Key]map[string]instance{}}
		for _, id := range ids {
			put(read.services, ref{key, id}, instance{registration: registration{ID: id}}, true)
		}
		return read
	}
	c.replace(state("old", "deleted by hand"), true, time.Now())
	c.beginRead()
	changes := diff(c.instances(key), state("new", "deleted by hand").services[key])
	c.beginWrite(key, changes)
	c.endWrite(key, changes, outcome{applied: changes}, time.Now())
	c.replace(state("old"), true, time.Now())
	if got := slices.Sorted(maps.Keys(c.instances(key))); !slices.Equal(got, []string{"new"}) {
		t.Errorf("the cache has %q", got)
	}
}
