package dataplanes

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/test/lab"
)

func backends(weights string) lab.ServiceEdit {
	return lab.WithAnnotation("svcbridge.io/backends", weights)
}

func TestOnlyTheUsedEndpointsOfBackendsGetTraffic(t *testing.T) {
	publishesNotReady := func(svc *corev1.Service) { svc.Spec.PublishNotReadyAddresses = true }
	asItIs, otherNumber := func(*corev1.Service) {}, lab.WithPorts(lab.TCP("http", 80, 9090))
	for name, test := range map[string]struct {
		home       *lab.Cluster
		reader     rule
		own, other lab.ServiceEdit
	}{
		"OVN with publishNotReadyAddresses":     {south, ovn, publishesNotReady, asItIs},
		"ambient with publishNotReadyAddresses": {west, istioAmbient, publishesNotReady, asItIs},
		"OVN with another port number":          {south, ovn, asItIs, otherNumber},
		"Istio's sidecars":                      {west, istioSidecar, asItIs, asItIs},
		"Linkerd":                               {west, linkerd, asItIs, otherNumber},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, test.home)
			s.serve(s.home, "web-local", homeIP)
			s.serve(s.away, "web", eastIP, exported, test.other)
			s.home.CreateService(s.ns, "web", test.own)
			s.start("--controllers=backends")
			for _, idle := range []string{"0", "standby"} {
				s.home.EditService(s.ns, "web", backends("web-east, web-local="+idle))
				s.expect(test.reader, "web", eastIP)
				s.home.EditService(s.ns, "web", backends("web-local, web-east="+idle))
				s.expect(test.reader, "web", homeIP)
			}
		})
	}
}

// askOn makes one more request on an open connection, and returns the server that answered.
func askOn(conn net.Conn) (string, error) {
	if err := conn.SetDeadline(time.Now().Add(lab.Patience)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, "GET / HTTP/1.1\r\nHost: web\r\n\r\n"); err != nil {
		return "", err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	server, err := io.ReadAll(response.Body)
	return string(server), err
}

func TestAWeightOfZeroKeepsConnectionsAndMovesUDPFlows(t *testing.T) {
	s := newSite(t, west)
	network := networkOf(s)
	ports := lab.WithPorts(lab.TCP("http", 80, lab.TargetPort), lab.UDP("dns", 53, lab.TargetPort))
	s.serve(s.home, "web-local", lab.ServerA, ports)
	s.serve(s.away, "web", lab.ServerB, exported, ports)
	clusterIP := s.home.CreateService(s.ns, "web", ports, backends("web-local, web-east=0")).Spec.ClusterIP
	s.start("--controllers=backends")
	lab.Eventually(t, network.IsAnsweredBy(clusterIP, lab.ServerA))
	conn := lab.Must(network.Client.DialContext(t.Context(), "tcp", clusterIP+":80"))(t)
	defer conn.Close()
	flow := lab.Must(network.OpenUDPFlow(t.Context(), clusterIP+":53"))(t)
	flowReaches := func(want string) func() error {
		return func() error {
			if server, err := flow.Ask(); server != want {
				return errors.Join(err, fmt.Errorf("the flow is answered by %q, want %s", server, want))
			}
			return nil
		}
	}
	lab.Eventually(t, flowReaches(lab.ServerA))

	s.home.EditService(s.ns, "web", backends("web-local=0, web-east"))
	lab.Eventually(t, network.IsAnsweredBy(clusterIP, lab.ServerB))
	lab.Eventually(t, flowReaches(lab.ServerB))
	if server := lab.Must(askOn(conn))(t); server != lab.ServerA {
		t.Errorf("the open connection is answered by %s", server)
	}
}

func TestWithoutADaemonAStandbyServesExactlyWhileNoCopyIsReady(t *testing.T) {
	s := newSite(t, west)
	network := networkOf(s)
	s.serve(s.home, "web-local", lab.ServerA)
	s.serve(s.home, "web-old", lab.ServerC)
	s.serve(s.away, "web", lab.ServerB, exported)
	clusterIP := s.home.CreateService(s.ns, "web", backends("web-local, web-old=0, web-east=standby")).Spec.ClusterIP
	s.start("--controllers=backends")
	everyEntry := func(o objects, name string) []string {
		return o.pick(ofService, name, func(discoveryv1.EndpointSlice, discoveryv1.Endpoint) bool { return true })
	}
	s.expect(everyEntry, "web", lab.ServerA, lab.ServerB, lab.ServerC)
	s.expect(lastResorts, "web", lab.ServerB)
	s.daemon.Stop()
	lab.Eventually(t, network.IsAnsweredBy(clusterIP, lab.ServerA))

	s.home.Kubectl("delete", "endpointslices", "--namespace="+s.ns, "--selector=svcbridge.io/backend=web-local")
	lab.Eventually(t, network.IsAnsweredBy(clusterIP, lab.ServerB))
}
