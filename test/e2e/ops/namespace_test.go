package ops

import (
	"fmt"
	"testing"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestMissingWatchNamespaceBlocksItsServices(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.ns = lab.NewNamespace(s.east)
	s.export("web", "10.1.0.1")
	s.connect()
	d := s.start("--watch-namespace=" + s.ns)
	lab.Eventually(t, rig.HasRow(d, s.origin("web"), plan.StateBlocked, rig.Problem("NamespaceMissing", s.ns)))
	lab.Eventually(t, d.HasLogged("NamespaceMissing", s.origin("web")))

	s.west.CreateNamespace(s.ns)
	s.mirrors("web", "10.1.0.1")
	lab.Eventually(t, rig.HasState(d, s.origin("web"), plan.StateSynced))
}

func TestMissingWatchNamespaceIsReportedWithNothingToWrite(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.connect()
	missing := lab.UniqueName("typo")
	confined := "--watch-namespace=" + missing
	expect(t, s.check(confined), 1, missing, "create it")
	expect(t, s.check(confined, "--kubeconfig="+s.west.Kubeconfig), 1, missing, "create it")
	d := s.start(confined)
	lab.Eventually(t, rig.HasRow(d, "local/"+missing, plan.StateBlocked, rig.Problem("NamespaceMissing", missing)))
	lab.Eventually(t, d.HasLogged("NamespaceMissing", missing))

	s.west.CreateNamespace(missing)
	expect(t, s.check(confined), 0)
	lab.Eventually(t, func() error {
		status, err := rig.Status(t.Context(), d.Daemon)
		if err == nil && len(status.Services) > 0 {
			return fmt.Errorf("the status still has %+v", status.Services)
		}
		return err
	})
}

func TestMissingWatchNamespaceIsCreatedOnRequest(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Installation, s.ns = rig.New(t, s.west, "create-namespaces"), lab.NewNamespace(s.east)
	s.export("web", "10.1.0.1")
	s.connect()
	s.start("--watch-namespace="+s.ns, "--create-namespaces")
	s.mirrors("web", "10.1.0.1")
}
