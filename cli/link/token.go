package link

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// These labels are on the Secrets of tokens.
const (
	// labelRemote is the name under which the reader knows this cluster.
	labelRemote = meta.Prefix + "remote"
	// labelLink tells apart the links whose clusters have the same names.
	labelLink = meta.Prefix + "link"
	// labelLastUsed is set by the API server whenever it accepts a token whose Secret lacks it.
	labelLastUsed = "kubernetes.io/legacy-token-last-used"
)

const (
	tokenPoll = 100 * time.Millisecond
	usePoll   = 2 * time.Second
	// QuietPeriod is how long a token must go unused before it is revoked. A healthy replica
	// renews its watches within 35 s, and the API server remembers a login for 10 s.
	QuietPeriod = 45 * time.Second
)

func tokenIn(secret *corev1.Secret) string { return string(secret.Data[corev1.ServiceAccountTokenKey]) }

func (l link) tokenSecrets() typedcorev1.SecretInterface {
	return l.from.client.CoreV1().Secrets(accountNamespace)
}

// id is the value of labelLink.
func (l link) id() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%s/%s", l.to.id, l.Secret, l.from.Name))
	return fmt.Sprintf("%x", sum[:8])
}

// tokens sorts the tokens in the cluster that is read by what they are to one link.
type tokens struct {
	// inUse is the link's own token in the daemon's Secret, or nil. earlier are its other ones.
	inUse   *corev1.Secret
	earlier []*corev1.Secret
	// shared is the token of manifests/remote, if that is in the daemon's Secret.
	shared *corev1.Secret
	// others belong to the same account, and to other links.
	others []*corev1.Secret
}

func (t tokens) own() []*corev1.Secret {
	if t.inUse == nil {
		return t.earlier
	}
	return append([]*corev1.Secret{t.inUse}, t.earlier...)
}

func (l link) listTokens(ctx context.Context, reader, stored string) (found tokens, _ error) {
	list, err := l.tokenSecrets().List(ctx, metav1.ListOptions{
		FieldSelector: "type=" + string(corev1.SecretTypeServiceAccountToken),
	})
	if err != nil {
		return found, l.from.failure(err)
	}
	for i := range list.Items {
		secret := &list.Items[i]
		isStored := stored != "" && tokenIn(secret) == stored
		switch {
		case isStored && secret.Name == sharedToken:
			found.shared = secret
		case isStored && secret.Labels[labelReader] != "":
			found.inUse = secret
		case secret.Labels[labelLink] == l.id() && l.to.id != "":
			found.earlier = append(found.earlier, secret)
		case secret.Labels[labelReader] == reader:
			found.others = append(found.others, secret)
		}
	}
	return found, nil
}

// tokenSecret returns a Secret that Kubernetes fills with a token of the account.
func (l link) tokenSecret(a account) *corev1.Secret {
	return &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: accountNamespace, Name: a.name() + "-token",
			Labels:      map[string]string{labelReader: a.reader, labelRemote: l.from.Name},
			Annotations: map[string]string{corev1.ServiceAccountNameKey: a.name()},
		},
		Type: corev1.SecretTypeServiceAccountToken,
	}
}

// createToken gives each Secret a new name, because for the same name Kubernetes may issue a
// revoked token again.
func (l link) createToken(ctx context.Context, a account) (*corev1.Secret, error) {
	secret := l.tokenSecret(a)
	secret.Name, secret.GenerateName, secret.Labels[labelLink] = "", secret.Name+"-", l.id()
	created, err := l.tokenSecrets().Create(ctx, secret, metav1.CreateOptions{})
	if err != nil {
		return nil, l.from.failure(err)
	}
	err = wait.PollUntilContextTimeout(ctx, tokenPoll, l.Timeout, true, func(context.Context) (bool, error) {
		secret, err = l.tokenSecrets().Get(ctx, created.Name, metav1.GetOptions{})
		return err == nil && tokenIn(secret) != "", err
	})
	if err != nil {
		l.discard(ctx, created)
		return nil, fmt.Errorf("the context %s: wait for a token: %w; make sure that the cluster's controller "+
			"manager runs, and try again", l.from.Context, err)
	}
	return secret, nil
}

// discard deletes a token that no daemon has got. If that fails, the next run revokes it.
func (l link) discard(ctx context.Context, token *corev1.Secret) {
	_ = l.tokenSecrets().Delete(context.WithoutCancel(ctx), token.Name, metav1.DeleteOptions{})
}

// revokeWhenUnused deletes a token once no replica of the daemon uses it any more. A kubelet
// passes on a changed Secret at a time of its own, so only the token's use can tell.
func (l link) revokeWhenUnused(ctx context.Context, name string) error {
	l.announceWait()
	secrets, lastUse := l.tokenSecrets(), time.Now()
	err := wait.PollUntilContextTimeout(ctx, usePoll, l.RevokeTimeout, true, func(context.Context) (bool, error) {
		secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
		if err != nil || secret.Labels[labelLastUsed] == "" {
			return time.Since(lastUse) >= QuietPeriod, err
		}
		_, err = secrets.Patch(ctx, name, types.MergePatchType,
			[]byte(`{"metadata":{"labels":{"`+labelLastUsed+`":null}}}`), metav1.PatchOptions{})
		lastUse = time.Now()
		return false, err
	})
	if err == nil {
		err = secrets.Delete(ctx, name, metav1.DeleteOptions{})
	}
	if err == nil || apierrors.IsNotFound(err) {
		return nil
	}
	cause := kube.Redact(err)
	if wait.Interrupted(err) && ctx.Err() == nil {
		cause = fmt.Sprintf("something still used it %s ago", time.Since(lastUse).Round(time.Second))
	}
	return fmt.Errorf("%s has a new credential for %s, but its old token stays valid: %s; "+
		"repeat the command without --rotate to wait again, or revoke it now with `%s`",
		l.to.Name, l.from.Name, cause, l.deleteCommand("secret/"+name))
}

func (l link) deleteCommand(objects string) string {
	return fmt.Sprintf("kubectl --context %s -n %s delete %s",
		kube.ShellWord(l.from.Context), accountNamespace, objects)
}

func (l link) sharedTokenWarning() string {
	return fmt.Sprintf(
		"the token that all readers of %s have shared stays valid; once none of them needs it, revoke it with `%s`",
		l.from.Name, l.deleteCommand("secret/"+sharedToken+" serviceaccount/"+sharedAccount))
}

func (l link) otherTokenWarning(token *corev1.Secret) string {
	return fmt.Sprintf(
		"%s has a token for another link of a cluster called %s; if that link is gone, revoke it with `%s`",
		l.from.Name, token.Labels[labelReader], l.deleteCommand("secret/"+token.Name))
}
