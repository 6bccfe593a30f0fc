// Package upgrade tests that the daemon takes over what the release stored, and
// the parts of the released contract that only a running daemon shows.
package upgrade

import (
	"context"
	"fmt"
	"maps"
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

const (
	shop      = "shop"
	heldCount = 6 // the fewest that the removal guard holds while others stay
)

// format1Services has each Service that the daemon makes in shop, with its ready addresses.
var format1Services = map[string][]string{
	"web-east": {"10.1.0.1", "10.1.0.2", "fd00:1::1"}, "db-east": {"10.1.1.1"}, "alias-east": nil,
	"held-0-east": {"10.1.9.1"}, "held-1-east": {"10.1.9.1"}, "held-2-east": {"10.1.9.1"},
	"held-3-east": {"10.1.9.1"}, "held-4-east": {"10.1.9.1"}, "held-5-east": {"10.1.9.1"},
	"search-global": {"10.1.2.1", "10.2.2.1"}, "stock-global": {"10.1.3.1"},
	"pay-ments": {"10.3.0.1"},
	"billing":   {"10.4.0.1"}, "ledger": {"10.4.1.1"},
	"cart-canary": nil, "cart-canary-fb": {"10.2.5.1"}, "cart-stable": {"10.2.5.1"}, "cart-stable-fb": {"10.2.5.1"},
	"orders": {"10.2.6.1"}, "legacy-exposed": {"10.2.7.1"}, "by-hand": {"10.2.6.1"},
}

// world is west, where all the controllers of one format run, and the sources that they read.
type world struct {
	t      *testing.T
	format int
	// services has each Service in west's status, with its ready addresses.
	services   map[string][]string
	west, east *lab.TestCluster
	// toEast is the way by which the daemon reaches east.
	toEast  *lab.TestLink
	consul  *lab.TestConsul
	dns     *lab.DNS
	account *lab.Account
}

func newWorld(t *testing.T, format int) *world {
	clusters := lab.Must(lab.StartClusters(t.Context(),
		lab.ClusterOptions{Name: "west", Controllers: []string{"endpointslice"}},
		lab.ClusterOptions{Name: "east", Controllers: []string{"serviceaccount-token"}}))(t)
	for _, cluster := range clusters {
		t.Cleanup(cluster.Stop)
	}
	for _, cluster := range clusters {
		lab.Check(t, rig.InstallMCS(t.Context(), cluster))
		lab.Check(t, cluster.CreateNamespace(t.Context(), shop))
		lab.Check(t, cluster.CreateNamespace(t.Context(), rig.Namespace))
	}
	w := &world{t: t, west: clusters[0].For(t), east: clusters[1].For(t), consul: lab.NewConsul(t, lab.ConsulOptions{})}
	w.format, w.services = format, maps.Clone(format1Services)
	if format >= 2 {
		maps.Copy(w.services, format2Services)
	}
	w.toEast, w.dns = w.east.NewLink(nil), lab.NewDNS(t, nil)
	w.dns.Set(partnerHost, "10.5.0.1")
	// West gets today's roles, as in an upgrade. East keeps those of the release.
	lab.Check(t, rig.Install(t.Context(), w.west.Cluster))
	w.account = lab.Must(rig.NewAccount(t.Context(), w.west.Cluster, "default", "clusterset", "lease", "expose",
		"consul-export"))(t)

	w.consul.Register(payments("10.3.0.1"))
	for _, pod := range []lab.Pod{
		{Name: "cart-stable", IP: "10.2.5.1", Labels: map[string]string{"app": "cart", "track": "stable"}},
		{
			Name: "cart-canary", IP: "10.2.5.2", Labels: map[string]string{"app": "cart", "track": "canary"},
			NotReady: true,
		},
		{Name: "orders", IP: "10.2.6.1", Labels: map[string]string{"app": "orders"}},
	} {
		pod.Namespace = shop
		w.west.CreatePod(pod)
	}
	return w
}

func payments(address string) lab.ConsulInstance {
	return lab.ConsulInstance{Service: "pay_ments", ID: address, Address: address, Port: 8443, Tags: []string{"vm"}}
}

// use chooses the binary for all that the test starts from now on.
func (w *world) use(binary string) { w.t.Setenv("LAB_BINARY", binary) }

func (w *world) link(args ...string) lab.Result {
	return w.run(append([]string{"link", "--to-context=west", "--from-context=east", "--server=" + w.toEast.URL},
		args...)...)
}

// run runs a command as someone who has the contexts west and east.
func (w *world) run(args ...string) lab.Result {
	return lab.RunSvcbridge(w.t, lab.Command{
		Args: args,
		Env:  []string{"KUBECONFIG=" + w.west.Kubeconfig + string(os.PathListSeparator) + w.east.Kubeconfig},
	})
}

func secret(t *testing.T, cluster *lab.TestCluster, name string) *corev1.Secret {
	return lab.Must(cluster.Client.CoreV1().Secrets(rig.Namespace).Get(t.Context(), name, metav1.GetOptions{}))(t)
}

// flags are those of `run`, with the Secret of `link` as a kubelet would mount it.
func (w *world) flags(args ...string) []string {
	remotes := w.t.TempDir()
	for name, data := range secret(w.t, w.west, "svcbridge-remotes").Data {
		lab.Check(w.t, os.WriteFile(filepath.Join(remotes, name), data, 0o600))
	}
	controllers := "mirror,clusterset,consul,lease,surrogate,expose"
	if w.format >= 2 {
		controllers += ",external,consul-export"
		args = append([]string{"--dns-server=" + w.dns.Address, "--dns-period=1s"}, args...)
	}
	return append([]string{
		"--kubeconfig=" + w.account.Kubeconfig, "--cluster-name=west", "--remote-kubeconfig-dir=" + remotes,
		"--controllers=" + controllers, "--mirror-copy-labels=team",
		"--removal-hold=never", // the fixtures' hold began when they were recorded
		"--consul-address=" + w.consul.URL, "--consul-mode=endpoints", "--consul-tag=vm",
		"--consul-write-namespace=" + shop,
		"--registry-namespace=" + shop,
		"--surrogate-label=track", "--surrogate-suffixes=canary,stable", "--surrogate-tag=split",
		"--surrogate-recover-after=1s",
	}, args...)
}

func (w *world) register(name, address string, args ...string) *lab.Process {
	process := lab.Must(
		lab.StartProcess(lab.Command{Path: lab.Must(lab.Binary(w.t.Context()))(w.t), Args: append([]string{
			"register", name, "--address=" + address, "--port=8443", "--ttl=1h", "--registry-namespace=" + shop,
			"--kubeconfig=" + w.west.Kubeconfig,
		}, args...)}))(w.t)
	w.t.Cleanup(process.Stop)
	return process
}

// populate makes the sources, and has the binary in use store all its kinds of output.
func (w *world) populate() {
	t, export := w.t, lab.WithLabel("svcbridge.io/export", "true")
	if result := w.link(); result.Code != 0 {
		t.Fatal(result.Stderr)
	}
	web := w.east.CreateService(shop, "web", export, lab.DualStack, lab.WithLabel("team", "front"))
	w.east.SetAddresses(web, "10.1.0.1", "10.1.0.2")
	w.east.PutSlice(lab.Slice(web, "web-v6", "fd00:1::1"))
	w.east.SetAddresses(w.east.CreateService(shop, "db", export, lab.Headless), "db-0=10.1.1.1")
	w.east.CreateService(shop, "alias", export, func(s *corev1.Service) {
		s.Spec.Type, s.Spec.ExternalName = corev1.ServiceTypeExternalName, "alias.example"
	})
	for i := range heldCount {
		w.east.SetAddresses(w.east.CreateService(shop, fmt.Sprint("held-", i), export), "10.1.9.1")
	}
	for cluster, network := range map[*lab.TestCluster]string{w.east: "10.1", w.west: "10.2"} {
		cluster.SetAddresses(cluster.CreateService(shop, "search"), network+".2.1")
		lab.Check(t, rig.Export(t.Context(), cluster.Cluster, shop, "search", mcs.ServiceExportSpec{}))
		cluster.SetAddresses(cluster.CreateService(shop, "stock", lab.WithLabel("svcbridge.io/global", "true"),
			lab.WithAnnotation("svcbridge.io/failover", "east,west")), network+".3.1")
	}
	registrants := []*lab.Process{
		w.register("billing", "10.4.0.1", "--tag=zone=a"), w.register("ledger", "10.4.1.1", "--exclusive"),
	}
	w.west.CreateService(shop, "cart", lab.WithSelector("app", "cart"), lab.WithLabel("split", "true"))
	w.west.Kubectl("-n", shop, "create", "deployment", "orders", "--image=app.invalid/orders", "--port=8080")
	w.west.Kubectl("-n", shop, "annotate", "deployment", "orders", "svcbridge.io/expose=http")
	w.west.SetAddresses(w.west.CreateService(shop, "legacy", lab.WithAnnotation("svcbridge.io/expose", "tcp")),
		"10.2.7.1")
	w.west.Kubectl("-n", shop, "create", "configmap", "svcbridge-services",
		`--from-literal=by-hand={"address": "by-hand", "protocol": "tcp", "ports": [8080], "targets": [{"selector": `+
			`"app=orders"}]}`)
	if w.format >= 2 {
		w.addFormat2Sources()
	}

	d := lab.NewDaemon(t, w.flags()...)
	w.awaitAddresses()
	d.Terminate()
	for _, registrant := range registrants {
		registrant.Stop() // SIGKILL leaves the Lease
	}
	for i := range heldCount {
		w.east.DeleteService(shop, fmt.Sprint("held-", i))
		w.east.DeleteSlice(shop, fmt.Sprint("held-", i))
	}
	d = lab.NewDaemon(t, w.flags()...)
	w.awaitSettled(d)
	d.Terminate()
}

func (w *world) awaitAddresses() {
	w.t.Helper()
	for name, addresses := range w.services {
		lab.Eventually(w.t, w.west.HasAddresses(shop, name, addresses...))
	}
	// A twin can have the right addresses before it has its final selector.
	for twin, track := range map[string]string{"cart-canary-fb": "", "cart-stable-fb": "stable"} {
		lab.Eventually(w.t, w.west.HasService(shop, twin, func(s *corev1.Service) error {
			if got := s.Spec.Selector["track"]; got != track {
				return fmt.Errorf("it selects the track %q, want %q", got, track)
			}
			return nil
		}))
	}
}

// awaitSettled waits until the daemon has worked on every Service, and reports
// each as synced or held.
func (w *world) awaitSettled(d *lab.TestDaemon) {
	w.t.Helper()
	lab.Eventually(w.t, func() error {
		var status struct {
			Services []struct{ Name, State, Reason string }
		}
		if err := d.Status(w.t.Context(), &status); err != nil {
			return err
		}
		for _, service := range status.Services {
			want := "synced"
			if slices.Contains(w.services[service.Name], "10.1.9.1") {
				want = "held"
			}
			if _, known := w.services[service.Name]; !known || service.State != want {
				return fmt.Errorf("%+v is unexpected, or is not %s", service, want)
			}
		}
		if len(status.Services) != len(w.services) {
			return fmt.Errorf("the status has %d of %d Services: %+v",
				len(status.Services), len(w.services), status.Services)
		}
		return rig.CheckIdle(context.Background(), d.Daemon, 1)
	})
}
