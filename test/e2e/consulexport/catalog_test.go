package consulexport

import (
	"context"
	"crypto/sha1"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/hashicorp/consul/api"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// registerAsConsulK8s writes an instance as that tool does, with one request for it and its check.
func (s *site) registerAsConsulK8s(service api.AgentService) {
	type check struct{ CheckID, Name, Type, ServiceID, Status, Output string }
	_, err := s.consul.Client.Raw().Write("/v1/catalog/register", struct {
		Node, Address  string
		NodeMeta       map[string]string
		SkipNodeUpdate bool
		Service        api.AgentService
		Check          check
	}{nodeName, "127.0.0.1", map[string]string{"external-source": "kubernetes"}, true, service, check{
		service.Meta["external-k8s-ns"] + "/" + service.ID, "Kubernetes Readiness Check", "kubernetes-readiness",
		service.ID, "passing", "Kubernetes health checks passing",
	}}, nil, nil)
	lab.Check(s.t, err)
}

func (s *site) plainInstance(service, address string) api.AgentService {
	return api.AgentService{
		ID: fmt.Sprintf("%s-%.6x", service, sha1.Sum([]byte(service+"-"+address))), Service: service, Address: address,
		Port: lab.TargetPort,
		Tags: []string{"k8s"},
		Meta: map[string]string{"external-source": "kubernetes", "external-k8s-ns": s.namespace, "port-http": "80"},
	}
}

func TestTheCatalogIsThatOfConsulK8s(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{Datacenter: "dc1"})
	s.namespace = "shop"
	s.Cluster.CreateNamespace(s.namespace)
	t.Cleanup(func() { lab.Check(t, shared.DeleteNamespace(context.Background(), s.namespace)) })
	svc := s.Cluster.CreateService(s.namespace, "web", exported, lab.WithAnnotation(prefix+"tags", `v2, a\,b`),
		lab.WithAnnotation(prefix+"meta-team", "red"))
	slice := lab.Slice(svc, "web", "10.1.2.3")
	slice.Endpoints[0].TargetRef = &corev1.ObjectReference{Kind: "Pod", Namespace: "shop", Name: "web-0"}
	slice.Endpoints[0].NodeName, slice.Endpoints[0].Zone = new("node-1"), new("eu-1a")
	s.Cluster.PutSlice(slice)
	s.registerAsConsulK8s(api.AgentService{
		ID: "web-shop-0c86dc24d7c5", Service: "web-shop", Address: "10.1.2.3", Port: 8080,
		Tags: []string{"k8s", "v2", "a,b"},
		Meta: map[string]string{
			"external-source": "kubernetes", "external-k8s-ns": "shop", "port-http": "80", "team": "red",
			"external-k8s-ref-kind": "Pod",
			"external-k8s-ref-name": "web-0", "external-k8s-node-name": "node-1", "external-k8s-topology-zone": "eu-1a",
		},
	})
	theirs := s.entries("web-shop")

	t.Log("taking over writes nothing")
	daemon := s.start("--consul-export-namespace-suffix")
	s.expectState(daemon, "web-shop", plan.StateSynced)
	s.awaitPolls(daemon)
	s.expectWrites()

	t.Log("a Consul that comes back empty gets the same entry")
	s.consul.StartAgent()
	s.expect("web-shop", passing("10.1.2.3")...)
	// This Consul drops the type of a check that a transaction writes.
	if diff := cmp.Diff(theirs, s.entries("web-shop"), cmpopts.EquateEmpty(),
		cmpopts.IgnoreFields(api.Node{}, "CreateIndex", "ModifyIndex"),
		cmpopts.IgnoreFields(api.AgentService{}, "CreateIndex", "ModifyIndex"),
		cmpopts.IgnoreFields(api.HealthCheck{}, "CreateIndex", "ModifyIndex", "Type")); diff != "" {
		t.Errorf("-consul-k8s +ours:\n%s", diff)
	}

	t.Log("Consul's DNS answers with the ready instances")
	s.Cluster.PutSlice(lab.Slice(svc, "web-2", "10.1.2.4"))
	s.setReady("web", 0, false)
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, s.consul.DNS)
	}}
	lab.Eventually(t, func() error {
		addresses, _ := resolver.LookupHost(t.Context(), "v2.web-shop.service.consul.")
		_, records, err := resolver.LookupSRV(t.Context(), "", "", "web-shop.service.consul.")
		if !slices.Equal(addresses, []string{"10.1.2.4"}) || len(records) != 1 || records[0].Port != 8080 {
			//nolint:errorlint // It may be nil.
			return fmt.Errorf("got %v and %d SRV records (%v)", addresses, len(records), err)
		}
		return nil
	})
}

