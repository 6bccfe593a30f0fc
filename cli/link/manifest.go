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
	a := account{reader: l.to.Name, suffix: l.installationSuffix(), projected: l.Projected}
	entry, err := l.from.entry(nil, nil)
	if err != nil {
		return Manifest{}, err
	}
	m := Manifest{
		Reader: l.to.Name, Name: l.from.Name, From: l.objectsOf(a, l.Nodes),
		Warnings:    l.from.addressWarnings(entry),
		fromContext: l.from.Context, toContext: l.to.Context,
	}
	if proxy, err := url.Parse(entry.ProxyURL); err == nil && proxy.User != nil {
		proxy.User = url.UserPassword(proxy.User.Username(), passwordPlaceholder)
		entry.ProxyURL = proxy.String()
		m.advice += "# Replace " + passwordPlaceholder + " with the proxy's password.\n"
	}
	get := "#   kubectl --context " + kube.ShellWord(l.from.Context) + " "
	if !a.projected {
		token := l.tokenSecret(a)
		if m.From, err = appendSecret(m.From, token); err != nil {
			return m, err
		}
		m.advice += fmt.Sprintf("# Under %s, replace %s with what this prints:\n%s-n %s get secret %s -o "+
			"jsonpath='{.data.token}' | base64 -d\n", l.from.Name, tokenPlaceholder, get, token.Namespace, token.Name)
	}
	if l.from.Config.Insecure {
		m.advice += "# That context doesn't verify its server, and the daemon does. Add this beside\n# `server`, " +
			"as certificate-authority-data:\n" +
			get + `get configmap kube-root-ca.crt -o jsonpath='{.data.ca\.crt}' | base64` + "\n"
	}
	kubeconfig, err := l.kubeconfig(entry, a, tokenPlaceholder)
	if err != nil {
		return m, err
	}
	m.To, err = appendSecret(nil, &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: l.Secret.Namespace, Name: l.Secret.Name},
		StringData: map[string]string{l.from.Name: string(kubeconfig)},
	})
	return m, err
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
			text, err := yaml.Marshal(d.object)
			if err == nil {
				_, err = fmt.Fprintf(out, "---\n# For the context %s.\n%s%s", context, d.advice, text)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
