package upgrade

import (
	"encoding/base64"
	"errors"
	"fmt"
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

// fixture returns the path of a file that the release of the world's format has stored.
func (w *world) fixture(name string) string {
	return fmt.Sprintf("testdata/format%d/%s", w.format, name)
}

// placeholders maps names to the values in west's objects that differ from one lab to the next.
func (w *world) placeholders() map[string]string {
	var token string
	lab.Eventually(w.t, func() error {
		secrets, err := w.east.Client.CoreV1().Secrets(rig.Namespace).List(w.t.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		if len(secrets.Items) != 1 || len(secrets.Items[0].Data["token"]) == 0 {
			return errors.New("the reader doesn't have exactly one token")
		}
		token = string(secrets.Items[0].Data["token"])
		return nil
	})
	return map[string]string{
		"EAST_TOKEN": token, "EAST_SERVER": w.toEast.URL,
		"EAST_AUTHORITY": base64.StdEncoding.EncodeToString(w.east.Config.CAData),
		"EAST_ID":        string(w.east.Service(metav1.NamespaceDefault, "kubernetes").UID),
	}
}

// save writes the sources and the output to the fixtures.
func (w *world) save() {
	account := "svcbridge-reader"
	if w.format >= 2 {
		account += "-west"
		w.saveInstances()
	}
	w.write("east.yaml", nil, slices.Concat(
		w.get(w.east, "-n", rig.Namespace, "serviceaccount/"+account, "clusterrole/svcbridge-reader",
			"clusterrolebinding/"+account),
		w.get(w.east, "-n", rig.Namespace, "secrets"), w.getShop(w.east)))
	w.write("west.yaml", w.placeholders(), slices.Concat(
		w.get(w.west, "-n", rig.Namespace, "secret/svcbridge-remotes", "lease/svcbridge-default"), w.getShop(w.west)))
}

// getShop leaves out Pods and the slices that Kubernetes makes for them, since each lab makes
// those anew.
func (w *world) getShop(cluster *lab.TestCluster) []unstructured.Unstructured {
	return w.get(cluster, "-n", shop, "-l", "endpointslice.kubernetes.io/managed-by!=endpointslice-controller.k8s.io",
		"deployments,configmaps,leases,services,endpointslices,serviceexports,serviceimports")
}

// write stores objects in a fixture, without their credentials.
func (w *world) write(name string, placeholders map[string]string, objects []unstructured.Unstructured) {
	generalize := func(text string) string {
		for placeholder, value := range placeholders {
			text = strings.ReplaceAll(text, value, placeholder)
		}
		return text
	}
	var documents []string
	for _, object := range objects {
		object.SetResourceVersion("")
		if object.GetKind() == "Secret" {
			delete(object.Object, "data")
		}
		if object.GetName() == "svcbridge-remotes" {
			kubeconfig := generalize(string(secret(w.t, w.west, object.GetName()).Data["east"]))
			lab.Check(w.t, unstructured.SetNestedField(object.Object, kubeconfig, "stringData", "east"))
		}
		documents = append(documents, generalize(string(lab.Must(yaml.Marshal(object.Object))(w.t))))
	}
	lab.Check(w.t, os.WriteFile(w.fixture(name), []byte(fixtureHeader+strings.Join(documents, "---\n")), 0o644))
}

// restore creates a fixture's objects, with their ClusterIPs. The server assigns
// UIDs, so owners are created first and references get their new UIDs.
func (w *world) restore(cluster *lab.TestCluster, name string, placeholders map[string]string) {
	t, client := w.t, dynamic.NewForConfigOrDie(cluster.Config)
	pending := strings.Split(string(lab.Must(os.ReadFile(w.fixture(name)))(t)), "\n---\n")
	uids := map[types.UID]types.UID{}
	create := func(document string) bool {
		for old, current := range placeholders {
			document = strings.ReplaceAll(document, old, current)
		}
		object := &unstructured.Unstructured{}
		lab.Check(t, yaml.Unmarshal([]byte(document), object))
		if slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
			return uids[owner.UID] == ""
		}) {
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
		pending = slices.DeleteFunc(pending, create)
		if len(pending) == before {
			t.Fatalf("the fixtures lack the owner of:\n%s", pending[0])
		}
	}
}
