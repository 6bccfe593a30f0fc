package upgrade

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// This file records what format 3 adds: a member's objects on a hub. Their names are spelled out here, so that
// a change of the daemon's constants can't go unnoticed.

const (
	hubFormat     = 3
	hubNamespace  = "svcbridge-hub"
	eastRecords   = "svcbridge-hub-east"
	removedRecord = "service.shop.gone"
	// depot is a namespace that east has drained.
	depot = "depot"
)

var balancer = corev1.LoadBalancerIngress{IP: "10.1.200.1"}

// newHubWorld has east for the publisher. West is the reader, and also the hub.
func newHubWorld(t *testing.T, hubControllers ...string) *world {
	lab.SkipIfShort(t)
	clusters := lab.Must(lab.StartClusters(t.Context(),
		lab.ClusterOptions{Name: "west", Controllers: hubControllers}, lab.ClusterOptions{Name: "east"}))(t)
	for _, cluster := range clusters {
		t.Cleanup(cluster.Stop)
	}
	for _, cluster := range clusters {
		lab.Check(t, rig.Install(t.Context(), cluster))
		lab.Check(t, rig.InstallMCS(t.Context(), cluster))
		lab.Check(t, cluster.CreateNamespace(t.Context(), shop))
		lab.Check(t, cluster.CreateNamespace(t.Context(), depot))
	}
	return &world{t: t, format: hubFormat, west: clusters[0].For(t), east: clusters[1].For(t)}
}

func (w *world) hubPlaceholders() map[string]string {
	return map[string]string{"EAST_ID": string(w.east.Service(metav1.NamespaceDefault, "kubernetes").UID)}
}

// startPublisher runs the binary in use in east.
func (w *world) startPublisher(hubKubeconfig string) *lab.TestDaemon {
	account := lab.Must(rig.NewAccount(w.t.Context(), w.east.Cluster, "default", "hub-nodes"))(w.t)
	return lab.NewDaemon(w.t, "--kubeconfig="+account.Kubeconfig, "--leader-elect=false", "--controllers=mirror",
		"--import-namespaces=!*", "--cluster-name=east", "--hub-kubeconfig="+hubKubeconfig, "--hub-nodes")
}

// recordHub rewrites the fixtures with what the released binary stores.
func recordHub(t *testing.T) {
	w := newHubWorld(t, "serviceaccount-token")
	w.use(*release)
	w.addHubSources()
	link := w.west.NewLink(nil)
	// The publisher deletes a record just after it has replaced it with a removal.
	link.Intercept(lab.Stall(http.MethodDelete, removedRecord))
	lab.Expect(t, w.run("hub", "join", "--hub-context=west", "--contexts=east", "--server="+link.URL), 0)
	lab.Expect(t, w.run("drain", "--hub-context=west", "--source=east", shop+"/queue"), 0)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	lab.Check(t, os.WriteFile(kubeconfig, secret(t, w.east, "svcbridge-hub").Data["kubeconfig"], 0o600))

	d := w.startPublisher(kubeconfig)
	lab.Eventually(t, w.heartbeatNamesMark)
	w.east.DeleteService(shop, "gone")
	lab.Eventually(t, w.recordContains(removedRecord, `"removed":true`))
	d.Stop()

	lab.Check(t, os.MkdirAll(w.fixture(""), 0o755))
	w.write("hub-sources.yaml", nil, slices.Concat(
		w.getShop(w.east), w.get(w.east, "-n", depot, "services"),
		w.get(w.east, "nodes", "--field-selector=metadata.name=worker")))
	w.write("hub.yaml", w.hubPlaceholders(), slices.Concat(
		w.get(w.west, "-n", hubNamespace, "serviceaccounts,leases,podtemplates"),
		w.get(w.west, "-n", eastRecords, "podtemplates")))
}

// addHubSources gives east something for each kind of record, and each type of Service.
func (w *world) addHubSources() {
	t, east := w.t, w.east
	export, global := lab.WithLabel("svcbridge.io/export", "true"), lab.WithLabel("svcbridge.io/global", "true")
	web := east.CreateServing(shop, "web", []string{"10.1.0.1", "10.1.0.2"}, export, lab.DualStack,
		lab.WithLabel("team", "front"))
	east.PutSlice(lab.Slice(web, "web-v6", "fd00:1::1"))
	east.CreateServing(shop, "db", []string{"db-0=10.1.1.1"}, export, lab.Headless)
	east.CreateService(shop, "alias", export, func(s *corev1.Service) {
		s.Spec.Type, s.Spec.ExternalName = corev1.ServiceTypeExternalName, "alias.example"
	})
	east.CreateServing(shop, "search", []string{"10.1.2.1"})
	lab.Check(t, rig.Export(t.Context(), east.Cluster, shop, "search", mcs.ServiceExportSpec{}))
	east.CreateServing(shop, "queue", []string{"10.1.3.1"}, global)
	east.CreateServing(shop, "balanced", []string{"10.1.4.1"}, export, lab.WithType(corev1.ServiceTypeLoadBalancer))
	east.SetIngress(shop, "balanced", balancer)
	east.CreateServing(shop, "on-nodes", []string{"10.1.5.1"}, export, lab.WithType(corev1.ServiceTypeNodePort))
	lab.Must(east.Client.CoreV1().Nodes().
		Create(t.Context(), lab.Node("worker", "", "10.1.100.1", ""), metav1.CreateOptions{}))(t)
	east.CreateService(shop, "gone", export)
	east.CreateServing(shop, "private", []string{"10.1.6.1"})
	lab.Expect(t, w.run("drain", "--context=east", depot), 0)
}