func TestOnlyWhatDiffersIsWritten(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	svc := s.export("web", []string{"10.1.0.1", "10.1.0.2"})
	s.Cluster.SetAddresses(s.Cluster.CreateService(s.namespace, "private"), "10.1.0.9")
	daemon := s.start()
	s.expect("web", passing("10.1.0.1", "10.1.0.2")...)
	s.expectWrites("/v1/catalog/register", "set service, set check, set service, set check")

	s.setReady("web", 0, false)
	s.expect("web", "10.1.0.1:8080 critical", "10.1.0.2:8080 passing")
	s.expectWrites("set check")

	s.Cluster.PutSlice(lab.Slice(svc, "web", "10.1.0.3"))
	s.expect("web", passing("10.1.0.3")...)
	s.expectWrites("set service, set check, delete service, delete service")

	daemon.Terminate()
	daemon = s.start()
	s.expectState(daemon, "web", plan.StateSynced)
	s.awaitPolls(daemon)
	s.expectWrites()
	s.expect("private")

	s.Cluster.EditService(s.namespace, "web", lab.WithAnnotation(prefix+"name", " shop "))
	s.expect("shop", passing("10.1.0.3")...)
	s.expect("web")
	s.Cluster.EditService(s.namespace, "web", lab.WithAnnotation(prefix+"name", ""))
	s.Cluster.PutSlice(lab.Slice(svc, "web", "10.1.0.4"))
	s.expect("shop", passing("10.1.0.4")...)
	s.expectState(daemon, "shop", plan.StateDegraded, rig.Problem("Invalid", prefix+"name"))
	s.Cluster.DeleteService(s.namespace, "web")
	s.expect("shop")
}

