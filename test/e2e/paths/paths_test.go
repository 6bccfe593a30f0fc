package paths

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

const cutEast = "ip daddr " + eastPod + " drop"

func TestACutPathIsFailedOverAndReported(t *testing.T) {
	w := newWorld(t).withKubeProxy()
	w.serveWeb()
	w.serve(w.east, "only", []string{eastPod}, global)
	w.start()
	ips := []string{w.west.Service(w.ns, "web-global").Spec.ClusterIP, w.west.Service(w.ns, "web").Spec.ClusterIP}
	expectAnswers := func(server string) {
		t.Helper()
		w.expectWeb(server)
		for _, ip := range ips {
			lab.Eventually(t, w.network.IsAnsweredBy(ip, server))
		}
	}
	expectAnswers(eastPod)
	w.expectPath("east", 1)
	w.expectPath("north", 1)
	w.expectStatus(0, "answers")

	// A firewall's error must not pass for the Pod's refusal.
	w.firewall("ip daddr " + eastPod + " reject")
	expectAnswers(northPod)
	w.expectPath("east", 0)
	lab.Check(t, w.daemon.HasMetric(1, "svcbridge_source_healthy", "source=east")())
	w.expectState("local", "web", plan.StateSynced,
		rig.IsSpare("east"), rig.Says("east is withdrawn because its addresses have stopped answering"))
	w.expectState("local", "only", plan.StateDegraded, rig.Problem("PathDown", "east"))
	w.expectState("east", "web", plan.StateDegraded, rig.Problem("PathDown", "east", "merged Service"))
	for _, name := range []string{"only-global", "web-east"} {
		lab.Check(t, w.west.HasAddresses(w.ns, name, eastPod)())
	}
	lab.Check(t, w.daemon.HasMetric(2, "svcbridge_services_down", "reason=path")())
	w.expectStatus(3, "lost", "stopped answering")
	w.run("check", 1, "stopped answering")
	w.run("verify", 0)

	// A new leader has no result yet, and must not send the traffic back into the cut.
	w.ExpectNoWrite(func() {
		w.start()
		w.expectPath("north", 1)
		w.awaitDials(6)
	})

	loads := []*lab.Load{w.network.StartLoad(ips[0]), w.network.StartLoad(ips[1])}
	w.firewall()
	expectAnswers(eastPod)
	for _, load := range loads {
		lab.Check(t, load.Stop().Err())
	}
	w.expectState("local", "only", plan.StateSynced)
	w.expectState("east", "web", plan.StateSynced)
}

func TestADaemonThatStartsWithoutAnyRemoteFailsOver(t *testing.T) {
	w := newWorld(t).withoutKubeProxy()
	w.serveWeb()
	w.start()
	w.expectWeb(eastPod)
	for _, name := range []string{"web", "web-global", "web-east"} {
		w.expectStored(name)
	}

	w.links["east"].Refuse()
	w.links["north"].Refuse()
	w.ExpectNoWrite(func() {
		w.start()
		w.expectState("local", "web", plan.StateWaiting, rig.Serves("east"))
		w.expectPath("east", 1)
	})

	w.daemon.Stop()
	w.firewall(cutEast)
	w.start()
	w.expectWeb(northPod)
	w.expectState("east", "web", plan.StateDegraded, rig.Problem("PathDown", "east"))
	w.firewall()
	w.expectWeb(eastPod)
}

func TestAnUnlinkedClusterThatIsSwitchedOffLosesItsTraffic(t *testing.T) {
	w := newWorld(t).withoutKubeProxy()
	w.serveWeb()
	w.start()
	w.expectPath("east", 1)
	lab.Check(t, os.Remove(filepath.Join(w.remotes, "east")))
	w.expectState("local", "web", plan.StateOrphaned, rig.Serves("east"))
	w.firewall(cutEast)
	w.expectWeb(northPod)
	w.expectState("east", "web", plan.StateDegraded,
		rig.Problem("PathDown", "east"), rig.Says("svcbridge prune --source east"))

	w.firewall()
	w.expectWeb(eastPod)
	w.start("--failover-after=1s")
	w.expectWeb(northPod)
}

func TestAPathThatNeverAnsweredIsAWarningUntilItsAPIServerGoes(t *testing.T) {
	w := newWorld(t).withoutKubeProxy()
	w.firewall(cutEast)
	w.serveWeb()
	w.start("--failover-after=5s")
	w.expectPath("east", 0)
	w.expectWeb(eastPod)
	w.expectState("local", "web", plan.StateSynced, rig.Serves("east"))
	w.expectState("east", "web", plan.StateSynced)
	w.expectStatus(0, "never-answered", "missing route")

	w.links["east"].Refuse()
	w.expectWeb(northPod)
	w.expectState("local", "web", plan.StateWaiting, rig.Says("neither its API server nor its addresses answer"))
	w.ExpectNoWrite(func() {
		w.start("--failover-after=1h")
		w.expectPath("east", 0)
	})
}

