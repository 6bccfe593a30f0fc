package clusterset

import (
	"fmt"
	"strings"
	"testing"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// earlyCRD serves only v1alpha1. Like the first published CRDs, its schema has
// none of the later fields, so the server drops those.
const earlyCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: %[2]s.multicluster.x-k8s.io},
  spec: {group: multicluster.x-k8s.io, scope: Namespaced, names: {kind: %[1]s, plural: %[2]s},
    versions: [{name: v1alpha1, served: true, storage: true, subresources: {status: {}},
      schema: {openAPIV3Schema: {type: object, properties: {%[3]s}}}}]}}`

func listOf(fields ...string) string {
	return "{type: array, items: {type: object, properties: {" + strings.Join(fields,
		": {x-kubernetes-int-or-string: true}, ") + ": {x-kubernetes-int-or-string: true}}}}"
}

func TestClustersThatServeOnlyV1alpha1(t *testing.T) {
	w := newWorld(t)
	old := lab.NewCluster(t, lab.ClusterOptions{Name: "old"})
	lab.Check(t, rig.Install(t.Context(), old.Cluster))
	old.CreateNamespace(w.ns)
	old.ApplyYAML(fmt.Sprintf(earlyCRD, "ServiceExport", "serviceexports",
		"status: {type: object, properties: {conditions: "+listOf("type", "status", "reason", "message",
			"lastTransitionTime")+"}}"))
	old.ApplyYAML(fmt.Sprintf(earlyCRD, "ServiceImport", "serviceimports",
		"spec: {type: object, properties: {type: {type: string}, sessionAffinity: {type: string}, ips: {type: "+
			"array, items: {type: string}}, ports: "+listOf("name", "port", "protocol")+"}}, "+
			"status: {type: object, properties: {clusters: "+listOf("cluster")+"}}"))
	old.Kubectl("wait", "--for=condition=Established", "crd", "--all")
	w.serve(old, "web", "10.9.0.1")
	old.ApplyYAML(
		"{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ServiceExport, metadata: {name: web, namespace: " +
			w.ns + "}}")
	w.serve(w.west, "web", "10.1.0.1", global)

	w.install(w.west, old).start()
	site := w.install(old, w.west)
	daemon := site.start()
	shows := func(resource, path, want string) func() error {
		return func() error {
			got, _ := old.Cluster.Kubectl(t.Context(), "-n", w.ns, "get", resource, "web", "-o", "jsonpath="+path)
			return equal(got, want)
		}
	}
	for _, condition := range []func() error{
		w.leadsTo("web", "10.1.0.1", "10.9.0.1"), w.imports(w.west, "web", "ClusterSetIP http:80 from old,west"),
		old.HasAddresses(w.ns, "web-global", "10.1.0.1", "10.9.0.1"),
		shows("serviceimport", "{.status.clusters[*].cluster}", "old west"),
		shows("serviceexport", `{.status.conditions[?(@.type=="Ready")].status}`, "True"),
	} {
		lab.Eventually(t, condition)
	}

	// The fields that such a CRD drops are no difference.
	daemon.Terminate()
	for _, command := range []string{"verify", "check"} {
		if result := lab.Svcbridge(t, append([]string{command}, site.Args(site.flags()...)...)...); result.Code != 0 ||
			strings.Contains(result.Stdout, "not served") {
			t.Errorf("%s: %+v", command, result)
		}
	}
	w.prune(site, "--all")
	lab.Eventually(t, shows("serviceimport", "{.metadata.name}", ""))
}