func TestEveryTypeOfService(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	ofType := func(kind corev1.ServiceType) lab.ServiceEdit {
		return func(svc *corev1.Service) { svc.Spec.Type = kind }
	}
	client, node := s.Cluster.Client, lab.UniqueName("node")
	setNodeAddress := func(addresses ...corev1.NodeAddress) {
		lab.Check(t, shared.CreateNode(t.Context(), node))
		lab.Must(client.CoreV1().Nodes().UpdateStatus(t.Context(),
			&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}, Status: corev1.NodeStatus{Addresses: addresses}},
			metav1.UpdateOptions{}))(t)
	}
	internal := corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}
	setNodeAddress(internal)

	headless := s.export("headless", []string{"10.1.0.1"}, lab.Headless)
	s.Cluster.PutSlice(lab.Slice(headless, "headless-6", "fd00::1"))
	nodePort := s.export("node-port", []string{"10.1.0.2"}, ofType(corev1.ServiceTypeNodePort)).Spec.Ports[0].NodePort
	s.Cluster.EditSlice(s.namespace, "node-port", func(slice *discoveryv1.EndpointSlice) {
		slice.Endpoints[0].NodeName = &node
	})
	balanced := s.export("balanced", []string{"10.1.0.3"}, ofType(corev1.ServiceTypeLoadBalancer),
		lab.WithAnnotation(prefix+"weight", "7"))
	s.export("external", []string{"10.1.0.4"}, func(svc *corev1.Service) {
		svc.Spec.ExternalIPs = []string{"198.51.100.4"}
	})
	s.export("site", []string{"10.1.0.5"})
	daemon := s.start("--consul-export-ingress=host")

	s.expect("headless", "10.1.0.1:8080 passing", "[fd00::1]:8080 passing")
	s.expect("external", "198.51.100.4:80 passing")
	s.expect("node-port", fmt.Sprintf("192.0.2.1:%d passing", nodePort))
	setNodeAddress(internal, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: "198.51.100.2"})
	s.expect("node-port", fmt.Sprintf("198.51.100.2:%d passing", nodePort))

	s.expectState(daemon, "balanced", plan.StateSynced, rig.Says("no address yet"))
	balanced.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{
		{IP: "198.51.100.3"}, {Hostname: "lb.example.com"},
	}
	lab.Must(client.CoreV1().Services(s.namespace).UpdateStatus(t.Context(), balanced, metav1.UpdateOptions{}))(t)
	s.expect("balanced", "198.51.100.3:80 passing", "lb.example.com:80 passing")
	if got := s.entries("balanced")[0].Service.Weights; got != (api.AgentWeights{Passing: 7}) {
		t.Errorf("the weights are %+v", got)
	}

	s.expect("site", passing("10.1.0.5")...)
	lab.Must(client.NetworkingV1().Ingresses(s.namespace).Create(t.Context(), &networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Name: "site"},
		Spec: networkingv1.IngressSpec{
			TLS: []networkingv1.IngressTLS{{Hosts: []string{"shop.example.com"}}},
			Rules: []networkingv1.IngressRule{
				{Host: "shop.example.com", IngressRuleValue: networkingv1.IngressRuleValue{
					HTTP: &networkingv1.HTTPIngressRuleValue{
						Paths: []networkingv1.HTTPIngressPath{
							{Path: "/", PathType: new(
								networkingv1.PathTypePrefix), Backend: networkingv1.IngressBackend{
								Service: &networkingv1.IngressServiceBackend{
									Name: "site", Port: networkingv1.ServiceBackendPort{Number: 80},
								},
							}},
						},
					},
				}},
			},
		},
	}, metav1.CreateOptions{}))(t)
	s.expect("site", "shop.example.com:443 passing")

	t.Log("their checks follow the Pods")
	for _, slice := range []string{"node-port", "balanced", "external", "site"} {
		s.setReady(slice, 0, false)
	}
	s.expect("node-port", fmt.Sprintf("198.51.100.2:%d critical", nodePort))
	s.expect("balanced", "198.51.100.3:80 critical", "lb.example.com:80 critical")
	s.expect("external", "198.51.100.4:80 critical")
	s.expect("site", "shop.example.com:443 critical")
	s.run(nil, "verify", []string{"--consul-export-ingress=host"}, 0, "Services compared: 5")

	t.Log("before going back, the checks that consul-k8s would never update can be removed")
	daemon.Terminate()
	s.start("--consul-export-ingress=host", "--consul-export-address-checks=false")
	s.expect("external", "198.51.100.4:80 passing")
	s.expect("node-port", fmt.Sprintf("198.51.100.2:%d passing", nodePort))
}

func TestALargeServiceWithOneRefusedInstance(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	var addresses []string
	for i := range 300 {
		addresses = append(addresses, fmt.Sprintf("10.1.%d.%d", i/100, 1+i%100))
	}
	s.export("big", addresses)
	// Consul refuses a meta value of over 512 bytes.
	const refused = 150
	s.Cluster.EditSlice(s.namespace, "big", func(slice *discoveryv1.EndpointSlice) {
		slice.Endpoints[refused].TargetRef = &corev1.ObjectReference{Kind: "Pod", Name: strings.Repeat("x", 600)}
	})
	daemon := s.start()
	s.expect("big", passing(slices.Delete(slices.Clone(addresses), refused, refused+1)...)...)
	s.expectState(daemon, "big", plan.StateDegraded, rig.Problem("Rejected", addresses[refused], "too long"))
	lab.Eventually(t, s.Cluster.HasEvent(s.namespace, "big", "Rejected"))

	s.Cluster.EditSlice(s.namespace, "big", func(slice *discoveryv1.EndpointSlice) {
		slice.Endpoints[refused].TargetRef = nil
	})
	s.expect("big", passing(addresses...)...)
	s.expectState(daemon, "big", plan.StateSynced)

	t.Log("a transaction whose body is too large is split")
	var edits []lab.ServiceEdit
	for i := range 50 {
		edits = append(edits, lab.WithAnnotation(fmt.Sprint(prefix, "meta-k", i), strings.Repeat("v", 500)))
	}
	s.Cluster.EditService(s.namespace, "big", edits...)
	lab.Eventually(t, func() error {
		if slices.ContainsFunc(s.entries("big"), func(e *api.ServiceEntry) bool {
			return e.Service.Meta["k49"] == ""
		}) {
			return fmt.Errorf("an instance lacks the new meta")
		}
		return nil
	})
	lab.Check(t,
		daemon.HasMetricAtLeast(1, "svcbridge_consul_requests_total",
			fmt.Sprint("code=", http.StatusRequestEntityTooLarge))())
}

