package conformance

import (
	"fmt"
	"slices"
	"testing"

	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

const corefile = `.:53 {
	errors
	ready
	kubernetes cluster.local clusterset.local {
		kubeconfig $KUBECONFIG
		multicluster clusterset.local
	}
}
`

func TestTrafficThroughClustersetLocal(t *testing.T) {
	coredns := tool(t, "coredns")
	t.Parallel()
	network := lab.NewNetwork(t)
	west, east := startPair(t, lab.ServiceControllers...)
	network.Join(west, lab.DNSOptions{Binary: coredns, Corefile: corefile})

	ns := lab.NewNamespace(west, east)
	for cluster, server := range map[*lab.TestCluster]string{west: lab.ServerA, east: lab.ServerB} {
		cluster.CreatePod(lab.Pod{Namespace: ns, Name: "web-0", IP: server, Labels: map[string]string{"app": "web"}, Hostname: "web-0", Subdomain: "peers"})
		cluster.CreateService(ns, "web", lab.WithSelector("app", "web"), lab.WithAnnotation("svcbridge.io/failover", "local-first"))
		cluster.CreateService(ns, "peers", lab.WithSelector("app", "web"), lab.Headless)
		for _, name := range []string{"web", "peers"} {
			lab.Check(t, rig.Export(t.Context(), cluster.Cluster, ns, name, mcs.ServiceExportSpec{}))
		}
	}
	zone := "." + ns + ".svc.clusterset.local"
	lab.Eventually(t, network.IsAnsweredBy("web"+zone, lab.ServerA))
	for name, want := range map[string][]string{"peers": {lab.ServerA, lab.ServerB}, "web-0.east.peers": {lab.ServerB}} {
		lab.Eventually(t, func() error {
			got, err := network.Lookup(t.Context(), name+zone)
			if slices.Sort(got); !slices.Equal(got, want) {
				return fmt.Errorf("%s is %v, want %v: %w", name, got, want, err)
			}
			return nil
		})
	}

	west.SetPodReady(ns, "web-0", false)
	lab.Eventually(t, network.IsAnsweredBy("web"+zone, lab.ServerB))

	// Both servers work during the return, so no request may fail.
	load := network.StartLoad("web" + zone)
	west.SetPodReady(ns, "web-0", true)
	lab.Eventually(t, network.IsAnsweredBy("web"+zone, lab.ServerA))
	lab.Check(t, load.Stop().Err())
}
