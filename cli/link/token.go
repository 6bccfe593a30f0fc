package link

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

const tokenPoll = 100 * time.Millisecond

func tokenIn(secret *corev1.Secret) string { return string(secret.Data[corev1.ServiceAccountTokenKey]) }

func (c connection) tokenSecrets() typedcorev1.SecretInterface {
	return c.from.client.CoreV1().Secrets(c.tokenNamespace)
}

// accountsOf returns the account of each token.
func accountsOf(tokens []*corev1.Secret) (accounts []account) {
	for _, token := range tokens {
		accounts = append(accounts, accountNamed(token.Annotations[corev1.ServiceAccountNameKey]))
	}
	return accounts
}

// tokens sorts the tokens in the cluster that is read by what they are to one link.
type tokens struct {
	// inUse is the link's own token in the daemon's Secret, or nil. earlier are its other ones.
	inUse   *corev1.Secret
	earlier []*corev1.Secret
	// shared is the token of manifests/remote, if that is in the daemon's Secret.
	shared *corev1.Secret
	// others have the same reader's name, and lack this link's ID.
	others []*corev1.Secret
}

func (t tokens) own() []*corev1.Secret {
	if t.inUse == nil {
		return t.earlier
	}
	return append([]*corev1.Secret{t.inUse}, t.earlier...)
}

func (c connection) listTokenSecrets(ctx context.Context) (*corev1.SecretList, error) {
	list, err := c.tokenSecrets().List(ctx, metav1.ListOptions{
		FieldSelector: "type=" + string(corev1.SecretTypeServiceAccountToken),
	})
	return list, c.from.failure(err)
}

func (l link) listTokens(ctx context.Context, reader, stored string) (found tokens, _ error) {
	list, err := l.listTokenSecrets(ctx)
	if err != nil {
		return found, err
	}
	for i := range list.Items {
		secret := &list.Items[i]
		isStored := stored != "" && tokenIn(secret) == stored
		switch {
		case isRevoked(secret):
		case isStored && secret.Name == sharedToken:
			found.shared = secret
		case isStored && secret.Labels[labelReader] != "" && !l.isBorrowed(secret):
			found.inUse = secret
		case l.hasOwnID(secret):
			found.earlier = append(found.earlier, secret)
		case secret.Labels[labelReader] == reader:
			found.others = append(found.others, secret)
		}
	}
	return found, nil
}

// newTokenSecret returns a Secret that Kubernetes fills with a token of a ServiceAccount.
func newTokenSecret(namespace, account string, labels map[string]string) *corev1.Secret {
	return &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: account + "-token", Labels: labels,
			Annotations: map[string]string{corev1.ServiceAccountNameKey: account},
		},
		Type: corev1.SecretTypeServiceAccountToken,
	}
}

func (l link) tokenSecret(a account) *corev1.Secret {
	secret := newTokenSecret(accountNamespace, a.name(), map[string]string{labelReader: a.reader})
	l.setOwner(secret)
	return secret
}

// recordOwner says on the link's stored token whose it is, if that is from a dry run, a backup or format 2.
// Once the token has left the daemon's Secret, nothing else would tell.
func (l link) recordOwner(ctx context.Context, token *corev1.Secret) error {
	if token == nil || token.Labels[labelLink] == l.id() && token.Annotations[annotationSecret] != "" {
		return nil
	}
	var owner metav1.PartialObjectMetadata
	l.setOwner(&owner)
	patch, err := json.Marshal(owner)
	if err == nil {
		_, err = l.tokenSecrets().Patch(ctx, token.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return l.from.failure(err)
}

// createToken gives each Secret a new name, because for the same name Kubernetes may issue a
// revoked token again.
func (c connection) createToken(ctx context.Context, secret *corev1.Secret) (*corev1.Secret, error) {
	secret.Name, secret.GenerateName = "", secret.Name+"-"
	created, err := c.tokenSecrets().Create(ctx, secret, metav1.CreateOptions{})
	if err != nil {
		return nil, c.from.failure(err)
	}
	err = wait.PollUntilContextTimeout(ctx, tokenPoll, c.Timeout, true, func(context.Context) (bool, error) {
		secret, err = c.tokenSecrets().Get(ctx, created.Name, metav1.GetOptions{})
		return err == nil && tokenIn(secret) != "", err
	})
	if err != nil {
		c.discard(ctx, created)
		return nil, fmt.Errorf("the context %s: wait for a token: %w; make sure that the cluster's controller "+
			"manager runs, and try again", c.from.Context, err)
	}
	return secret, nil
}

// discard deletes a token that no daemon has got. If that fails, the next run revokes it.
func (c connection) discard(ctx context.Context, token *corev1.Secret) {
	_ = c.tokenSecrets().Delete(context.WithoutCancel(ctx), token.Name, metav1.DeleteOptions{})
}
