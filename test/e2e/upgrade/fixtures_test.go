package upgrade

import (
	"encoding/base64"
	"errors"
	"os"
	"slices"
	"strings"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

const fixtureHeader = "# Recorded from the released binary by `make upgrade RECORD=1`. Don't edit it.\n"

func (w *world) get(cluster *lab.TestCluster, args ...string) []unstructured.Unstructured {
	var list unstructured.UnstructuredList
	lab.Check(w.t, list.UnmarshalJSON([]byte(cluster.Kubectl(append([]string{"get", "-o=json"}, args...)...))))
	return list.Items
}

// credentials maps placeholders to the parts of the kubeconfig of `link` that
// differ from one lab to the next.
func (w *world) credentials() map[string]string {
	var token string
	lab.Eventually(w.t, func() error {
		if token = string(secret(w.t, w.east, "svcbridge-reader-token").Data["token"]); token == "" {
			return errors.New("the reader has no token")
		}
		return nil
	})
	return map[string]string{"EAST_TOKEN": token, "EAST_SERVER": w.toEast.URL, "EAST_AUTHORITY": base64.StdEncoding.EncodeToString(w.east.Config.CAData)}
}

// save writes the sources and the output to the fixtures. It leaves out Pods and
// the slices that Kubernetes makes for them, since each lab makes those anew.
func (w *world) save() {
	common := []string{"-n", shop, "-l", "endpointslice.kubernetes.io/managed-by!=endpointslice-controller.k8s.io",
		"deployments,configmaps,leases,services,endpointslices,serviceexports,serviceimports"}
	for cluster, others := range map[*lab.TestCluster][]string{
		w.east: {"serviceaccount/svcbridge-reader", "clusterrole/svcbridge-reader", "clusterrolebinding/svcbridge-reader", "secret/svcbridge-reader-token"},
		w.west: {"secret/svcbridge-remotes", "lease/svcbridge-default"},
	} {
		var documents []string
		for _, object := range slices.Concat(w.get(cluster, append(others, "-n", rig.Namespace)...), w.get(cluster, common...)) {
			object.SetResourceVersion("")
			if object.GetKind() == "Secret" {
				delete(object.Object, "data")
			}
			if object.GetName() == "svcbridge-remotes" {
				kubeconfig := string(secret(w.t, w.west, object.GetName()).Data["east"])
				for placeholder, value := range w.credentials() {
					kubeconfig = strings.ReplaceAll(kubeconfig, value, placeholder)
				}
				lab.Check(w.t, unstructured.SetNestedField(object.Object, kubeconfig, "stringData", "east"))
			}
			documents = append(documents, string(lab.Must(yaml.Marshal(object.Object))(w.t)))
		}
		lab.Check(w.t, os.WriteFile("testdata/"+cluster.Name+".yaml", []byte(fixtureHeader+strings.Join(documents, "---\n")), 0o644))
	}
}

// restore creates a cluster's fixtures, with their ClusterIPs. The server assigns
// UIDs, so owners are created first and references get their new UIDs.
func (w *world) restore(cluster *lab.TestCluster, placeholders map[string]string) {
	t, client := w.t, dynamic.NewForConfigOrDie(cluster.Config)
	pending := strings.Split(string(lab.Must(os.ReadFile("testdata/"+cluster.Name+".yaml"))(t)), "\n---\n")
	uids := map[types.UID]types.UID{}
	create := func(document string) bool {
		for old, current := range placeholders {
			document = strings.ReplaceAll(document, old, current)
		}
		object := &unstructured.Unstructured{}
		lab.Check(t, yaml.Unmarshal([]byte(document), object))
		if slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return uids[owner.UID] == "" }) {
			return false
		}
		for old, current := range uids {
			document = strings.ReplaceAll(document, string(old), string(current))
		}
		lab.Check(t, yaml.Unmarshal([]byte(document), object))
		recorded := object.GetUID()
		object.SetUID("")
		resource, _ := apimeta.UnsafeGuessKindToResource(object.GroupVersionKind())
		objects := client.Resource(resource).Namespace(object.GetNamespace())
		created := lab.Must(objects.Create(t.Context(), object, metav1.CreateOptions{}))(t)
		uids[recorded] = created.GetUID()
		if status, has := object.Object["status"]; has && resource.Group == "multicluster.x-k8s.io" {
			created.Object["status"] = status
			lab.Must(objects.UpdateStatus(t.Context(), created, metav1.UpdateOptions{}))(t)
		}
		return true
	}
	for len(pending) > 0 {
		before := len(pending)
		if pending = slices.DeleteFunc(pending, create); len(pending) == before {
			t.Fatalf("the fixtures lack the owner of:\n%s", pending[0])
		}
	}
}
