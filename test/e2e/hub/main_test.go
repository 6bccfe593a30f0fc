// Package hub_test runs daemons that exchange their Services through a real API server as their hub.
package hub_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var clusters []*lab.Cluster

func TestMain(m *testing.M) {
	// The tests mostly wait for heartbeats.
	_ = flag.Set("test.parallel", "6")
	rig.Main(m, func(started []*lab.Cluster) { clusters = started },
		lab.ClusterOptions{Name: "west"}, lab.ClusterOptions{Name: "east"}, lab.ClusterOptions{Name: "north"})
}

// scene has two members with names of its own. East exports from one namespace, and west imports that. North
// is their hub, unless the test needs one to itself.
type scene struct {
	t          *testing.T
	ns         string
	hub        *lab.TestCluster
	west, east *member
}

type member struct {
	*rig.Installation
	scene *scene
	name  string
	// onHub is the member's account, and kubeconfig the file that its daemons get.
	onHub      *lab.Account
	kubeconfig string
}

func newScene(t *testing.T) *scene {
	t.Helper()
	t.Parallel()
	return newSceneOn(t, clusters[2].For(t))
}

func newSceneWithOwnHub(t *testing.T, controllers ...string) *scene {
	t.Helper()
	t.Parallel()
	return newSceneOn(t, lab.NewCluster(t, lab.ClusterOptions{Name: "hub", Controllers: controllers}))
}

func newSceneOn(t *testing.T, server *lab.TestCluster) *scene {
	t.Helper()
	s := &scene{t: t, hub: server}
	s.west, s.east = s.enrol(clusters[0].For(t)), s.enrol(clusters[1].For(t))
	s.ns = lab.NewNamespace(s.west.Cluster, s.east.Cluster)
	return s
}

func (s *scene) enrol(cluster *lab.TestCluster) *member {
	s.t.Helper()
	m := &member{
		Installation: rig.New(s.t, cluster, "clusterset", "hub-nodes"), scene: s, name: lab.UniqueName(cluster.Name),
	}
	m.onHub = lab.Must(rig.Enrol(s.t.Context(), s.hub.Cluster, m.name))(s.t)
	m.kubeconfig = m.onHub.Kubeconfig
	// A member that stayed would fill the logs of the later tests. It may have left already.
	s.t.Cleanup(func() {
		_ = s.hub.Client.CoreV1().ServiceAccounts(hub.Namespace).
			Delete(context.Background(), hub.AccountOf(m.name), metav1.DeleteOptions{})
	})
	return m
}

// args confine a daemon to the scene's namespace, since the clusters are shared.
func (m *member) args(more ...string) []string {
	return slices.Concat([]string{
		"--controllers=mirror,clusterset", "--cluster-name=" + m.name, "--watch-namespace=" + m.scene.ns,
		"--hub-kubeconfig=" + m.kubeconfig, "--path-check=false",
	}, more)
}

func (m *member) start(more ...string) *lab.TestDaemon {
	m.scene.t.Helper()
	return m.Start(m.args(more...)...)
}

func (m *member) run(command string, more ...string) lab.Result {
	m.scene.t.Helper()
	return lab.Svcbridge(m.scene.t, append([]string{command}, m.Args(m.args(more...)...)...)...)
}

// viaLink puts a link between the member's next daemons and the hub.
func (m *member) viaLink() *lab.TestLink {
	link := m.scene.hub.NewLink(m.onHub)
	m.kubeconfig = link.Kubeconfig
	return link
}

// records is the administrator's client for the member's namespace on the hub.
func (m *member) records() typedcorev1.PodTemplateInterface {
	return m.scene.hub.Client.CoreV1().PodTemplates(hub.NamespaceOf(m.name))
}

func (m *member) stored() []corev1.PodTemplate {
	m.scene.t.Helper()
	return lab.Must(m.records().List(m.scene.t.Context(), metav1.ListOptions{}))(m.scene.t).Items
}

func (m *member) hasRecords(want int) func() error {
	return func() error {
		if count := len(m.stored()); count != want {
			return fmt.Errorf("the hub has %d records of %s, want %d", count, m.name, want)
		}
		return nil
	}
}

// startWide starts a daemon that sees all namespaces. It only mirrors, since clusterset would merge the other
// tests' Services.
func (m *member) startWide(imports string) *lab.TestDaemon {
	m.scene.t.Helper()
	return m.Start("--cluster-name="+m.name, "--hub-kubeconfig="+m.kubeconfig, "--import-namespaces="+imports)
}

var (
	mirrored = lab.WithLabel(meta.LabelExport, "true")
	merged   = lab.WithLabel(meta.LabelJoin, "true")
)

// export makes a Service in east that is both mirrored and merged.
func (s *scene) export(name string, addresses ...string) *corev1.Service {
	s.t.Helper()
	return s.east.Cluster.CreateServing(s.ns, name, addresses, mirrored, merged)
}

func (s *scene) mirrorName(name string) string { return name + "-" + s.east.name }

func (s *scene) origin(name string) string { return s.east.name + "/" + s.ns + "/" + name }

func (s *scene) await(conditions ...func() error) {
	s.t.Helper()
	for _, condition := range conditions {
		lab.Eventually(s.t, condition)
	}
}

func all(conditions ...func() error) func() error {
	return func() error {
		for _, condition := range conditions {
			if err := condition(); err != nil {
				return err
			}
		}
		return nil
	}
}

// imports is the condition that both the mirror and the merged Service of a name have these addresses.
func (s *scene) imports(name string, addresses ...string) func() error {
	west := s.west.Cluster
	return all(west.HasAddresses(s.ns, s.mirrorName(name), addresses...),
		west.HasAddresses(s.ns, name+"-global", addresses...))
}

func (s *scene) lacks(name string) func() error {
	west := s.west.Cluster
	return all(west.HasNoService(s.ns, s.mirrorName(name)), west.HasNoService(s.ns, name+"-global"))
}

// hasSource is the condition that a daemon's status has a source that passes a check.
func hasSource(daemon *lab.TestDaemon, name, what string, check func(report.SourceStatus) bool) func() error {
	return func() error {
		status, err := rig.Status(context.Background(), daemon.Daemon)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(status.Sources, func(source report.SourceStatus) bool { return source.Name == name })
		if i < 0 {
			return fmt.Errorf("the status has no source %s", name)
		}
		if !check(status.Sources[i]) {
			return fmt.Errorf("the source should be %s: %+v", what, status.Sources[i])
		}
		return nil
	}
}

func isHealthy(daemon *lab.TestDaemon, name string) func() error {
	return hasSource(daemon, name, "healthy", func(source report.SourceStatus) bool { return source.Healthy })
}

func isUnhealthy(daemon *lab.TestDaemon, name, reason string) func() error {
	return hasSource(daemon, name, "unhealthy for "+reason, func(source report.SourceStatus) bool {
		return !source.Healthy && !source.Orphaned && strings.Contains(source.Reason, reason)
	})
}

func warns(daemon *lab.TestDaemon, name, text string) func() error {
	return hasSource(daemon, name, "warned of for "+text, func(source report.SourceStatus) bool {
		return strings.Contains(strings.Join(source.Warnings, "\n"), text)
	})
}
