package link

import (
	"crypto/sha256"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/cli/command"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file tells which link a credential belongs to. A credential is the Secret of a token, or the
// binding of a projected link. A reader's name doesn't tell, since a cluster may have several
// installations, and several clusters may have one name.

// These labels and annotations are on credentials.
const (
	// labelRemote is the name under which the reader knows this cluster.
	labelRemote = meta.Prefix + "remote"
	// labelLink has the link's ID. The objects of a dry run lack it, since it takes a request to the reader.
	labelLink = meta.Prefix + "link"
	// annotationSecret names the installation's Secret of kubeconfigs. Formats 1 and 2 lack it.
	annotationSecret = meta.Prefix + "remotes-secret"
	// annotationFingerprint identifies the reader without a request. Formats 1 and 2 lack it.
	annotationFingerprint = meta.Prefix + "reader-fingerprint"
)

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

var defaultSecret = cache.NewObjectName(command.InstallNamespace, command.RemotesSecret)

// id is the value of labelLink.
func (l link) id() string { return l.idWith(l.Secret) }

// idWith returns the ID that the link has in the installation with a Secret.
func (l link) idWith(secret cache.ObjectName) string {
	return shortHash(fmt.Sprintf("%s/%s/%s", l.to.id, secret, l.from.Name))
}

// fingerprint is made from the certificate authority of the cluster's context, which stays the same through
// a tunnel. A context that has none gives its address.
func (c *Cluster) fingerprint() string {
	config := rest.CopyConfig(c.Config)
	if err := rest.LoadTLSFiles(config); err != nil || len(config.CAData) == 0 {
		return shortHash(config.Host)
	}
	return shortHash(string(config.CAData))
}

func (l link) isDefaultInstallation() bool { return l.Secret == defaultSecret }

// installationSuffix keeps the names of one installation's objects apart from another's, with no request.
func (l link) installationSuffix() string {
	if l.isDefaultInstallation() {
		return ""
	}
	return shortHash(l.Secret.String())[:suffixLength]
}

// ownSuffix gives names that no other link and no dry run has.
func (l link) ownSuffix() string { return l.id()[:suffixLength] }

// setOwner adds what says that a credential is this link's.
func (l link) setOwner(credential metav1.Object) {
	own := labels.Set{labelRemote: l.from.Name}
	if l.to.client != nil {
		own[labelLink] = l.id()
	}
	credential.SetLabels(labels.Merge(credential.GetLabels(), own))
	credential.SetAnnotations(labels.Merge(credential.GetAnnotations(), labels.Set{
		annotationSecret: l.Secret.String(), annotationFingerprint: l.to.fingerprint(),
	}))
}

func (l link) hasOwnID(credential metav1.Object) bool {
	return l.to.id != "" && credential.GetLabels()[labelLink] == l.id()
}

func (l link) hasOtherID(credential metav1.Object) bool {
	return l.to.id != "" && credential.GetLabels()[labelLink] != "" && !l.hasOwnID(credential)
}

// isBorrowed reports whether a token in this link's kubeconfig was made for another installation. An ID
// that merely differs doesn't show that, since a cluster that is restored into a new one has new IDs.
func (l link) isBorrowed(token metav1.Object) bool {
	if secret := token.GetAnnotations()[annotationSecret]; secret != "" {
		return secret != l.Secret.String()
	}
	return !l.isDefaultInstallation() && token.GetLabels()[labelLink] == l.idWith(defaultSecret)
}

// mayOwn reports whether nothing on a credential says that it is another link's. Without the reader's
// context, the default Secret may stand for any, since the caller may not know the one of a cluster that is gone.
func (l link) mayOwn(credential metav1.Object) bool {
	agrees := func(value, own string) bool { return value == "" || value == own }
	annotations := credential.GetAnnotations()
	isOwnSecret := agrees(annotations[annotationSecret], l.Secret.String())
	switch {
	case !agrees(credential.GetLabels()[labelRemote], l.from.Name) || l.hasOtherID(credential):
		return false
	case l.to.Config == nil:
		return isOwnSecret || l.isDefaultInstallation()
	}
	return isOwnSecret && agrees(annotations[annotationFingerprint], l.to.fingerprint())
}

// claim returns those of a reader's credentials that are known to be this link's. Where the link's ID
// is unknown, it goes by their annotations, and takes none if those fit several links.
func (l link) claim(credentials []metav1.Object) sets.Set[metav1.Object] {
	own := sets.New[metav1.Object]()
	var possible, annotated []metav1.Object
	for _, credential := range credentials {
		switch {
		case l.hasOwnID(credential):
			own.Insert(credential)
		case !l.mayOwn(credential):
		case credential.GetAnnotations()[annotationSecret] == l.Secret.String():
			annotated = append(annotated, credential)
		default:
			possible = append(possible, credential)
		}
	}
	fitting := annotated
	namesASecret := func(credential metav1.Object) bool { return credential.GetAnnotations()[annotationSecret] != "" }
	if len(annotated) == 0 && l.to.Config == nil && l.isDefaultInstallation() &&
		!slices.ContainsFunc(possible, namesASecret) {
		fitting = possible
	}
	if areOfOneLink(fitting) {
		own.Insert(fitting...)
	}
	return own
}

func areOfOneLink(credentials []metav1.Object) bool {
	ids, installations := sets.New[string](), sets.New[[2]string]()
	for _, credential := range credentials {
		annotations := credential.GetAnnotations()
		ids.Insert(credential.GetLabels()[labelLink])
		installations.Insert([2]string{annotations[annotationSecret], annotations[annotationFingerprint]})
	}
	return ids.Delete("").Len() <= 1 && installations.Len() <= 1
}
