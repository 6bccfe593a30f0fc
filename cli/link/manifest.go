package link

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/svcbridge/svcbridge/kube"
)

// These stand for secrets, which must not end up in a repository.
const (
	tokenPlaceholder    = "REPLACE_WITH_TOKEN"
	passwordPlaceholder = "REPLACE_WITH_PASSWORD"
)

// Manifest is what Make would write for one link, in each of its clusters.
type Manifest struct {
	Reader   string                       `json:"reader"`
	Name     string                       `json:"name"`
	From     []*unstructured.Unstructured `json:"from"`
	To       []*unstructured.Unstructured `json:"to"`
	Warnings []string                     `json:"warnings,omitempty"`

	fromContext, toContext string
	// advice is a comment on what must be filled in by hand.
	advice string
}

// Manifests has a manifest for each link.
type Manifests struct {
	Links []Manifest `json:"links"`
}

// Manifests returns the objects that Make would write for new links. It makes no request.
func (s *Links) Manifests() (all Manifests, _ error) {
	for _, pair := range s.Pairs {
		m, err := s.link(pair).manifest()
		if err != nil {
			return all, err
		}
		all.Links = append(all.Links, m)
	}
	return all, nil
}

func (l link) manifest() (Manifest, error) {
	a := account{reader: l.to.Name, suffix: l.installationSuffix(), projected: l.links.Projected}
	entry, err := l.from.entry(nil, nil)
	if err != nil {
		return Manifest{}, err
	}
	m := Manifest{
		Reader: l.to.Name, Name: l.from.Name, From: l.objectsOf(a, l.links.Nodes),
		Warnings:    l.from.addressWarnings(entry),
		fromContext: l.from.Context, toContext: l.to.Context,
	}
	m.advice = hideProxyPassword(entry)
	if !a.projected {
		token := l.tokenSecret(a)
		if m.From, err = appendSecret(m.From, token); err != nil {
			return m, err
		}
		m.advice += l.tokenAdvice(l.from.Name, token)
	}
	m.advice += l.authorityAdvice()
	kubeconfig, err := l.kubeconfig(entry, a, tokenPlaceholder)
	if err != nil {
		return m, err
	}
	m.To, err = appendSecret(nil, l.secretWith(l.from.Name, kubeconfig))
	return m, err
}

// hideProxyPassword puts a placeholder into an entry that has a password, and returns the advice for it.
func hideProxyPassword(entry *clientcmdapi.Cluster) (advice string) {
	proxy, err := url.Parse(entry.ProxyURL)
	if err != nil || proxy.User == nil {
		return ""
	}
	proxy.User = url.UserPassword(proxy.User.Username(), passwordPlaceholder)
	entry.ProxyURL = proxy.String()
	return "# Replace " + passwordPlaceholder + " with the proxy's password.\n"
}

func (c connection) tokenAdvice(key string, token *corev1.Secret) string {
	return fmt.Sprintf("# Under %s, replace %s with what this prints:\n#   %s\n", key, tokenPlaceholder,
		c.kubectl("get secret "+token.Name+" -o jsonpath='{.data.token}' | base64 -d"))
}

func (c connection) authorityAdvice() string {
	if !c.from.Config.Insecure {
		return ""
	}
	return "# That context doesn't verify its server, and the daemon does. Add this beside\n# `server`, " +
		"as certificate-authority-data:\n#   kubectl --context " + kube.ShellWord(c.from.Context) +
		` get configmap kube-root-ca.crt -o jsonpath='{.data.ca\.crt}' | base64` + "\n"
}

// secretWith returns the daemon's Secret with one kubeconfig.
func (o *Options) secretWith(key string, kubeconfig []byte) *corev1.Secret {
	return &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: o.Secret.Namespace, Name: o.Secret.Name},
		StringData: map[string]string{key: string(kubeconfig)},
	}
}

func appendSecret(objects []*unstructured.Unstructured, secret *corev1.Secret) ([]*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(secret)
	return append(objects, &unstructured.Unstructured{Object: fields}), err
}

// Warnings returns each warning once.
func (all Manifests) Warnings() []string {
	var report Report
	for _, m := range all.Links {
		report.Links = append(report.Links, Result{Warnings: m.Warnings})
	}
	return report.Warnings()
}

// document is an object and the comment above it.
type document struct {
	advice string
	object *unstructured.Unstructured
}

func (d document) print(out io.Writer, context string) error {
	text, err := yaml.Marshal(d.object)
	if err == nil {
		_, err = fmt.Fprintf(out, "---\n# For the context %s.\n%s%s", context, d.advice, text)
	}
	return err
}

// Print writes YAML, with comments that say what goes where. Each cluster's objects come
// together, and once each, however many links need them.
func (all Manifests) Print(out io.Writer) error {
	var contexts []string
	documents := map[string][]*document{}
	add := func(context string, obj *unstructured.Unstructured) *document {
		if documents[context] == nil {
			contexts = append(contexts, context)
		}
		for _, d := range documents[context] {
			if d.object.GetKind() == obj.GetKind() && d.object.GetName() == obj.GetName() {
				return d
			}
		}
		d := &document{object: obj.DeepCopy()}
		documents[context] = append(documents[context], d)
		return d
	}
	for _, m := range all.Links {
		for _, obj := range m.From {
			add(m.fromContext, obj)
		}
	}
	for _, m := range all.Links {
		secret := add(m.toContext, m.To[0])
		secret.advice = cmp.Or(secret.advice, "# Keep the keys of any other remotes.\n") + m.advice
		maps.Copy(secret.object.Object["stringData"].(map[string]any), m.To[0].Object["stringData"].(map[string]any))
	}
	for _, context := range contexts {
		for _, d := range documents[context] {
			if err := d.print(out, context); err != nil {
				return err
			}
		}
	}
	return nil
}
