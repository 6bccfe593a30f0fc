// Package surrogate tests the surrogate controller against Kubernetes' own
// EndpointSlice controller.
package surrogate

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

const (
	switches    = "svcbridge_surrogate_switches_total"
	labelPrefix = "surrogatesvc.nect.com/"
	stableIP    = "10.1.0.1"
	canaryIP    = "10.1.0.2"
)

var cluster *lab.Cluster

func TestMain(m *testing.M) {
	// Without a garbage collector, every removal is the daemon's own work.
	rig.Main(m, func(started []*lab.Cluster) { cluster = started[0] }, lab.ClusterOptions{
		Controllers: []string{"endpointslice"},
	})
}

// site is one test's namespace, with a stable and a canary Pod.
type site struct {
	*lab.TestCluster
	install *rig.Installation
	ns      string
	t       *testing.T
}

func newSite(t *testing.T) *site {
	t.Parallel()
	c := cluster.For(t)
	s := &site{TestCluster: c, install: rig.New(t, c), ns: lab.NewNamespace(c), t: t}
	s.pod("stable", "stable", stableIP, "")
	s.pod("canary", "canary", canaryIP, "")
	return s
}

func (s *site) pod(name, track, ip, secondIP string) {
	s.CreatePod(lab.Pod{
		Namespace: s.ns, Name: name, IP: ip, SecondIP: secondIP,
		Labels: map[string]string{"app": "web", "track": track},
	})
}

func (s *site) origin(name string, edits ...lab.ServiceEdit) *corev1.Service {
	return s.CreateService(s.ns, name,
		append([]lab.ServiceEdit{lab.WithSelector("app", "web"), lab.WithLabel("split", "")}, edits...)...)
}

func (s *site) start(args ...string) *lab.TestDaemon {
	return s.install.Start(slices.Concat([]string{
		"--controllers=surrogate", "--watch-namespace=" + s.ns, "--surrogate-label=track",
		"--surrogate-suffixes=canary=c,stable", "--surrogate-tag=split", "--surrogate-recover-after=100ms",
	}, args)...)
}

func (s *site) await(conditions ...func() error) {
	s.t.Helper()
	for _, condition := range conditions {
		lab.Eventually(s.t, condition)
	}
}

func (s *site) leadsTo(service string, addresses ...string) func() error {
	return s.HasAddresses(s.ns, service, addresses...)
}

func (s *site) selects(service, selector string) func() error {
	return s.HasService(s.ns, service, func(svc *corev1.Service) error {
		if got := labels.FormatLabels(svc.Spec.Selector); got != selector {
			return fmt.Errorf("%s selects %s, want %s", service, got, selector)
		}
		return nil
	})
}