func TestSmallFaultsWithdrawNothing(t *testing.T) {
	w := newWorld(t).withoutKubeProxy()
	lab.Check(t, w.network.AddServerRange(t.Context(), "10.1.0.0/16"))
	w.serve(w.east, "web", []string{"10.1.1.1", "10.1.1.2", "10.1.1.3", "10.1.2.1"}, global)
	w.serve(w.west, "web", []string{westPod}, global)
	w.start()
	w.expectPath("east", 1)

	for _, node := range []string{"10.1.1.0/24", "10.1.2.0/24"} {
		w.firewall("ip daddr " + node + " drop")
		w.awaitDials(6)
	}
	for range 3 {
		w.firewall(lab.DropForASecond())
		// The next loss must not follow before a round has been answered.
		lab.Eventually(t, w.network.IsAnsweredBy(fmt.Sprint(westPod, ":", lab.TargetPort), westPod))
		w.awaitDials(2)
	}
	// These sleeps are the fault's rhythm.
	for range 6 {
		w.daemon.Signal(syscall.SIGSTOP)
		time.Sleep(1500 * time.Millisecond)
		w.daemon.Signal(syscall.SIGCONT)
		time.Sleep(5 * time.Millisecond)
	}
	for next := 3; next < 6; next++ {
		pod := fmt.Sprintf("10.1.%d.1", next)
		w.east.SetAddresses(w.east.Service(w.ns, "web"), pod)
		lab.Eventually(t, w.west.HasAddresses(w.ns, "web-global", pod, westPod))
		w.firewall("ip daddr < " + pod + " drop")
		w.awaitDials(1)
	}
	if w.daemon.HasLogged("path to a remote is down")() == nil {
		t.Error("the path was lost")
	}
}

func TestAnApplicationBehindAFirewallSeesNoConnection(t *testing.T) {
	w := newWorld(t).withoutKubeProxy()
	listener := lab.Must(w.network.Servers.Listen(":3306"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	var accepted atomic.Int32
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			accepted.Add(1)
			_ = conn.Close()
		}
	}()
	mysql := lab.WithPorts(lab.TCP("mysql", 3306, 3306))
	w.serve(w.east, "db", []string{eastPod}, global, mysql)
	w.serve(w.west, "db", []string{westPod}, global, mysql)
	w.start()
	w.awaitDials(2)
	lab.Check(t, w.daemon.HasMetric(0, "svcbridge_path_dials_total", "port=service")())

	w.firewall("tcp dport != 3306 drop")
	const dials = 5
	lab.Eventually(t, w.daemon.HasMetricAtLeast(dials, "svcbridge_path_dials_total", "port=service"))
	// A daemon that stalls for 200 ms lets a handshake finish, which a busy machine may cause.
	if accepted.Load() > 1 || w.daemon.HasLogged("path to a remote is down")() == nil {
		t.Errorf("the application has accepted %d of %d connections, or the path was lost", accepted.Load(), dials)
	}
	w.firewall("drop")
	lab.Eventually(t, w.west.HasAddresses(w.ns, "db-global", westPod))
}

func TestNodePortsAndLoadBalancersAreChecked(t *testing.T) {
	w := newWorld(t).withoutKubeProxy()
	w.east.AddNode(lab.Node(lab.UniqueName("node"), "", eastPod, ""))
	w.east.Grant(w.readers[w.east.Name], "", rig.NodeReaderRole)
	// Nothing answers at the Pods' addresses.
	w.serve(w.east, "web", []string{"10.1.0.1"}, global, lab.WithType(corev1.ServiceTypeNodePort))
	w.serve(w.north, "web", []string{"10.1.0.2"}, global, lab.WithType(corev1.ServiceTypeLoadBalancer))
	w.north.SetIngress(w.ns, "web", corev1.LoadBalancerIngress{IP: northPod})
	w.serve(w.west, "web", []string{westPod}, global)
	w.start("--remote-addresses=east=nodeport,north=external")
	w.expectPath("east", 1)
	w.expectPath("north", 1)
	w.firewall("ip daddr != " + westPod + " drop")
	lab.Eventually(t, w.west.HasAddresses(w.ns, "web-global", westPod))
	w.firewall()
	lab.Eventually(t, w.west.HasAddresses(w.ns, "web-global", westPod, eastPod, northPod))
}

