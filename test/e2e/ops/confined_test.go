package ops

import (
	"testing"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestTheNamespacedOverlaysRolesSuffice(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.west.ApplyYAML(read(t, lab.RepoPath(t, "manifests/overlays/namespaced/rbac.yaml")))
	s.west.Kubectl("create", "rolebinding", s.Name, "-n", rig.Namespace, "--role=svcbridge",
		"--serviceaccount="+rig.Namespace+":"+s.Account.Name)
	s.west.Kubectl("delete", "clusterrolebinding", lab.BindingName(s.Account, "svcbridge"))
	s.export("web", "10.1.0.1")
	s.connect()
	confined := []string{"--watch-namespace=" + rig.Namespace, "--mirror-namespace=" + rig.Namespace, "--leader-elect"}
	lab.Eventually(t, func() error {
		return contains(s.check().Stdout, "watch, create, update, delete services cluster-wide")
	})
	expect(t, s.check(confined...), 0)

	d := s.start(confined...)
	mirror := meta.FlatName("east", s.ns, "web")
	lab.Eventually(t, s.west.HasAddresses(rig.Namespace, mirror, "10.1.0.1"))
	lab.Eventually(t, rig.HasState(d, s.origin("web"), plan.StateSynced))
	d.Terminate()

	expect(t, s.prune("--all"), 1, "forbidden", "-n")
	expect(t, s.prune("--all", "--yes", "-n", rig.Namespace), 0, mirror)
	lab.Check(t, s.west.HasNoService(rig.Namespace, mirror)())
}
