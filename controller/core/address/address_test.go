package address

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/svcbridge/svcbridge/controller/core/resolve"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

func node(n int, zone string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprint("n", n), Labels: map[string]string{corev1.LabelTopologyZone: zone},
		},
		Status: corev1.NodeStatus{
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeHostName, Address: "host"},
				{Type: corev1.NodeInternalIP, Address: fmt.Sprint("10.0.0.", n)},
			},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// remote has two nodes, and a LoadBalancer Service with one Pod on the second.
type remote struct {
	svc   *corev1.Service
	pod   *discoveryv1.Endpoint
	nodes []*corev1.Node
}

func choose(mode remotes.AddressMode, edit func(*remote)) string {
	r := &remote{
		svc: &corev1.Service{
			Spec: corev1.ServiceSpec{
				Type: corev1.ServiceTypeLoadBalancer, IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol},
				Ports: []corev1.ServicePort{{Name: "web", Protocol: corev1.ProtocolTCP, Port: 80, NodePort: 30080}},
			},
			Status: corev1.ServiceStatus{
				LoadBalancer: corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{{IP: "192.0.2.1"}}},
			},
		},
		pod:   &discoveryv1.Endpoint{Addresses: []string{"10.1.0.1"}, NodeName: new("n2")},
		nodes: []*corev1.Node{node(1, "a"), node(2, "b")},
	}
	edit(r)
	pods := []*discoveryv1.EndpointSlice{
		{
			AddressType: discoveryv1.AddressTypeIPv4, Endpoints: []discoveryv1.Endpoint{*r.pod},
			Ports: []discoveryv1.EndpointPort{{Name: new("web"), Port: new(int32(8080))}},
		},
	}
	chooser := Chooser{Mode: mode, NodeAddress: corev1.NodeInternalIP, Nodes: func() (nodes []Node, known bool) {
		for _, n := range r.nodes {
			TrimNode(n)
			nodes = append(nodes, NodeOf(n))
		}
		return nodes, r.nodes != nil
	}}
	return describe(chooser.Choose("east", r.svc, pods,
		resolve.NewNames(func(string) resolve.Answer { return resolve.Answer{} }, nil, nil)))
}

func describe(choice Choice) string {
	var words []string
	for _, slice := range choice.Slices {
		for _, e := range slice.Endpoints {
			for _, port := range slice.Ports {
				words = append(words, fmt.Sprint(e.Addresses[0], ":", *port.Port))
			}
			if !meta.IsServing(e) {
				words = append(words, fmt.Sprintf("ready=%t,serving=%t", *e.Conditions.Ready, *e.Conditions.Serving))
			}
		}
	}
	for _, problem := range choice.Problems {
		words = append(words, problem.Reason)
	}
	if choice.Unknown {
		words = append(words, "unknown")
	}
	return strings.Join(words, " ")
}

