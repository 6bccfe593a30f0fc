package link

import (
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/svcbridge/svcbridge/manifests"
)

// HubManifest is what Join would write. It lacks the Leases, since a cluster's ID takes a request. Each
// daemon makes its own.
type HubManifest struct {
	// Hub has the objects for the hub, in the order in which to create them.
	Hub      []*unstructured.Unstructured `json:"hub"`
	Members  []MemberManifest             `json:"members"`
	Warnings []string                     `json:"warnings,omitempty"`

	context string
}

// MemberManifest is what Join would write in one member's own cluster.
type MemberManifest struct {
	Name    string                       `json:"name"`
	Objects []*unstructured.Unstructured `json:"objects"`

	context string
	// advice is a comment on what must be filled in by hand.
	advice string
}

// Manifest returns the objects that Join would write for new members. It makes no request.
func (h *Hub) Manifest(clusters []*Cluster) (HubManifest, error) {
	entry, err := h.Cluster.entry(nil, nil)
	if err != nil {
		return HubManifest{}, err
	}
	all := HubManifest{
		Hub: decode(manifests.Hub), Warnings: h.Cluster.addressWarnings(entry), context: h.Cluster.Context,
	}
	proxyAdvice := hideProxyPassword(entry)
	for _, c := range clusters {
		m := h.member(c)
		token := m.tokenSecret()
		if all.Hub, err = appendSecret(append(all.Hub, m.objects()...), token); err != nil {
			return all, err
		}
		kubeconfig, err := m.kubeconfig(entry, tokenPlaceholder)
		if err != nil {
			return all, err
		}
		objects, err := appendSecret(nil, h.secretWith(hubKey, kubeconfig))
		if err != nil {
			return all, err
		}
		all.Members = append(all.Members, MemberManifest{
			Name: c.Name, Objects: objects,
			context: c.Context, advice: proxyAdvice + m.tokenAdvice(hubKey, token) + m.authorityAdvice(),
		})
	}
	return all, nil
}

// Print writes YAML, with comments that say what goes where.
func (all HubManifest) Print(out io.Writer) error {
	for _, obj := range all.Hub {
		if err := (document{object: obj}).print(out, all.context); err != nil {
			return err
		}
	}
	for _, m := range all.Members {
		for _, obj := range m.Objects {
			if err := (document{advice: m.advice, object: obj}).print(out, m.context); err != nil {
				return err
			}
		}
	}
	return nil
}
