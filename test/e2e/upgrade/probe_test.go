package upgrade

import (
	"testing"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// Probes dial their endpoints, so these results have a test of their own, on a network with no
// route out.
func TestUpgradeKeepsProbeResults(t *testing.T) {
	network := lab.NewNetwork(t)
	w := &world{t: t, format: 2, west: lab.NewCluster(t, lab.ClusterOptions{Name: "west"})}
	lab.Check(t, rig.Install(t.Context(), w.west.Cluster))
	lab.Check(t, network.Reach(w.west.Address()))
	w.west.CreateNamespace(shop)
	account := lab.Must(rig.NewAccount(t.Context(), w.west.Cluster, "default"))(t)
	start := func(binary string) *lab.TestDaemon {
		d := lab.LaunchDaemon(t, lab.DaemonOptions{Binary: binary, Netns: network.Node, Args: []string{
			"--kubeconfig=" + account.Kubeconfig, "--controllers=external", "--probe", "--probe-period=200ms",
		}})
		lab.Eventually(t, rig.HasState(d, "local/"+shop+"/probed", plan.StateSynced, "connection refused"))
		return d
	}
	listen := func(address string) {
		listener := lab.Must(network.Servers.Listen(address + ":9000"))(t)
		t.Cleanup(func() { _ = listener.Close() })
	}

	listen(lab.ServerA)
	if *record && *releaseFormat == w.format {
		w.west.CreateService(shop, "probed",
			lab.WithAnnotation("svcbridge.io/hosts", lab.ServerA+","+lab.ServerB),
			lab.WithAnnotation("svcbridge.io/probe", "tcp:9000"))
		start(*release).Terminate()
		w.write("probed.yaml", nil, w.get(w.west, "-n", shop, "services,endpointslices"))
	} else {
		w.restore(w.west, "probed.yaml", nil)
	}
	lab.Check(t, w.west.HasAddresses(shop, "probed", lab.ServerA)())

	// A daemon that ignored the stored failure would call the endpoint ready until its third probe.
	checkGaps := w.watchForGaps()
	start("")
	checkGaps()
	listen(lab.ServerB)
	lab.Eventually(t, w.west.HasAddresses(shop, "probed", lab.ServerA, lab.ServerB))
}
