package lab

import (
	"errors"
	"strconv"
	"testing"
)

func TestTrafficFlowsThroughAService(t *testing.T) {
	t.Parallel()
	network, c := NewNetwork(t), shared.For(t)
	ns := NewNamespace(c)
	web := c.CreateService(ns, "web")
	c.SetAddresses(web, ServerA, ServerB)
	c.SetAddresses(c.CreateService(ns, "db", Headless), "db-0="+ServerC)
	network.Join(c, DNSOptions{})

	host := "web." + ns + ".svc.cluster.local"
	Eventually(t, network.IsAnsweredBy(host, ServerA, ServerB))
	Eventually(t, network.IsAnsweredBy("db-0.db."+ns+".svc.cluster.local:8080", ServerC))

	load := network.StartLoad(host)
	c.SetAddresses(web, ServerC)
	Eventually(t, network.IsAnsweredBy(host, ServerC))
	Eventually(t, load.HasMadeMore(5))
	Check(t, load.Tally().Err())

	c.SetAddresses(web)
	Eventually(t, func() error {
		if load.Tally().Err() == nil {
			return errors.New("the load sees no failure from a Service without endpoints")
		}
		return nil
	})
}

func TestRestartedAPIServerOnTheNodeProxiesToAPod(t *testing.T) {
	t.Parallel()
	network := NewNetwork(t)
	c := NewCluster(t, ClusterOptions{Netns: network.Node, IPv4Only: true})
	c.CreatePod(Pod{Namespace: "default", Name: "web", IP: ServerA})
	c.StartAPIServer()

	answer := Must(c.Client.CoreV1().Pods("default").ProxyGet("http", "web", strconv.Itoa(TargetPort), "/", nil).
		DoRaw(t.Context()))(t)
	if string(answer) != ServerA {
		t.Errorf("got %q, want %s", answer, ServerA)
	}
}

func TestRestartedKubeProxyReturnsToAnEarlierEndpoint(t *testing.T) {
	t.Parallel()
	network, c := NewNetwork(t), NewCluster(t, ClusterOptions{})
	web := c.CreateService("default", "web")
	c.SetAddresses(web, ServerA)
	Check(t, network.StartKubeProxy(t.Context(), c.Cluster))
	Eventually(t, network.IsAnsweredBy(web.Spec.ClusterIP, ServerA))
	c.SetAddresses(web, ServerB)
	Eventually(t, network.IsAnsweredBy(web.Spec.ClusterIP, ServerB))

	network.StopKubeProxy()
	c.SetAddresses(web, ServerA)
	network.RestartKubeProxy()
	Eventually(t, network.IsAnsweredBy(web.Spec.ClusterIP, ServerA))
}
