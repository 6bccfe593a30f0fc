package ops

import (
	"fmt"
	"os"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// The cluster has the manifests as they are shipped, and the daemon the token
// of their ServiceAccount. Both run on the network's node.
func TestTraffic(t *testing.T) {
	t.Parallel()
	network := lab.NewNetwork(t)
	west := lab.NewCluster(t, lab.ClusterOptions{
		Name: "west", Netns: network.Node, IPv4Only: true, Controllers: []string{"endpointslicemirroring"},
	})
	west.ApplyKustomization("manifests")
	s := &site{t: t, west: west, east: sharedEast.For(t), remotes: t.TempDir()}
	s.ns = lab.NewNamespace(s.west, s.east)
	network.Join(west, lab.DNSOptions{})
	link := s.connect()
	lab.Check(t, network.Reach(link.URL[len("https://"):]))
	account := west.Account(rig.Namespace, "svcbridge")
	start := func() *lab.TestDaemon {
		d := lab.LaunchDaemon(t, lab.DaemonOptions{
			Netns: network.Node,
			Args:  s.flags("--kubeconfig", account.Kubeconfig, "--mirror-namespace", s.ns, "--adopt"),
		})
		d.WaitReady()
		return d
	}

	web := s.export("web", lab.ServerA)
	db := s.east.CreateService(s.ns, "db", lab.WithLabel("test", s.ns), lab.Headless)
	s.east.SetAddresses(db, "db-0="+lab.ServerC, "db-1="+lab.ServerB)
	webName, dbName := meta.FlatName("east", s.ns, "web"), meta.FlatName("east", s.ns, "db")
	webHost := webName + "." + s.ns + ".svc.cluster.local"
	podHost := fmt.Sprintf("db-0.%s.%s.svc.cluster.local:%d", dbName, s.ns, lab.TargetPort)

	// What semaphore-service-mirror leaves behind.
	predecessor := west.CreateService(s.ns, webName, lab.WithLabel(meta.LabelMirrored, "true"),
		lab.WithLabel(meta.LabelMirrorPrefix, "east"))
	west.ApplyYAML(fmt.Sprintf(`{apiVersion: v1, kind: Endpoints, metadata: {namespace: %s, name: %s},
		subsets: [{addresses: [{ip: %s}], ports: [{name: http, port: %d}]}]}`,
		s.ns, webName, lab.ServerA, lab.TargetPort))
	lab.Eventually(t, network.IsAnsweredBy(webHost, lab.ServerA))
	loads := []*lab.Load{network.StartLoad(webHost)}

	// survives ends each step: the mirror still follows, and no request has failed.
	servers := []string{lab.ServerA, lab.ServerB}
	survives := func(step string) {
		t.Helper()
		slices.Reverse(servers)
		s.east.SetAddresses(web, servers[0])
		lab.Eventually(t, network.IsAnsweredBy(webHost, servers[0]))
		for _, load := range loads {
			lab.Eventually(t, load.HasMadeMore(5))
			if err := load.Tally().Err(); err != nil {
				t.Fatalf("%s: %v", step, err)
			}
		}
	}

	d := start()
	survives("an adoption")
	if west.Service(s.ns, webName).UID != predecessor.UID {
		t.Error("the Service was replaced, not adopted")
	}
	lab.Eventually(t, network.IsAnsweredBy(podHost, lab.ServerC))
	loads = append(loads, network.StartLoad(podHost))

	d.Terminate()
	d = start()
	survives("a restart")

	standby := start()
	d.Terminate()
	d = standby
	survives("a hand-over")

	next := s.east.NewLink(rig.Reader(s.east))
	lab.Check(t, network.Reach(next.URL[len("https://"):]))
	s.mount(files{"east": read(t, next.Kubeconfig)})
	lab.Eventually(t, d.HasLogged("kubeconfigChanged=true"))
	link.Refuse()
	survives("a rotation")

	next.Refuse()
	lab.Eventually(t, d.HasMetric(0, "svcbridge_source_healthy", "source=east"))
	d.Terminate()
	d = start()
	lab.Eventually(t, d.HasMetric(2, "svcbridge_objects", "state=waiting"))
	// kube-proxy would have applied a wrong write within these.
	lab.Eventually(t, loads[0].HasMadeMore(75))
	next.Heal()
	survives("an outage of the remote's API, with a restart")
	for _, load := range loads {
		tally := load.Stop()
		lab.Check(t, tally.Err())
		t.Logf("%d requests, answered by %v", tally.Requests, tally.Answers)
	}

	status := []string{"status", "--kubeconfig", west.Kubeconfig}
	expect(t, lab.Svcbridge(t, status...), 1, "is not a pod", "--url")
	givePod(t, west, d)
	expect(t, lab.Svcbridge(t, status...), 0, webName, dbName, "2 synced")
}

// givePod makes the Pod that a daemon on the node would have had.
func givePod(t *testing.T, cluster *lab.TestCluster, d *lab.TestDaemon) {
	template := lab.Must(cluster.Client.AppsV1().Deployments(rig.Namespace).
		Get(t.Context(), "svcbridge", metav1.GetOptions{}))(t).Spec.Template
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: kube.HolderPod(lab.Must(os.Hostname())(t))}, Spec: template.Spec,
	}
	pod.Spec.Containers[0].Ports[0].ContainerPort = int32(d.Port)
	pods := cluster.Client.CoreV1().Pods(rig.Namespace)
	pod = lab.Must(pods.Create(t.Context(), pod, metav1.CreateOptions{}))(t)
	pod.Status.Phase, pod.Status.PodIP = corev1.PodRunning, lab.NodeIP
	lab.Must(pods.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{}))(t)
}
