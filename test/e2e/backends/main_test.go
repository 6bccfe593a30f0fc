// Package backends tests the backends controller on real API servers. test/e2e/pods sends the requests.
package backends

import (
	"fmt"
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var shared []*lab.Cluster

func TestMain(m *testing.M) {
	rig.Main(m, func(clusters []*lab.Cluster) { shared = clusters },
		lab.ClusterOptions{Name: "west", Controllers: []string{"endpoint", "endpointslice", "endpointslicemirroring"}},
		lab.ClusterOptions{Name: "east"})
}

const annotation = "svcbridge.io/backends"

var exported = lab.WithLabel(meta.LabelExport, "true")

func backends(weights string) lab.ServiceEdit { return lab.WithAnnotation(annotation, weights) }

func withoutBackends(svc *corev1.Service) { delete(svc.Annotations, annotation) }

// addresses returns 10.N.0.1 and those that follow it.
func addresses(network, count int) (list []string) {
	for n := range count {
		list = append(list, fmt.Sprintf("10.%d.0.%d", network, n+1))
	}
	return list
}

// site is one test's namespace in both clusters, with a daemon in west that reads east.
type site struct {
	*rig.Installation
	t          *testing.T
	ns         string
	west, east *lab.TestCluster
	toEast     *lab.TestLink
	daemon     *lab.TestDaemon
	// netns holds the daemon. One that probes or checks paths must have it.
	netns *lab.Netns
	flags []string
}

func newSite(t *testing.T, components ...string) *site {
	t.Parallel()
	s := &site{t: t, west: shared[0].For(t), east: shared[1].For(t)}
	s.Installation, s.ns = rig.New(t, s.west, components...), lab.NewNamespace(s.west, s.east)
	s.toEast = s.east.NewLink(rig.Reader(s.east))
	s.flags = []string{
		"--leader-elect=false", "--watch-namespace=" + s.ns, "--controllers=mirror,backends",
		"--remote-kubeconfig=east=" + s.toEast.Kubeconfig,
	}
	return s
}

// start replaces the daemon with one that has further flags.
func (s *site) start(flags ...string) {
	if s.daemon != nil {
		s.daemon.Terminate()
	}
	s.flags = append(s.flags, flags...)
	s.daemon = lab.LaunchDaemon(s.t, lab.DaemonOptions{Args: s.Args(s.flags...), Netns: s.netns})
	s.daemon.WaitReady()
}

// startWithTen gives web the backends web-local and web-east, which have ten endpoints each.
func (s *site) startWithTen(weights string, flags ...string) {
	s.west.CreateServing(s.ns, "web-local", addresses(1, 10))
	s.east.CreateServing(s.ns, "web", addresses(2, 10), exported)
	s.west.CreateService(s.ns, "web", backends(weights))
	s.start(flags...)
}

func (s *site) setWeights(weights string) { s.west.EditService(s.ns, "web", backends(weights)) }

// run runs a subcommand with the daemon's flags, and expects an exit code and texts.
func (s *site) run(command string, code int, texts ...string) {
	s.t.Helper()
	lab.Expect(s.t, lab.RunSvcbridge(s.t, lab.Command{
		Args: append([]string{command}, s.Args(s.flags...)...), Netns: s.netns,
	}), code, texts...)
}

// counts has the number of web's ready endpoints for each backend. "" stands for the slices of others.
type counts map[string]int

func (s *site) expect(want counts) {
	s.t.Helper()
	lab.Eventually(s.t, func() error {
		got := counts{}
		for _, slice := range s.west.Slices(s.ns, "web") {
			for _, e := range slice.Endpoints {
				if meta.IsReady(e) {
					got[slice.Labels[meta.LabelBackend]]++
				}
			}
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("web has these ready endpoints: %v, want %v", got, want)
		}
		return nil
	})
}

func (s *site) origin() string { return "local/" + s.ns + "/web" }

func (s *site) expectState(state plan.State, checks ...rig.RowCheck) {
	s.t.Helper()
	lab.Eventually(s.t, rig.HasRow(s.daemon, s.origin(), state, checks...))
}

// explain runs as a user who knows the daemon's flags.
func (s *site) explain(code int, flags []string, texts ...string) {
	s.t.Helper()
	args := []string{
		"explain", s.ns + "/web", "--kubeconfig=" + s.west.Kubeconfig, "--contexts=west", "--instance=" + s.Name,
		"--controllers=backends",
	}
	lab.Expect(s.t, lab.RunSvcbridge(s.t, lab.Command{Args: append(args, flags...), Netns: s.netns}), code, texts...)
}

func (s *site) prune(args ...string) lab.Result {
	return lab.Svcbridge(s.t,
		append([]string{"prune", "--kubeconfig=" + s.west.Kubeconfig, "--instance=" + s.Name}, args...)...)
}
