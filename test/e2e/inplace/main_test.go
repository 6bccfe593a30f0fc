// Package inplace tests failover in place, drains, the choice of what crosses, the removal
// delay and zone hints.
package inplace

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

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
	exported = lab.WithLabel(meta.LabelExport, "true")
	global   = lab.WithLabel("svcbridge.io/global", "true")
	standby  = lab.WithAnnotation("svcbridge.io/remote-endpoints", "standby")
	active   = lab.WithAnnotation("svcbridge.io/remote-endpoints", "active")
)

func withoutAnnotations(s *corev1.Service) { clear(s.Annotations) }

// site is a daemon in one cluster that reads another, confined to one namespace.
type site struct {
	*rig.Installation
	t          *testing.T
	ns         string
	home, away *lab.TestCluster
	link       *lab.TestLink
	daemon     *lab.TestDaemon
	args       []string
}

func newSite(t *testing.T, home, away *lab.TestCluster, ns string) *site {
	s := &site{
		Installation: rig.New(t, home, "clusterset", "zone-hints"), t: t, ns: ns, home: home, away: away,
		link: away.NewLink(rig.Reader(away)),
	}
	s.args = []string{"--controllers=clusterset,mirror", "--cluster-name=" + home.Name, "--failback-after=0",
		"--watch-namespace=" + ns, "--remote-kubeconfig=" + away.Name + "=" + s.link.Kubeconfig}
	return s
}

func sharedSite(t *testing.T) *site {
	t.Parallel()
	west, east := shared[0].For(t), shared[1].For(t)
	return newSite(t, west, east, lab.NewNamespace(west, east))
}

// start replaces the daemon with one that has further flags.
func (s *site) start(args ...string) {
	if s.daemon != nil {
		s.daemon.Stop()
	}
	s.daemon = s.Start(slices.Concat(s.args, args)...)
}

// serve creates a Service whose endpoints are in place before it.
func (s *site) serve(cluster *lab.TestCluster, name, address string, edits ...lab.ServiceEdit) *corev1.Service {
	return cluster.CreateServing(s.ns, name, []string{address}, edits...)
}

// expect waits until a Service at home has exactly these endpoints. One that is not ready
// reads like "10.1.0.1 standby" if it is serving and terminating, and else "10.1.0.1 off".
func (s *site) expect(name string, want ...string) {
	s.t.Helper()
	lab.Eventually(s.t, s.has(name, want...))
}

func (s *site) has(name string, want ...string) func() error {
	return func() error {
		var got []string
		all, err := s.home.Cluster.Slices(s.t.Context(), s.ns, name)
		for _, slice := range all {
			for _, e := range slice.Endpoints {
				switch {
				case meta.IsReady(e):
					got = append(got, e.Addresses[0])
				case ptr.Deref(e.Conditions.Serving, false) && ptr.Deref(e.Conditions.Terminating, false):
					got = append(got, e.Addresses[0]+" standby")
				default:
					got = append(got, e.Addresses[0]+" off")
				}
			}
		}
		slices.Sort(got)
		if err == nil && !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("%s in %s has %q, want %q", name, s.home.Name, got, want)
		}
		return err
	}
}

func (s *site) expectState(source, name string, state plan.State, checks ...rig.RowCheck) {
	s.t.Helper()
	lab.Eventually(s.t, rig.HasRow(s.daemon, source+"/"+s.ns+"/"+name, state, checks...))
}

func (s *site) verify(code int, args ...string) {
	s.t.Helper()
	run(s.t, code, nil, slices.Concat([]string{"verify"}, s.Args(s.args...), args)...)
}

func (s *site) prune(scope string) {
	s.t.Helper()
	run(s.t, 0, nil, "prune", scope, "--yes", "--instance="+s.Name, "--kubeconfig="+s.home.Kubeconfig)
}

// run runs svcbridge, and expects an exit code and texts in its output.
func run(t *testing.T, code int, texts []string, args ...string) string {
	t.Helper()
	return lab.Expect(t, lab.Svcbridge(t, args...), code, texts...).Stdout
}
