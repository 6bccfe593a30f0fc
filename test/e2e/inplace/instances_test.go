package inplace

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
)

// sliceVersions lists the names and resource versions of the slices that the site's instance has in a Service.
func (s *site) sliceVersions(service string) (versions []string) {
	for _, slice := range s.home.Slices(s.ns, service) {
		if meta.IsOwnedBy(&slice, s.Name) {
			versions = append(versions, slice.Name+"@"+slice.ResourceVersion)
		}
	}
	slices.Sort(versions)
	return versions
}

func TestTwoInstancesAttachSlicesToOneService(t *testing.T) {
	first := sharedSite(t)
	second := newSite(t, first.home, first.away, first.ns)
	const controllers = "--controllers=clusterset,external"
	first.serve(first.home, "web", "10.2.0.1", active)
	remote := first.serve(first.away, "web", "10.1.0.1", global)
	first.home.CreateService(first.ns, "db", lab.WithAnnotation("svcbridge.io/hosts", "192.0.2.1"))
	versions := func() []string { return append(first.sliceVersions("web"), first.sliceVersions("db")...) }
	first.start(controllers)
	first.expect("web", "10.2.0.1", "10.1.0.1")
	first.expect("db", "192.0.2.1")
	before := versions()

	second.start(controllers)
	first.expect("db", "192.0.2.1", "192.0.2.1")
	first.expect("web", "10.2.0.1", "10.1.0.1", "10.1.0.1")
	second.expectState("local", "db", plan.StateSynced)
	if diff := cmp.Diff(before, versions()); diff != "" || len(before) != 2 {
		t.Errorf("the first instance's slices %q have changed:\n%s", before, diff)
	}

	t.Log("each keeps its own slices current, and removes only those")
	first.away.SetAddresses(remote, "10.1.0.2")
	first.expect("web", "10.2.0.1", "10.1.0.2", "10.1.0.2")
	first.daemon.Stop()
	first.prune("--all")
	first.expect("web", "10.2.0.1", "10.1.0.2")
	first.expect("db", "192.0.2.1")
	run(t, 0, nil, slices.Concat([]string{"verify"},
		second.Args("--controllers=external", "--watch-namespace="+second.ns))...)
}
