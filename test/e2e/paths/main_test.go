// Package paths tests the path checks. Each daemon runs on the node of a network that has no
// route out.
package paths

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var shared []*lab.Cluster

func TestMain(m *testing.M) {
	rig.Main(m, func(clusters []*lab.Cluster) { shared = clusters },
		lab.ClusterOptions{Name: "west", IPv4Only: true}, lab.ClusterOptions{Name: "east", IPv4Only: true},
		lab.ClusterOptions{Name: "north", IPv4Only: true})
}

var (
	exported  = lab.WithLabel(meta.LabelExport, "true")
	global    = lab.WithLabel("svcbridge.io/global", "true")
	eastFirst = lab.WithAnnotation("svcbridge.io/failover", "east,north")
	standby   = lab.WithAnnotation("svcbridge.io/remote-endpoints", "standby")
	active    = lab.WithAnnotation("svcbridge.io/remote-endpoints", "active")
)

// Each cluster's Pod is one of the network's servers.
const (
	westPod  = lab.ServerA
	eastPod  = lab.ServerB
	northPod = lab.ServerC
)

// world is a daemon in west that reads east and north, with default settings.
type world struct {
	*rig.Installation
	t                 *testing.T
	ns                string
	west, east, north *lab.TestCluster
	network           *lab.TestNetwork
	links             map[string]*lab.TestLink
	readers           map[string]*lab.Account
	// remotes is the folder of kubeconfigs.
	remotes string
	args    []string
	daemon  *lab.TestDaemon
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{
		t: t, network: lab.NewNetwork(t), west: shared[0].For(t), east: shared[1].For(t), north: shared[2].For(t),
		remotes: t.TempDir(),
	}
	w.links, w.readers = map[string]*lab.TestLink{}, map[string]*lab.Account{}
	w.Installation, w.ns = rig.New(t, w.west, "clusterset"), lab.NewNamespace(w.west, w.east, w.north)
	for _, remote := range []*lab.TestCluster{w.east, w.north} {
		w.readers[remote.Name] = rig.Reader(remote)
		link := remote.NewLink(w.readers[remote.Name])
		w.links[remote.Name] = link
		lab.Check(t, w.network.Reach(lab.Must(url.Parse(link.URL))(t).Host))
		lab.Check(t, os.Symlink(link.Kubeconfig, filepath.Join(w.remotes, remote.Name)))
	}
	w.args = []string{
		"--leader-elect=false", "--watch-namespace=" + w.ns, "--controllers=mirror,clusterset", "--cluster-name=west",
		"--remote-kubeconfig-dir=" + w.remotes,
	}
	return w
}

// withKubeProxy connects the node to west, and makes its Services work.
func (w *world) withKubeProxy() *world {
	lab.Check(w.t, w.network.StartKubeProxy(w.t.Context(), w.west.Cluster))
	return w
}

// withoutKubeProxy only connects it.
func (w *world) withoutKubeProxy() *world {
	lab.Check(w.t, w.network.Reach(w.west.Address()))
	return w
}

func (w *world) serve(cluster *lab.TestCluster, name string, addresses []string, edits ...lab.ServiceEdit) {
	cluster.CreateServing(w.ns, name, addresses, edits...)
}

// serveWeb gives west a merged Service and one in place, which both prefer east to north.
func (w *world) serveWeb() {
	w.serve(w.east, "web", []string{eastPod}, global, exported)
	w.serve(w.north, "web", []string{northPod}, global)
	w.west.CreateService(w.ns, "web", eastFirst, standby)
}

// start kills the daemon, and starts one with further flags.
func (w *world) start(args ...string) {
	if w.daemon != nil {
		w.daemon.Stop()
	}
	w.args = append(w.args, args...)
	w.daemon = lab.LaunchDaemon(w.t, lab.DaemonOptions{Args: w.Args(w.args...), Netns: w.network.Node})
	w.daemon.WaitReady()
}

// run runs a subcommand with the daemon's flags, and expects an exit code and texts.
func (w *world) run(command string, code int, texts ...string) {
	w.t.Helper()
	lab.Expect(w.t, w.onNode(append([]string{command}, w.Args(w.args...)...)...), code, texts...)
}

func (w *world) onNode(args ...string) lab.Result {
	return lab.RunSvcbridge(w.t, lab.Command{Args: args, Netns: w.network.Node})
}

// expectStatus waits until `status --exit-code` has an exit code, and then expects texts.
func (w *world) expectStatus(code int, texts ...string) {
	w.t.Helper()
	var result lab.Result
	lab.Eventually(w.t, func() error {
		result = w.onNode("status", "--exit-code", "--url="+w.daemon.URL)
		if result.Code != code {
			return fmt.Errorf("status exits with %d, want %d:\n%s", result.Code, code, result.Stdout)
		}
		return nil
	})
	lab.Expect(w.t, result, code, texts...)
}

func (w *world) firewall(rules ...string) {
	lab.Check(w.t, w.network.SetFirewall(w.t.Context(), rules...))
}

func (w *world) expectPath(remote string, up float64) {
	w.t.Helper()
	lab.Eventually(w.t, w.daemon.HasMetric(up, "svcbridge_path_up", "source="+remote))
}

// expectStored waits until a Service's slices store that the paths have answered.
func (w *world) expectStored(name string) {
	w.t.Helper()
	lab.Eventually(w.t, func() error {
		all, err := w.west.Cluster.Slices(w.t.Context(), w.ns, name)
		if err == nil &&
			(len(all) == 0 || slices.ContainsFunc(all, func(slice discoveryv1.EndpointSlice) bool {
				return slice.Annotations[meta.AnnotationPath] == ""
			})) {
			return fmt.Errorf("not all slices of %s store their path", name)
		}
		return err
	})
}

// expectWeb waits until both Services of serveWeb have one ready address.
func (w *world) expectWeb(address string) {
	w.t.Helper()
	lab.Eventually(w.t, w.west.HasAddresses(w.ns, "web-global", address))
	lab.Eventually(w.t, w.west.HasAddresses(w.ns, "web", address))
}

func (w *world) expectState(source, name string, state plan.State, checks ...rig.RowCheck) {
	w.t.Helper()
	lab.Eventually(w.t, rig.HasRow(w.daemon, source+"/"+w.ns+"/"+name, state, checks...))
}

// awaitDials waits until the path checks have dialled closed ports some more times.
func (w *world) awaitDials(count float64) {
	w.t.Helper()
	const dials, closed = "svcbridge_path_dials_total", "port=closed"
	lab.Eventually(w.t, w.daemon.HasMetricAtLeast(w.daemon.Metrics().Sum(dials, closed)+count, dials, closed))
}
