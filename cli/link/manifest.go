package link

import (
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// placeholder stands for the token, which must not end up in a repository.
const placeholder = "REPLACE_WITH_TOKEN"

// Manifest is what Make would write in each cluster.
type Manifest struct {
	From []*unstructured.Unstructured `json:"from"`
	To   []*unstructured.Unstructured `json:"to"`

	// advice is the comment on what must be filled in by hand.
	advice string
}

// Manifest returns the objects that Make would write. It makes no request.
func (l Link) Manifest() (Manifest, error) {
	a, err := loadAccount()
	if err != nil {
		return Manifest{}, err
	}
	kubeconfig, err := l.kubeconfig(placeholder, nil)
	if err != nil {
		return Manifest{}, err
	}
	secret := &unstructured.Unstructured{}
	secret.SetAPIVersion("v1")
	secret.SetKind("Secret")
	secret.SetNamespace(l.Secret.Namespace)
	secret.SetName(l.Secret.Name)
	get := fmt.Sprintf("#   kubectl -n %s get secret %s -o jsonpath=", a.token.Namespace, a.token.Name)
	advice := "# replace " + placeholder + " with what this prints in the cluster of --from-context:\n" + get + "'{.data.token}' | base64 -d\n"
	if l.From.Insecure {
		advice += "# That context doesn't verify its server, and the daemon does. Add this beside\n# `server`, as certificate-authority-data:\n" + get + `'{.data.ca\.crt}'` + "\n"
	}
	return Manifest{From: a.objects, To: []*unstructured.Unstructured{secret}, advice: advice}, unstructured.SetNestedField(secret.Object, string(kubeconfig), "stringData", l.Name)
}

// Print writes YAML, with comments that say what goes where.
func (m Manifest) Print(out io.Writer) error {
	if err := printObjects(out, "# For the cluster of --from-context.\n", m.From); err != nil {
		return err
	}
	return printObjects(out, "# For the cluster of --to-context. Keep the keys of any other remotes, and\n"+m.advice, m.To)
}

func printObjects(out io.Writer, comment string, objects []*unstructured.Unstructured) error {
	for _, obj := range objects {
		text, err := yaml.Marshal(obj)
		if err == nil {
			_, err = fmt.Fprintf(out, "---\n%s%s", comment, text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
