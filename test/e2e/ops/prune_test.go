package ops

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/mcs-api/config/crd"

	"github.com/svcbridge/svcbridge/cli/prune"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func (s *site) prune(args ...string) lab.Result {
	return lab.Svcbridge(s.t, append([]string{"prune"}, s.Args(args...)...)...)
}

func TestPruneHeld(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.export("kept", "10.1.0.1")
	var lost []string
	for i := range 6 {
		lost = append(lost, fmt.Sprint("lost", i))
		s.export(lost[i], "10.1.0.2")
	}
	s.connect()
	d := s.start()
	lab.Eventually(t, d.HasMetric(7, "svcbridge_objects", "state=synced"))
	s.mirrors("kept", "10.1.0.1")
	expect(t, s.prune("--held", "--yes"), 0, "Nothing")
	d.Terminate()
	for _, name := range lost {
		s.east.DeleteService(s.ns, name)
	}
	d = s.start()
	for _, name := range lost {
		lab.Eventually(t,
			rig.HasRow(d, s.origin(name), plan.StateHeld, rig.Problem("RemovalHeld", "svcbridge prune --held")))
	}

	requests := s.Audit()
	lacks(t, expect(t, s.prune("--held"), 0, "lost0-east", "lost5-east", "--yes").Stdout, "kept-east")
	noWrites(t, requests())

	t.Log("a Service that changes between the listing and its deletion stays, with its endpoints")
	d.Terminate()
	link := s.west.NewLink(s.Account)
	link.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, "/lost0-east") {
			if err := s.west.Cluster.EditService(r.Context(), s.ns, "lost0-east",
				lab.WithLabel("changed", "yes")); err != nil {
				t.Error(err)
			}
		}
		return false
	})
	expect(t, s.prune("--held", "--yes", "--kubeconfig", link.Kubeconfig), 1, "has changed")
	s.mirrors("lost0", "10.1.0.2")

	d = s.start()
	expect(t, s.prune("--held", "--yes"), 0, "lost0-east")
	for _, name := range lost {
		lab.Eventually(t, s.west.HasNoService(s.ns, name+"-east"))
	}
	lab.Eventually(t, d.HasMetric(1, "svcbridge_objects"))
	s.mirrors("kept", "10.1.0.1")
}

func TestPruneTakesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.export("web", "10.1.0.1")
	kubeconfig := read(t, rig.Reader(s.east).Kubeconfig)
	s.mount(files{"east": kubeconfig, "north": kubeconfig})
	d := s.start()
	s.mirrors("web", "10.1.0.1")
	lab.Eventually(t, s.west.HasAddresses(s.ns, "web-north", "10.1.0.1"))
	d.Terminate()

	s.west.CreateService(s.ns, "foreign", lab.WithLabel(meta.LabelSource, "east"))
	other := s.west.CreateService(s.ns, "other", lab.WithLabel(meta.LabelManagedBy, meta.ManagedBy),
		lab.WithLabel(meta.LabelInstance, "other"), lab.WithLabel(meta.LabelSource, "east"))
	// Kubernetes' own slices inherit their Service's labels.
	inherited := lab.Slice(other, "inherited", "10.1.0.3")
	for key, value := range s.west.Service(s.ns, "web-east").Labels {
		inherited.Labels[key] = value
	}
	s.west.PutSlice(inherited)
	// This stands for east's share in a Service that several clusters feed.
	share := s.west.Slices(s.ns, "web-north")[0].DeepCopy()
	share.Name, share.ResourceVersion, share.UID = "share", "", ""
	share.Labels["multicluster.kubernetes.io/source-cluster"] = "east"
	share.Endpoints = []discoveryv1.Endpoint{{Addresses: []string{"10.1.0.4"}}}
	s.west.PutSlice(share)

	expect(t, s.prune(), 2, "--held", "--source", "--all")
	expect(t, s.prune("--held", "--all"), 2)
	expect(t, s.prune("--source="), 2)
	expect(t, s.prune("--source", "typo", "--yes"), 0, "Nothing")
	expect(t, s.prune("--source", "east", "--controller", "clusterset", "--yes"), 0, "Nothing")
	expect(t, s.prune("--all", "--yes", "-n", "default"), 0, "Nothing")

	var pruned []prune.Leftover
	lab.Check(t,
		json.Unmarshal([]byte(expect(t, s.prune("--source", "east", "--yes", "-o", "json"), 0).Stdout), &pruned))
	if len(pruned) != 2 || pruned[0].Name != "share" || pruned[1].Name != "web-east" || !pruned[1].Deleted {
		t.Errorf("pruned %+v", pruned)
	}
	lab.Check(t, s.west.HasNoService(s.ns, "web-east")())
	lab.Check(t, s.west.HasAddresses(s.ns, "web-north", "10.1.0.1")())

	expect(t, s.prune("--all", "--controller", "mirror", "--yes"), 0, "web-north")
	lab.Check(t, s.west.HasNoService(s.ns, "web-north")())
	lab.Check(t, s.west.HasService(s.ns, "foreign")())
	lab.Check(t, s.west.HasAddresses(s.ns, "other", "10.1.0.3")())
}

// The CRD goes into east, so that the other tests prune without it.
func TestPruneAllTakesServiceImports(t *testing.T) {
	t.Parallel()
	c := sharedEast.For(t)
	ns := lab.NewNamespace(c)
	c.ApplyYAML(string(crd.ServiceImportCRD))
	c.Kubectl("wait", "--for=condition=Established", "crd/serviceimports.multicluster.x-k8s.io")
	for _, instance := range []string{"default", "other"} {
		c.ApplyYAML(
			fmt.Sprintf(
				`{apiVersion: multicluster.x-k8s.io/v1beta1, kind: ServiceImport, spec: {type: Headless, ports: []},
			metadata: {namespace: %s, name: of-%s, labels: {%s: %s, %s: %[2]s}}}`,
				ns, instance, meta.LabelManagedBy, meta.ManagedBy, meta.LabelInstance))
	}
	expect(t, lab.Svcbridge(t, "prune", "--all", "--yes", "--kubeconfig", c.Kubeconfig), 0, "ServiceImport",
		"of-default")
	if left := c.Kubectl("get", "serviceimports", "-n", ns, "-o", "jsonpath={..metadata.name}"); left != "of-other" {
		t.Errorf("%q is left, want of-other", left)
	}
}

func TestADisabledControllersServicesArePrunedAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.west.CreateService(s.ns, "left", lab.WithLabel(meta.LabelManagedBy, meta.ManagedBy),
		lab.WithLabel(meta.LabelInstance, s.Name),
		lab.WithLabel(meta.LabelController, "surrogate"), lab.WithLabel(meta.LabelSource, "local"),
		lab.WithAnnotation(meta.AnnotationOrigin, "local/"+s.ns+"/web"))
	lab.Eventually(t,
		rig.HasState(s.start(), "local/"+s.ns+"/web", plan.StateOrphaned,
			"`svcbridge prune --source local --controller surrogate`"))
	expect(t, s.prune("--source", "local", "--controller", "surrogate", "--yes"), 0, s.ns+"/left")
	lab.Check(t, s.west.HasNoService(s.ns, "left")())
}
