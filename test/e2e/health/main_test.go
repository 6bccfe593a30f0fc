// Package health tests that the daemon never calls a wrong state healthy, under
// faults that leave its watches looking fine.
package health

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var shared []*lab.Cluster

func TestMain(m *testing.M) {
	// Most tests wait for a time-out, and shouldn't hold up the others.
	_ = flag.Set("test.parallel", "8")
	rig.Main(m, func(clusters []*lab.Cluster) { shared = clusters },
		lab.ClusterOptions{Name: "west"}, lab.ClusterOptions{Name: "east"}, lab.ClusterOptions{Name: "north"})
}

// site is one installation in west, and a namespace of its own in both clusters.
type site struct {
	*rig.Installation
	t          *testing.T
	west, east *lab.TestCluster
	ns         string
	reader     *lab.Account
}

func newSite(t *testing.T, components ...string) *site {
	t.Parallel()
	return newSiteIn(t, shared[0].For(t), shared[1].For(t), components...)
}

func newSiteIn(t *testing.T, west, east *lab.TestCluster, components ...string) *site {
	return &site{
		Installation: rig.New(t, west, components...), t: t, west: west, east: east, ns: lab.NewNamespace(west, east),
		reader: rig.Reader(east),
	}
}

// ownCluster starts a control plane that a test may stop or restore.
func ownCluster(t *testing.T, name string) *lab.TestCluster {
	cluster := lab.NewCluster(t, lab.ClusterOptions{Name: name})
	lab.Check(t, rig.Install(t.Context(), cluster.Cluster))
	return cluster
}

// flags confine a daemon to the site's namespace, and give it a remote called east.
func (s *site) flags(east string, args ...string) []string {
	return append([]string{"--watch-namespace=" + s.ns, "--remote-kubeconfig=east=" + east}, args...)
}

func (s *site) start(east string, args ...string) *lab.TestDaemon {
	return s.Start(s.flags(east, args...)...)
}

var (
	exported = lab.WithLabel("svcbridge.io/export", "true")
	global   = lab.WithLabel("svcbridge.io/global", "true")
)

// serve creates a Service whose endpoints are in place before it.
func (s *site) serve(cluster *lab.TestCluster, name, address string, edits ...lab.ServiceEdit) *corev1.Service {
	cluster.SetAddresses(lab.Service(s.ns, name), address)
	return cluster.CreateService(s.ns, name, edits...)
}

func (s *site) await(conditions ...func() error) {
	s.t.Helper()
	for _, condition := range conditions {
		lab.Eventually(s.t, condition)
	}
}

func (s *site) leadsTo(name string, addresses ...string) func() error {
	return s.west.HasAddresses(s.ns, name, addresses...)
}

func (s *site) hasState(d *lab.TestDaemon, source, name string, state plan.State, checks ...rig.RowCheck) func() error {
	return rig.HasRow(d, source+"/"+s.ns+"/"+name, state, checks...)
}

func isHealthy(d *lab.TestDaemon, source string) func() error {
	return d.HasMetric(1, "svcbridge_source_healthy", "source="+source)
}

// isUnhealthy is the condition that a source is unhealthy, with the texts in its reason.
func (s *site) isUnhealthy(d *lab.TestDaemon, source string, texts ...string) func() error {
	return func() error {
		status, err := rig.Status(s.t.Context(), d.Daemon)
		if err == nil && !slices.ContainsFunc(status.Sources, func(found report.SourceStatus) bool {
			return found.Name == source && !found.Healthy && contains(found.Reason, texts...) == nil
		}) {
			err = fmt.Errorf("%s is not unhealthy with %q: %+v", source, texts, status.Sources)
		}
		return err
	}
}

func contains(output string, texts ...string) error {
	for _, text := range texts {
		if !strings.Contains(output, text) {
			return fmt.Errorf("%q is missing from:\n%s", text, output)
		}
	}
	return nil
}