func TestTwoServicesWithOneName(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	named := lab.WithAnnotation(prefix+"name", "web")
	s.export("blue", []string{"10.1.0.1"}, named)
	s.export("green", []string{"10.1.0.1", "10.1.0.2"}, named, lab.WithAnnotation(prefix+"port", "9090"))
	daemon := s.start()
	s.expectState(daemon, "web", plan.StateSynced)

	t.Log("two Pods on their node's network share an address, and each has its own instance")
	s.setReady("blue", 0, false)
	s.expect("web", "10.1.0.1:8080 critical", "10.1.0.1:9090 passing", "10.1.0.2:9090 passing")
	s.Cluster.DeleteService(s.namespace, "blue")
	s.expect("web", "10.1.0.1:9090 passing", "10.1.0.2:9090 passing")
}

// Two installations stand for two clusters. Each reads the other's tag, and exports by default.
func TestBothDirectionsMakeNoLoop(t *testing.T) {
	west := newSite(t, lab.ConsulOptions{})
	east := siteAt(t, west.consul)
	west.consul.Register(lab.ConsulInstance{Service: "vm", Address: "10.3.0.1", Port: lab.TargetPort})
	var daemons []*lab.TestDaemon
	for name, s := range map[string]*site{"west": west, "east": east} {
		s.Cluster.SetAddresses(s.Cluster.CreateService(s.namespace, name),
			map[string]string{"west": "10.1.0.1", "east": "10.2.0.1"}[name])
		daemons = append(daemons,
			s.start("--controllers=consul", "--consul-mode=endpoints", "--consul-write-namespace="+s.namespace,
				"--consul-service-prefix=c-",
				"--consul-k8s-tag="+name, "--consul-export-tag="+name, "--consul-export-node="+name,
				"--consul-export-default"))
	}
	lab.Eventually(t, west.Cluster.HasAddresses(west.namespace, "c-east", "10.2.0.1"))
	lab.Eventually(t, east.Cluster.HasAddresses(east.namespace, "c-west", "10.1.0.1"))
	lab.Eventually(t, east.Cluster.HasAddresses(east.namespace, "c-vm", "10.3.0.1"))
	for _, daemon := range daemons {
		lab.Eventually(t, rig.IsIdle(daemon, 0))
	}
	west.awaitPolls(daemons[0])
	services, _, err := west.consul.Client.Catalog().Services(nil)
	lab.Check(t, err)
	if diff := cmp.Diff(map[string][]string{"consul": {}, "vm": {}, "west": {"west"}, "east": {"east"}}, services,
		cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("Consul's services (-want +got):\n%s", diff)
	}
	lab.Check(t, west.Cluster.HasNoService(west.namespace, "c-west")())
}

func TestAMirrorIsExportedOnlyOnRequest(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	remote := lab.NewCluster(t, lab.ClusterOptions{})
	remote.CreateNamespace(s.namespace)
	remote.SetAddresses(remote.CreateService(s.namespace, "web", lab.WithLabel("svcbridge.io/export", "true")),
		"10.2.0.1")
	daemon := s.start("--controllers=mirror", "--remote-kubeconfig=east="+remote.Kubeconfig, "--consul-export-default")
	lab.Eventually(t, s.Cluster.HasAddresses(s.namespace, "web-east", "10.2.0.1"))
	s.awaitPolls(daemon)
	s.expectWrites()
	s.Cluster.EditService(s.namespace, "web-east", exported)
	s.expect("web-east", passing("10.2.0.1")...)
}
