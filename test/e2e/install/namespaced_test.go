package install

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// The daemon runs with the Deployment's own arguments and account. The mirror,
// which needs a second cluster, has its test in test/e2e/ops.
func TestEveryControllerWorksInTheNamespacedOverlay(t *testing.T) {
	lab.SkipIfShort(t)
	t.Parallel()
	c, consul := lab.NewCluster(t, lab.ClusterOptions{}), lab.NewConsul(t, lab.ConsulOptions{})
	lab.Check(t, rig.InstallMCS(t.Context(), c.Cluster))
	dir := writeFiles(t, map[string]string{"kustomization.yaml": `
resources: [manifests/overlays/namespaced]
components:
  - manifests/overlays/namespaced/clusterset
  - manifests/overlays/namespaced/consul
  - manifests/overlays/namespaced/consul-export
  - manifests/overlays/namespaced/expose
  - manifests/overlays/namespaced/external
  - manifests/overlays/namespaced/backends
  - manifests/overlays/namespaced/lease
  - manifests/overlays/namespaced/surrogate
`})
	lab.Check(t, os.CopyFS(filepath.Join(dir, "manifests"), os.DirFS(lab.RepoPath(t, "manifests"))))
	for object := range strings.Lines(c.Kubectl("apply", "-k", dir,
		`-o=jsonpath={range .items[*]}{.metadata.namespace}/{.kind}/{.metadata.name}{"\n"}{end}`)) {
		if !strings.HasPrefix(object, namespace+"/") && object != "/Namespace/"+namespace+"\n" {
			t.Errorf("outside the namespace: %s", object)
		}
	}
	deployment := lab.Must(c.Client.AppsV1().Deployments(namespace).Get(t.Context(), "svcbridge", metav1.GetOptions{}))(
		t)
	flags := deployment.Spec.Template.Spec.Containers[0].Args[1:]
	flags = append(flags,
		"--kubeconfig="+c.Account(namespace, "svcbridge").Kubeconfig, "--remote-kubeconfig-dir="+t.TempDir(),
		"--cluster-name=west", "--consul-address="+consul.URL)

	consul.Register(lab.ConsulInstance{Service: "pay", Port: 8443})
	c.SetAddresses(c.CreateService(namespace, "invoices",
		lab.WithAnnotation("consul.hashicorp.com/service-sync", "true")), "10.2.0.2")
	c.SetAddresses(c.CreateService(namespace, "search"), "10.2.0.1")
	lab.Check(t, rig.Export(t.Context(), c.Cluster, namespace, "search", mcs.ServiceExportSpec{}))
	c.CreateService(namespace, "db", lab.WithAnnotation("svcbridge.io/hosts", "10.8.0.5"))
	c.CreateService(namespace, "cart", lab.WithSelector("app", "cart"), lab.WithLabel("svcbridge.io/split", "true"))
	c.Kubectl("-n", namespace, "create", "deployment", "orders", "--image=app.invalid/orders", "--port=8080")
	c.Kubectl("-n", namespace, "annotate", "deployment", "orders", "svcbridge.io/expose=http")
	registrant := c.Account(namespace, "registrant")
	c.Kubectl("-n", namespace, "create", "rolebinding", "registrant", "--role=svcbridge-registrant",
		"--serviceaccount="+namespace+":registrant")
	checkRights(t, c, "registrant", map[right]bool{{"create", "leases.coordination.k8s.io", namespace, ""}: true})
	t.Cleanup(lab.Must(lab.StartProcess(lab.Command{Path: lab.Must(lab.Binary(t.Context()))(t), Args: []string{
		"register", "billing", "--address=10.3.0.1", "--port=8443", "--registry-namespace=" + namespace,
		"--kubeconfig=" + registrant.Kubeconfig,
	}}))(t).Stop)

	if result := lab.Svcbridge(t, append([]string{"check"}, flags...)...); result.Code != 0 {
		t.Fatal(result.Stdout, result.Stderr)
	}
	d := lab.NewDaemon(t, flags...)
	for _, name := range []string{"search-global", "pay", "orders", "billing", "cart-canary-fb"} {
		lab.Eventually(t, c.HasService(namespace, name))
	}
	lab.Eventually(t, c.HasAddresses(namespace, "db", "10.8.0.5"))
	lab.Eventually(t, func() error {
		_, err := rig.MCS(c.Cluster).ServiceImports(namespace).Get(t.Context(), "search", metav1.GetOptions{})
		return err
	})
	lab.Eventually(t, consul.HasInstances("invoices", "10.2.0.2:8080 passing"))
	if strings.Contains(d.Logs(), "forbidden") {
		t.Error("the daemon was refused a request")
	}
}