func TestAProbeTakesTheOnlyRemoteOutOfAServiceInPlace(t *testing.T) {
	w := newWorld(t).withKubeProxy()
	w.firewall(cutEast)
	w.serve(w.east, "web", []string{eastPod}, global)
	w.serve(w.west, "web", []string{westPod}, global, active, lab.WithAnnotation("svcbridge.io/probe", "tcp"))
	w.start("--path-check=false", "--probe", "--probe-period=200ms")
	w.expectState("local", "web", plan.StateSynced, rig.Says("probes fail for "+eastPod))
	lab.Eventually(t, w.west.HasAddresses(w.ns, "web", westPod))
	ip := w.west.Service(w.ns, "web").Spec.ClusterIP
	lab.Eventually(t, w.network.IsAnsweredBy(ip, westPod))
	w.firewall()
	lab.Eventually(t, w.network.IsAnsweredBy(ip, westPod, eastPod))
	lab.Check(t, w.daemon.HasMetric(0, "svcbridge_path_dials_total")())
}

func TestOnlyAServiceThatHasLostItsEndpointsIsDown(t *testing.T) {
	w := newWorld(t).withoutKubeProxy()
	w.serve(w.east, "web", []string{eastPod}, global, exported)
	w.serve(w.west, "web", []string{westPod}, standby)
	w.east.CreateService(w.ns, "unused", global, exported)
	w.start()
	w.expectState("east", "unused", plan.StateSynced)
	lab.Eventually(t, w.west.HasAddresses(w.ns, "web-east", eastPod))
	lab.Eventually(t, w.west.HasAddresses(w.ns, "web-global", eastPod))
	expectDown := func(want float64) {
		t.Helper()
		lab.Eventually(t, func() error {
			if got := w.daemon.Metrics().Sum("svcbridge_services_down", "reason=no_ready_endpoints"); got != want {
				return fmt.Errorf("%v Services are down, want %v", got, want)
			}
			return nil
		})
	}
	expectDown(0)
	setReady := func(cluster *lab.TestCluster, ready bool) {
		cluster.EditSlice(w.ns, "web", func(slice *discoveryv1.EndpointSlice) {
			slice.Endpoints[0].Conditions.Ready = &ready
		})
	}
	// The Service in place still has its own Pod.
	setReady(w.east, false)
	expectDown(2)
	setReady(w.west, false)
	expectDown(3)
	w.start()
	expectDown(3)
	setReady(w.east, true)
	expectDown(0)
}

func TestADatabaseOutsideTheClusterHidesNoLoss(t *testing.T) {
	w := newWorld(t).withoutKubeProxy()
	w.serve(w.east, "db", []string{northPod}, exported)
	w.serve(w.east, "web", []string{eastPod}, global, lab.WithSelector("app", "web"))
	w.serve(w.west, "web", []string{westPod}, active)
	w.start()
	w.expectStored("web-global")
	w.expectStored("db-east")
	w.awaitDials(2)
	w.firewall(cutEast)
	lab.Eventually(t, w.west.HasAddresses(w.ns, "web", westPod))

	// The merged Service has only east's Pod, while the one in place works.
	w.expectState("local", "web", plan.StateDegraded, rig.Problem("PathDown", "east"))
	w.expectState("local", "web", plan.StateSynced, rig.IsSpare("east"), rig.Says("east is withdrawn"))
	lab.Check(t, w.daemon.HasMetric(1, "svcbridge_services_down", "controller=clusterset")())
}

func TestExplainNamesTheServiceWhosePathIsLost(t *testing.T) {
	w := newWorld(t).withoutKubeProxy()
	w.serve(w.east, "web", []string{eastPod}, global, exported)
	w.serve(w.west, "web", []string{westPod}, active)
	lab.Check(t, w.network.Reach(w.east.Address()))
	kubeconfig := rig.MergeKubeconfigs(t, "", w.west.Kubeconfig, w.east.Kubeconfig)
	explain := func(controller string, args ...string) lab.Result {
		question := []string{
			"explain", w.ns + "/web", "--kubeconfig=" + kubeconfig, "--instance=" + w.Name, "--contexts=east,west",
			"--controllers=" + controller,
		}
		return w.onNode(append(question, args...)...)
	}
	expectFailing := func(args ...string) {
		t.Helper()
		// The Service in place still has its own Pod, so it is not named.
		lab.Expect(t, explain("clusterset", args...), 3, "PathDown of web-global: requests are probably failing")
		lab.Expect(t, explain("mirror", args...), 3, "requests are probably failing", "merged Service")
	}
	w.start()
	w.expectStored("web-global")
	w.expectStored("web-east")
	lab.Expect(t, explain("mirror"), 0)

	w.firewall(cutEast)
	lab.Eventually(t, w.west.HasAddresses(w.ns, "web", westPod))
	w.expectState("local", "web", plan.StateDegraded)
	expectFailing("--url=" + w.daemon.URL)
	w.daemon.Stop()
	expectFailing()
}