func TestChoose(t *testing.T) {
	const both, second = "10.0.0.1:30080 10.0.0.2:30080", "10.0.0.2:30080"
	conditions := func(ready, serving, terminating bool) func(*remote) {
		return func(r *remote) {
			r.pod.Conditions = discoveryv1.EndpointConditions{
				Ready: &ready, Serving: &serving, Terminating: &terminating,
			}
		}
	}
	label := func(key, value string) func(*remote) { return func(r *remote) { r.nodes[0].Labels[key] = value } }
	ingress := func(i ...corev1.LoadBalancerIngress) func(*remote) {
		return func(r *remote) { r.svc.Status.LoadBalancer.Ingress = i }
	}
	named := func(text string, edits ...func(*remote)) func(*remote) {
		return func(r *remote) {
			r.svc.Annotations = map[string]string{AnnotationAddresses: text}
			for _, edit := range edits {
				edit(r)
			}
		}
	}
	for _, test := range []struct {
		name string
		mode remotes.AddressMode
		edit func(*remote)
		want string
	}{
		{"pods", remotes.Pods, func(*remote) {}, "10.1.0.1:8080"},
		{"a load balancer", remotes.External, func(*remote) {}, "192.0.2.1:80"},
		{"no ready Pod", remotes.External, conditions(false, false, false), "192.0.2.1:80 ready=false,serving=false"},
		{"a terminating Pod", remotes.External, conditions(false, true, true), "192.0.2.1:80 ready=false,serving=true"},
		{
			"publishNotReadyAddresses", remotes.External, conditions(true, false, false),
			"192.0.2.1:80 ready=true,serving=false",
		},
		{"pending", remotes.External, ingress(), "NoAddress"},
		{
			"a name without an answer yet", remotes.External,
			ingress(corev1.LoadBalancerIngress{Hostname: "lb.example"}), "unknown",
		},
		{"another family", remotes.External, ingress(corev1.LoadBalancerIngress{IP: "fd00::1"}), "fd00::1:80"},
		{
			"a second family", remotes.External,
			ingress(corev1.LoadBalancerIngress{IP: "fd00::1"}, corev1.LoadBalancerIngress{IP: "192.0.2.1"}),
			"192.0.2.1:80",
		},
		{"named", remotes.External, named("192.0.2.5,\n192.0.2.5 192.0.2.5:81"), "192.0.2.5:80 192.0.2.5:81"},
		{"named while pending", remotes.External, named("192.0.2.5", ingress()), "192.0.2.5:80"},
		{"named for a NodePort Service", remotes.External, named("192.0.2.5", func(r *remote) {
			r.svc.Spec.Type = corev1.ServiceTypeNodePort
		}), "192.0.2.5:80"},
		{"named in the mode pods", remotes.Pods, named("192.0.2.5"), "10.1.0.1:8080"},
		{"named in the mode nodeport", remotes.NodePort, named("192.0.2.5"), both},
		{"one bad entry", remotes.External, named("192.0.2.5,192.0.2.0/24"), "192.0.2.5:80 Invalid"},
		{"loopback", remotes.External, named("127.0.0.1"), "Invalid unknown"},
		{"no entry", remotes.External, named(" , "), "Invalid unknown"},
		{"too many entries", remotes.External, named(strings.Repeat("192.0.2.5,", maxEntries+1)), "Invalid unknown"},
		{"one number for two ports", remotes.External, named("192.0.2.5:81", func(r *remote) {
			r.svc.Spec.Ports = append(r.svc.Spec.Ports, corev1.ServicePort{Name: "admin", Port: 90})
		}), "Invalid unknown"},
		{
			"a port with an error", remotes.External, ingress(corev1.LoadBalancerIngress{
				IP: "192.0.2.1", Ports: []corev1.PortStatus{{Port: 80, Protocol: corev1.ProtocolTCP, Error: new("x")}},
			}), "NoAddress",
		},
		{"a port that no Pod has", remotes.External, func(r *remote) {
			r.svc.Spec.Ports = append(r.svc.Spec.Ports, corev1.ServicePort{Name: "admin", Port: 90})
		}, "192.0.2.1:80"},
		{"a NodePort Service", remotes.External, func(r *remote) {
			r.svc.Spec.Type = corev1.ServiceTypeNodePort
		}, both},
		{"node ports", remotes.NodePort, func(*remote) {}, both},
		{"no node ports", remotes.NodePort, func(r *remote) { r.svc.Spec.Ports[0].NodePort = 0 }, "NoAddress"},
		{"unreadable nodes", remotes.NodePort, func(r *remote) { r.nodes = nil }, "NoAddress unknown"},
		{"no nodes", remotes.NodePort, func(r *remote) { r.nodes = r.nodes[:0] }, "NoAddress"},
		{"no usable node", remotes.NodePort, func(r *remote) {
			r.nodes[0].Status.Conditions = nil
			r.nodes[1].Status.Addresses = nil
		}, "NoAddress"},
		{"excluded", remotes.NodePort, label(corev1.LabelNodeExcludeBalancers, ""), second},
		{"not excluded", remotes.NodePort, label(corev1.LabelNodeExcludeBalancers, "false"), both},
		{"Fargate", remotes.NodePort, label(computeTypeKey, "fargate"), second},
		{"being deleted", remotes.NodePort, func(r *remote) { r.nodes[0].DeletionTimestamp = &metav1.Time{} }, second},
		{"scaled down", remotes.NodePort, func(r *remote) {
			r.nodes[0].Spec.Taints = []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler"}}
		}, second},
		{"cordoned", remotes.NodePort, func(r *remote) {
			r.nodes[0].Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable}}
		}, both},
		{"Local", remotes.NodePort, func(r *remote) {
			r.svc.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
		}, second},
		{"Local without a ready Pod", remotes.NodePort, func(r *remote) {
			r.svc.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
			r.pod.Conditions.Ready = new(false)
		}, ""},
	} {
		if got := choose(test.mode, test.edit); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestFamiliesFollowTheLoadBalancer(t *testing.T) {
	families := func(digits string) (list []corev1.IPFamily) {
		for _, digit := range digits {
			list = append(list, corev1.IPFamily("IPv"+string(digit)))
		}
		return list
	}
	for _, test := range []struct {
		pods, balancer, local, want string
		// reported is true if the local Service can't use any of the addresses yet.
		reported bool
		// headless is true for a local Service without a ClusterIP, which always has both families.
		headless bool
	}{
		{pods: "6", balancer: "4", want: "4"},
		{pods: "4", balancer: "6", want: "6"},
		{pods: "6", balancer: "46", want: "6"},
		{pods: "6", balancer: "46", local: "4", want: "46"},
		{pods: "6", balancer: "4", local: "4", want: "4"},
		{pods: "6", balancer: "4", local: "6", want: "46", reported: true},
		{pods: "64", balancer: "4", want: "64"},
		{pods: "46", balancer: "46", local: "4", want: "46"},
		{pods: "6", want: "6"},
		{pods: "6", local: "4", want: "4"},
		{pods: "6", balancer: "6", local: "4", want: "46", reported: true},
		{pods: "6", balancer: "6", local: "46", want: "46"},
		{pods: "4", balancer: "4", local: "46", want: "46"},
		{pods: "4", balancer: "4", local: "46", headless: true, want: "4"},
	} {
		svc := &corev1.Service{
			Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, IPFamilies: families(test.pods)},
		}
		for _, digit := range test.balancer {
			svc.Status.LoadBalancer.Ingress = append(svc.Status.LoadBalancer.Ingress,
				corev1.LoadBalancerIngress{IP: map[rune]string{'4': "192.0.2.1", '6': "fd00::1"}[digit]})
		}
		chooser := Chooser{Mode: remotes.External, LocalFamilies: families(test.local), LocalHeadless: test.headless}
		choice := chooser.Choose("east", svc, nil, resolve.NewNames(nil, nil, nil))
		got, reported := chooser.Families(svc, choice.Slices), test.balancer != "" && len(choice.Problems) > 0
		if !slices.Equal(got, families(test.want)) || reported != test.reported {
			t.Errorf("%+v: got %v and %v", test, got, choice.Problems)
		}
	}
}

