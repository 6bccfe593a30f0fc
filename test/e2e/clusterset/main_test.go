// Package clusterset tests the clusterset controller on three real clusters.
package clusterset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var shared []*lab.Cluster

var installCRDs = sync.OnceValue(func() error {
	for _, cluster := range shared {
		if err := rig.InstallMCS(context.Background(), cluster); err != nil {
			return err
		}
	}
	return nil
})

func TestMain(m *testing.M) {
	rig.Main(m, func(clusters []*lab.Cluster) { shared = clusters },
		lab.ClusterOptions{Name: "west"}, lab.ClusterOptions{Name: "east"}, lab.ClusterOptions{Name: "north"})
}

var global = lab.WithLabel("svcbridge.io/global", "true")

func failover(order string) lab.ServiceEdit {
	return lab.WithAnnotation("svcbridge.io/failover", order)
}

func inPlace(mode string) lab.ServiceEdit {
	return lab.WithAnnotation("svcbridge.io/remote-endpoints", mode)
}

// world is one test's namespace in the three clusters. No selector narrows
// ServiceExports, so each test's daemons are confined to it.
type world struct {
	t                 *testing.T
	ns                string
	west, east, north *lab.TestCluster
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	lab.Check(t, installCRDs())
	w := &world{t: t, west: shared[0].For(t), east: shared[1].For(t), north: shared[2].For(t)}
	w.ns = lab.NewNamespace(w.west, w.east, w.north)
	return w
}

// site is an installation, with a link to each of its remotes.
type site struct {
	*rig.Installation
	links map[string]*lab.TestLink
	args  []string
}

func (w *world) install(home *lab.TestCluster, remotes ...*lab.TestCluster) *site {
	s := &site{
		Installation: rig.New(w.t, home, "clusterset"),
		links:        map[string]*lab.TestLink{},
		args:         []string{"--controllers=clusterset", "--cluster-name=" + home.Name, "--watch-namespace=" + w.ns},
	}
	for _, remote := range remotes {
		s.links[remote.Name] = remote.NewLink(rig.Reader(remote))
	}
	return s
}

func (s *site) flags() []string {
	flags := slices.Clone(s.args)
	for name, link := range s.links {
		flags = append(flags, "--remote-kubeconfig="+name+"="+link.Kubeconfig)
	}
	return flags
}

func (s *site) start(args ...string) *lab.TestDaemon { return s.Start(append(s.flags(), args...)...) }

func (w *world) prune(s *site, scope string) {
	w.t.Helper()
	if result := lab.Svcbridge(w.t, "prune", scope, "--yes", "--instance="+s.Name,
		"--kubeconfig="+s.Cluster.Kubeconfig); result.Code != 0 {
		w.t.Fatalf("prune %s: %+v", scope, result)
	}
}

// serve creates a Service whose one endpoint is in place before it.
func (w *world) serve(cluster *lab.TestCluster, name, address string, edits ...lab.ServiceEdit) *corev1.Service {
	return cluster.CreateServing(w.ns, name, []string{address}, edits...)
}

func (w *world) export(cluster *lab.TestCluster, name string, spec mcs.ServiceExportSpec) {
	w.t.Helper()
	lab.Check(w.t, rig.Export(w.t.Context(), cluster.Cluster, w.ns, name, spec))
}

func (w *world) unexport(cluster *lab.TestCluster, name string) {
	w.t.Helper()
	lab.Check(w.t, rig.MCS(cluster.Cluster).ServiceExports(w.ns).Delete(w.t.Context(), name, metav1.DeleteOptions{}))
}

// leadsTo is the condition that a merged Service in west has these addresses.
func (w *world) leadsTo(name string, addresses ...string) func() error {
	return w.west.HasAddresses(w.ns, name+"-global", addresses...)
}

// importLeadsTo is the condition that the slices of a ServiceImport in west have these addresses.
func (w *world) importLeadsTo(name string, addresses ...string) func() error {
	return func() error {
		got, err := w.west.ReadyAddresses(w.t.Context(), w.ns, "import."+name)
		return errors.Join(err, equal(strings.Join(got, " "), strings.Join(addresses, " ")))
	}
}

func (w *world) origin(name string) string { return "local/" + w.ns + "/" + name }

func (w *world) hasState(daemon *lab.TestDaemon, name string, state plan.State, checks ...rig.RowCheck) func() error {
	return rig.HasRow(daemon, w.origin(name), state, checks...)
}

func (w *world) getImport(cluster *lab.TestCluster, name string) (*mcs.ServiceImport, error) {
	return rig.MCS(cluster.Cluster).ServiceImports(w.ns).Get(w.t.Context(), name, metav1.GetOptions{})
}

// imports is the condition that a ServiceImport reads like
// "ClusterSetIP http:80 from east,west".
func (w *world) imports(cluster *lab.TestCluster, name, want string) func() error {
	return func() error {
		imported, err := w.getImport(cluster, name)
		if err != nil {
			return err
		}
		var ports, clusters []string
		for _, port := range imported.Spec.Ports {
			ports = append(ports, fmt.Sprintf("%s:%d", port.Name, port.Port))
		}
		for _, status := range imported.Status.Clusters {
			clusters = append(clusters, status.Cluster)
		}
		return equal(fmt.Sprintf("%s %s from %s",
			imported.Spec.Type, strings.Join(ports, ","), strings.Join(clusters, ",")), want)
	}
}

func (w *world) hasNoImport(cluster *lab.TestCluster, name string) func() error {
	return func() error {
		if _, err := w.getImport(cluster, name); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the ServiceImport %s in %s is not gone: %w", name, cluster.Name, err)
		}
		return nil
	}
}

// hasCondition is the condition that an export's reads like "False NoService".
func (w *world) hasCondition(cluster *lab.TestCluster, name, kind, want string) func() error {
	return func() error {
		export, err := rig.MCS(cluster.Cluster).ServiceExports(w.ns).Get(w.t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		condition := apimeta.FindStatusCondition(export.Status.Conditions, kind)
		if condition == nil {
			return fmt.Errorf("the export in %s has no condition %s", cluster.Name, kind)
		}
		return equal(string(condition.Status)+" "+condition.Reason, want)
	}
}

func equal[T any](got, want T) error {
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("(-want +got):\n%s", diff)
	}
	return nil
}
