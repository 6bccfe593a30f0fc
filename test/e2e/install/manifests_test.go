// Package install tests what users deploy: the manifests, the alerts and the image.
package install

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/manifests"
	"github.com/svcbridge/svcbridge/test/lab"
)

const namespace = "svcbridge"

// The steps share a cluster. They go from the fewest permissions to the most, since
// applying takes none away.
func TestManifests(t *testing.T) {
	t.Parallel()
	c := lab.NewCluster(t, lab.ClusterOptions{})
	root := lab.RepoPath(t, "manifests")
	mirror := []string{"run", "--controllers=mirror", "--remote-kubeconfig-dir=/etc/svcbridge/remotes"}

	install(t, c, filepath.Join(root, "overlays/namespaced"),
		append(mirror, "--watch-namespace=svcbridge", "--mirror-namespace=svcbridge"))
	checkRights(t, c, "svcbridge", map[right]bool{
		{"update", "endpointslices.discovery.k8s.io", namespace, ""}:             true,
		{"update", "leases.coordination.k8s.io", namespace, "svcbridge-default"}: true,
		{"update", "leases.coordination.k8s.io", namespace, "other"}:             false,
		{"list", "services", "default", ""}:                                      false,
	})

	install(t, c, root, mirror)
	checkRights(t, c, "svcbridge", map[right]bool{
		{"delete", "services", "default", ""}: true,
		{"create", "namespaces", "", ""}:      false,
		{"get", "secrets", namespace, ""}:     false,
	})

	installOperatorCRDs(c)
	install(t, c, withEveryComponent(t, root), append(mirror, "--create-namespaces"))
	checkRights(t, c, "svcbridge", map[right]bool{{"create", "namespaces", "", ""}: true})
	checkRights(t, c, "svcbridge", map[right]bool{
		{"delete", "leases.coordination.k8s.io", "discovery", ""}:       true,
		{"delete", "leases.coordination.k8s.io", "kube-node-lease", ""}: false,
	})

	// What the binary embeds must be all that the kustomization has.
	applyEmbedded := func(embedded, dir string) {
		c.ApplyYAML(embedded)
		if out := c.Kubectl("apply", "-k", filepath.Join(root, dir)); strings.Contains(out, "created") {
			t.Errorf("the binary lacks objects of %s:\n%s", dir, out)
		}
	}
	applyEmbedded(manifests.Reader, "remote")
	checkRights(t, c, "svcbridge-reader", map[right]bool{
		{"watch", "endpointslices.discovery.k8s.io", "", ""}: true,
		{"update", "services", "default", ""}:                false,
		{"get", "secrets", namespace, ""}:                    false,
		{"list", "nodes", "", ""}:                            false,
	})
	applyEmbedded(manifests.NodeReader, "remote/nodes")
	checkRights(t, c, "svcbridge-reader", map[right]bool{
		{"watch", "nodes", "", ""}: true, {"update", "nodes", "", ""}: false,
	})
}

func installOperatorCRDs(c *lab.TestCluster) {
	for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
		plural := strings.ToLower(kind) + "s"
		c.ApplyYAML(fmt.Sprintf(operatorCRD, plural, kind))
		c.Kubectl("wait", "--for=condition=Established", "crd/"+plural+".monitoring.coreos.com")
	}
}

// operatorCRD stands in for one of the Prometheus Operator's, without its schema.
const operatorCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {plural: %[1]s, kind: %[2]s}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

// withEveryComponent writes a kustomization as a user would.
func withEveryComponent(t *testing.T, root string) string {
	dir := t.TempDir()
	lab.Check(t, os.CopyFS(dir, os.DirFS(root)))
	text := "resources: [base, cluster-rbac]\ncomponents:\n"
	for _, component := range lab.Must(os.ReadDir(filepath.Join(dir, "components")))(t) {
		text += "  - components/" + component.Name() + "\n"
	}
	lab.Check(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(text), 0o600))
	return dir
}

func install(t *testing.T, c *lab.TestCluster, dir string, args []string) {
	t.Helper()
	c.Kubectl("apply", "-k", dir)
	checkPod(t, c, dir, args)
	// OpenShift's restricted-v2 refuses a pod that names a user or a group outside its namespace's range.
	if pod := c.Kubectl("get", "deployment/svcbridge", "-n", namespace,
		"-o=jsonpath={..runAsUser}{..runAsGroup}{..fsGroup}"); pod != "" {
		t.Errorf("%s: the pod names the IDs %s", dir, pod)
	}
}

// checkPod checks that the pod has the arguments and is admitted as restricted.
func checkPod(t *testing.T, c *lab.TestCluster, dir string, args []string) {
	t.Helper()
	spec := lab.Must(c.Client.AppsV1().Deployments(namespace).Get(t.Context(), "svcbridge", metav1.GetOptions{}))(
		t).Spec.Template.Spec
	for _, arg := range args {
		if got := spec.Containers[0].Args; !slices.Contains(got, arg) {
			t.Errorf("%s: arguments %q lack %s", dir, got, arg)
		}
	}
	admit := func() error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "svcbridge"}, Spec: spec}
		_, err := c.Client.CoreV1().Pods(namespace).
			Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	lab.Check(t, admit())
	spec.Containers[0].SecurityContext = nil
	if err := admit(); err == nil || !strings.Contains(err.Error(), "restricted") {
		t.Errorf("%s: the namespace doesn't enforce restricted: %v", dir, err)
	}
}

type right struct{ verb, resource, namespace, name string }

func checkRights(t *testing.T, c *lab.TestCluster, account string, want map[right]bool) {
	t.Helper()
	lab.Eventually(t, func() error {
		for r, allowed := range want {
			resource, group, _ := strings.Cut(r.resource, ".")
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "system:serviceaccount:" + namespace + ":" + account,
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Verb: r.verb, Group: group, Resource: resource, Namespace: r.namespace, Name: r.name,
				},
			}}
			review = lab.Must(c.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), review,
				metav1.CreateOptions{}))(t)
			if review.Status.Allowed != allowed {
				return fmt.Errorf("%s may %v: %t, want %t", account, r, review.Status.Allowed, allowed)
			}
		}
		return nil
	})
}
