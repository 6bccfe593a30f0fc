package consulexport

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/consul/api"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestOnlyTheChosenPortIsRegistered(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	svc := s.Cluster.CreateService(s.namespace, "web", exported,
		lab.WithPorts(lab.TCP("http", 80, 8080), lab.TCP("health", 81, 8081)))
	// Kubernetes lists a slice's ports in an order of its own.
	whole, partial := lab.Slice(svc, "whole", "10.1.0.1"), lab.Slice(svc, "partial", "10.1.0.2")
	slices.Reverse(whole.Ports)
	partial.Ports = partial.Ports[1:]
	s.Cluster.PutSlice(whole)
	s.Cluster.PutSlice(partial)
	daemon := s.start()
	s.expect("web", "10.1.0.1:8080 passing")
	s.expectState(daemon, "web", plan.StateDegraded, rig.Problem("AddressDropped", "10.1.0.2", `"http"`))

	s.Cluster.EditService(s.namespace, "web", lab.WithAnnotation(prefix+"port", "health"))
	s.expect("web", "10.1.0.1:8081 passing", "10.1.0.2:8081 passing")

	t.Log("after a typo, the Service keeps its port and still follows its Pods")
	s.Cluster.EditService(s.namespace, "web", lab.WithAnnotation(prefix+"port", "helth"))
	s.expectState(daemon, "web", plan.StateDegraded, rig.Problem("Invalid", `"helth"`))
	s.Cluster.EditSlice(s.namespace, "whole", func(slice *discoveryv1.EndpointSlice) {
		slice.Endpoints[0].Addresses = []string{"10.1.0.3"}
	})
	s.expect("web", "10.1.0.3:8081 passing", "10.1.0.2:8081 passing")
}

// namedPorts is a proxy that gives a real agent the named ports of Consul 1.22. They are written with
// /v1/catalog/register, and a transaction that sets the instance drops them.
type namedPorts struct {
	t     *testing.T
	agent *httputil.ReverseProxy

	mu   sync.Mutex
	byID map[string]api.ServicePorts
}

func (p *namedPorts) of(id string) api.ServicePorts {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.byID[id]
}

func (p *namedPorts) set(id string, ports api.ServicePorts) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.byID[id] = ports
}

func (p *namedPorts) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var registration api.CatalogRegistration
	var ops api.TxnOps
	switch {
	case json.Unmarshal(body, &registration) == nil && registration.Service != nil:
		if registration.Service.Port != 0 && len(registration.Service.Ports) > 0 {
			p.t.Errorf("Consul refuses Port beside Ports, in %s", body)
		}
		p.set(registration.Service.ID, registration.Service.Ports)
		var fields object
		_ = json.Unmarshal(body, &fields)
		delete(fields["Service"].(object), "Ports")
		body, _ = json.Marshal(fields)
	case json.Unmarshal(body, &ops) == nil:
		for _, op := range ops {
			if op.Service != nil {
				p.set(op.Service.Service.ID, nil)
			}
		}
	}
	r.Header.Del("Accept-Encoding")
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	p.agent.ServeHTTP(w, r)
}

func (p *namedPorts) show(response *http.Response) error {
	if !strings.HasPrefix(response.Request.URL.Path, "/v1/catalog/node-services/") {
		return nil
	}
	var node api.CatalogNodeServiceList
	if err := json.NewDecoder(response.Body).Decode(&node); err != nil {
		return err
	}
	for _, service := range node.Services {
		service.Ports = p.of(service.ID)
	}
	return replaceBody(response, node)
}

func TestAHoldKeepsNamedPorts(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	theirs := s.plainInstance("web", "10.1.0.1")
	theirs.Port = 0
	s.registerAsConsulK8s(theirs)
	ports := api.ServicePorts{{Name: "http", Port: lab.TargetPort, Default: true}, {Name: "metrics", Port: 9090}}
	p := &namedPorts{
		t: t, agent: httputil.NewSingleHostReverseProxy(lab.Must(url.Parse(s.consul.URL))(t)),
		byID: map[string]api.ServicePorts{theirs.ID: ports},
	}
	p.agent.ModifyResponse = p.show
	proxy := httptest.NewServer(p)
	t.Cleanup(proxy.Close)
	daemon := s.start("--consul-address=" + proxy.URL)

	expect := func(state plan.State) {
		t.Helper()
		s.expectState(daemon, "web", state)
		entry := s.entries("web")[0]
		if _, marked := entry.Service.Meta["svcbridge-held-since"]; marked != (state == plan.StateHeld) ||
			len(entry.Checks) != 1 {
			t.Fatalf("while %s, Consul has %+v with the checks %v", state, entry.Service, entry.Checks)
		}
		if diff := cmp.Diff(ports, p.of(theirs.ID)); diff != "" {
			t.Fatalf("the ports while %s (-want +got):\n%s", state, diff)
		}
	}
	expect(plan.StateHeld)
	s.Cluster.PutSlice(lab.Slice(lab.Service(s.namespace, "web"), "web", "10.1.0.1"))
	s.Cluster.CreateService(s.namespace, "web", exported)
	expect(plan.StateSynced)
}
