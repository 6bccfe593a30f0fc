// Package addresses tests load balancers, node ports, host names and probes.
package addresses

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var shared []*lab.Cluster

func TestMain(m *testing.M) {
	rig.Main(m, func(clusters []*lab.Cluster) { shared = clusters }, lab.ClusterOptions{Name: "west"},
		lab.ClusterOptions{Name: "east"})
}

var (
	exported     = lab.WithLabel(meta.LabelExport, "true")
	global       = lab.WithLabel("svcbridge.io/global", "true")
	loadBalancer = lab.WithType(corev1.ServiceTypeLoadBalancer)
	nodePort     = lab.WithType(corev1.ServiceTypeNodePort)
)

func hosts(text string) lab.ServiceEdit { return lab.WithAnnotation("svcbridge.io/hosts", text) }

// world is one test's namespace in both clusters, with a daemon in west that is confined to it.
type world struct {
	*rig.Installation
	t          *testing.T
	ns         string
	west, east *lab.TestCluster
	reader     *lab.Account
	dns        *lab.DNS
	daemon     *lab.TestDaemon
	// netns holds the daemon and its name server. A daemon that probes must have one.
	netns *lab.Netns
	args  []string
}

func newWorld(t *testing.T, west, east *lab.TestCluster, netns *lab.Netns) *world {
	w := &world{
		Installation: rig.New(t, west, "clusterset"), t: t, west: west, east: east, reader: rig.Reader(east),
		dns: lab.NewDNS(t, netns), netns: netns,
	}
	w.ns = lab.NewNamespace(west, east)
	w.args = []string{"--leader-elect=false", "--watch-namespace=" + w.ns}
	return w
}

func sharedWorld(t *testing.T) *world {
	t.Parallel()
	return newWorld(t, shared[0].For(t), shared[1].For(t), nil)
}

// ownCluster is for a test whose Nodes no other may see.
func ownCluster(t *testing.T, name string) *lab.TestCluster {
	cluster := lab.NewCluster(t, lab.ClusterOptions{Name: name, IPv4Only: true})
	lab.Check(t, rig.Install(t.Context(), cluster.Cluster))
	return cluster
}

// readEast turns on the controllers that read remotes.
func (w *world) readEast(mode string) {
	w.args = append(w.args, "--controllers=mirror,clusterset", "--cluster-name=west", "--failback-after=0",
		"--remote-kubeconfig=east="+w.reader.Kubeconfig, "--remote-addresses="+mode)
}

func (w *world) grantNodes() {
	w.east.Grant(w.reader, "", rig.NodeReaderRole)
}

// start replaces the daemon with one that has further flags.
func (w *world) start(args ...string) {
	if w.daemon != nil {
		w.daemon.Terminate()
	}
	w.args = append(w.args, args...)
	// The daemon refuses these flags where it would resolve no name.
	if resolves := regexp.MustCompile(`(?i)--(controllers|remote-addresses)=\S*external`); slices.ContainsFunc(w.args,
		resolves.MatchString) {
		w.args = append(w.args, "--dns-server="+w.dns.Address, "--dns-period=200ms")
	}
	w.daemon = lab.LaunchDaemon(w.t, lab.DaemonOptions{Args: w.Args(w.args...), Netns: w.netns})
	w.daemon.WaitReady()
}

// run runs a subcommand with the daemon's flags, and expects an exit code and texts.
func (w *world) run(command string, code int, texts ...string) {
	w.t.Helper()
	lab.Expect(w.t, lab.RunSvcbridge(w.t, lab.Command{
		Args: append([]string{command}, w.Args(w.args...)...), Netns: w.netns,
	}), code, texts...)
}

// routesTo is the condition that a Service in west has exactly these ready endpoints, as "ip:port".
func (w *world) routesTo(name string, want ...string) {
	w.t.Helper()
	lab.Eventually(w.t, w.hasRoutes(name, want...))
}

func (w *world) hasRoutes(name string, want ...string) func() error {
	return func() error {
		var got []string
		all, err := w.west.Cluster.Slices(w.t.Context(), w.ns, name)
		for _, slice := range all {
			for _, e := range slice.Endpoints {
				for _, port := range slice.Ports {
					if meta.IsReady(e) {
						got = append(got, fmt.Sprintf("%s:%d", e.Addresses[0], *port.Port))
					}
				}
			}
		}
		slices.Sort(got)
		if err == nil && !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("%s leads to %v, want %v", name, got, want)
		}
		return err
	}
}

func (w *world) expectState(source, name string, state plan.State, checks ...rig.RowCheck) {
	w.t.Helper()
	lab.Eventually(w.t, rig.HasRow(w.daemon, source+"/"+w.ns+"/"+name, state, checks...))
}

// awaitLookups waits until a name has been resolved some more times.
func (w *world) awaitLookups(name string) {
	w.t.Helper()
	want := w.dns.Queries(name) + 5
	lab.Eventually(w.t, func() error {
		if got := w.dns.Queries(name); got < want {
			return fmt.Errorf("%s was asked for %d times, want %d", name, got, want)
		}
		return nil
	})
}