func TestTheSubsetIsStableAndSpread(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var nodes []Node
		for i, zone := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), maxNodes+2, 100).
			Draw(t, "zones") {
			nodes = append(nodes, NodeOf(node(i, zone)))
		}
		names := func(nodes []Node) sets.Set[string] {
			found := sets.New[string]()
			for _, n := range subset(nodes, "shop/web") {
				found.Insert(n.Name)
			}
			return found
		}
		chosen := names(nodes)
		if shuffled := rapid.Permutation(nodes).Draw(t, "order"); chosen.Len() != maxNodes ||
			!chosen.Equal(names(shuffled)) {
			t.Fatalf("%v depends on the order, or has the wrong size", sets.List(chosen))
		}
		used := ZonesOf(subset(nodes, "shop/web"))
		for zone, count := range ZonesOf(nodes) {
			if used[zone] < min(count, maxNodes/3) {
				t.Fatalf("%s has %d of its %d nodes in %v", zone, used[zone], count, used)
			}
		}
		gone := rapid.IntRange(0, len(nodes)-1).Draw(t, "gone")
		if lost := chosen.Difference(names(slices.Delete(slices.Clone(nodes), gone, gone+1))).
			Delete(nodes[gone].Name); lost.Len() > 0 {
			t.Fatalf("without %s, %v are dropped too", nodes[gone].Name, sets.List(lost))
		}
	})
}

func TestHints(t *testing.T) {
	for _, test := range []struct {
		local Zones
		// endpoints has one letter for each one's zone. Upper case is not ready, and ? has no zone.
		endpoints, want string
	}{
		{Zones{"a": 1, "b": 1}, "abB", "keep traffic"},
		{Zones{"a": 3}, "abc", "keep traffic"},
		{Zones{"a": 3}, "abcc", "over 3 times"},
		{Zones{"a": 9, "b": 1}, "abbbb", "over 3 times"},
		{Zones{"a": 1, "b": 1}, "aB", "local zone b"},
		{Zones{"a": 1}, "a?", "has no zone"},
		{Zones{"a": 1}, "A", "no endpoint is ready"},
		{Zones{}, "a", "no ready local node"},
	} {
		wanted := []meta.DesiredSlice{{Ports: []discoveryv1.EndpointPort{{}}}}
		for letter := range strings.SplitSeq(test.endpoints, "") {
			zone := strings.ToLower(letter)
			wanted[0].Endpoints = append(wanted[0].Endpoints, discoveryv1.Endpoint{
				Zone:       new(strings.Trim(zone, "?")),
				Conditions: discoveryv1.EndpointConditions{Ready: new(zone == letter)},
			})
		}
		if note := test.local.Hint(wanted); !strings.Contains(note, test.want) {
			t.Errorf("%v with %s: got %q, want %q", test.local, test.endpoints, note, test.want)
		}
		for _, e := range wanted[0].Endpoints {
			if want := test.want == "keep traffic" && meta.IsReady(e); (e.Hints != nil) != want ||
				want && e.Hints.ForZones[0].Name != *e.Zone {
				t.Errorf("%v with %s: an endpoint in %s has the hints %v", test.local, test.endpoints, *e.Zone, e.Hints)
			}
		}
	}
}
