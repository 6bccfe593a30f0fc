package link

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file revokes tokens for good. Kubernetes makes a token from the name of its Secret and the UID
// of its account, so the same two give the same token again.

const (
	// labelLastUsed is set by the API server whenever it accepts a token whose Secret lacks it.
	labelLastUsed = "kubernetes.io/legacy-token-last-used"
	// labelRevoked is on a Secret whose token was replaced by revokedToken.
	labelRevoked = meta.Prefix + "revoked"
	revokedToken = "REVOKED"
	revokePatch  = `{"metadata":{"labels":{"` + labelRevoked + `":"true"}},` +
		`"stringData":{"token":"` + revokedToken + `"}}`

	usePoll = 2 * time.Second
	// QuietPeriod is how long a token must go unused before it is revoked. A healthy replica
	// renews its watches within 35 s, and the API server remembers a login for 10 s.
	QuietPeriod = 45 * time.Second
)

func isRevoked(token *corev1.Secret) bool {
	return token.Labels[labelRevoked] != "" && tokenIn(token) == revokedToken
}

// mayBeAppliedAgain reports whether a token's Secret has a fixed name, as one in a Git repository does.
func mayBeAppliedAgain(token *corev1.Secret) bool { return token.GenerateName == "" }

// revokeToken deletes a token's Secret, unless that may be applied again. Such a Secret stays until its
// account goes, and holds another text. The API server accepts only the token that is in the Secret.
func (c connection) revokeToken(ctx context.Context, token *corev1.Secret) error {
	if !mayBeAppliedAgain(token) {
		return kube.IgnoreNotFound(c.tokenSecrets().Delete(ctx, token.Name, metav1.DeleteOptions{DryRun: c.dryRun()}))
	}
	_, err := c.tokenSecrets().
		Patch(ctx, token.Name, types.MergePatchType, []byte(revokePatch), metav1.PatchOptions{DryRun: c.dryRun()})
	return kube.IgnoreNotFound(err)
}

func (o *Options) dryRun() []string {
	if o.DryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// deleteUnusedAccounts deletes those of the accounts that no valid token belongs to, and names what there
// was. Kubernetes then deletes the Secrets that revokeToken has left.
func (l link) deleteUnusedAccounts(
	ctx context.Context, accounts []account, valid []*corev1.Secret,
) (deleted []string, _ error) {
	for i, a := range accounts {
		if slices.Contains(accounts[:i], a) || slices.Contains(accountsOf(valid), a) {
			continue
		}
		names, err := l.from.deleteAccount(ctx, a, metav1.DeleteOptions{DryRun: l.dryRun()})
		deleted = append(deleted, names...)
		if err != nil {
			return deleted, err
		}
	}
	return deleted, nil
}

// revokeAllWhenUnused waits for the tokens side by side, and names those that it has revoked.
func (c connection) revokeAllWhenUnused(ctx context.Context, tokens []*corev1.Secret) (revoked []string, _ error) {
	errs := inParallel(tokens, func(token *corev1.Secret) error { return c.revokeWhenUnused(ctx, token) })
	for i, token := range tokens {
		if errs[i] == nil {
			revoked = append(revoked, "Secret "+token.Name)
		}
	}
	return revoked, errors.Join(errs...)
}

// revokeWhenUnused revokes a token once no replica of the daemon uses it any more. A kubelet
// passes on a changed Secret at a time of its own, so only the token's use can tell.
func (c connection) revokeWhenUnused(ctx context.Context, token *corev1.Secret) error {
	c.announceWait()
	secrets, lastUse := c.tokenSecrets(), time.Now()
	err := wait.PollUntilContextTimeout(ctx, usePoll, c.RevokeTimeout, true, func(context.Context) (bool, error) {
		secret, err := secrets.Get(ctx, token.Name, metav1.GetOptions{})
		if err != nil || secret.Labels[labelLastUsed] == "" {
			return time.Since(lastUse) >= QuietPeriod, err
		}
		_, err = secrets.Patch(ctx, token.Name, types.MergePatchType,
			[]byte(`{"metadata":{"labels":{"`+labelLastUsed+`":null}}}`), metav1.PatchOptions{})
		lastUse = time.Now()
		return false, err
	})
	if err == nil {
		err = c.revokeToken(ctx, token)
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
		c.to.Name, c.from.Name, cause, c.revokeCommand(token))
}

// revokeCommand does by hand what revokeToken does.
func (c connection) revokeCommand(token *corev1.Secret) string {
	if !mayBeAppliedAgain(token) {
		return c.deleteCommand("secret/" + token.Name)
	}
	return c.kubectl("patch secret/" + token.Name + " -p " + kube.ShellWord(revokePatch))
}

func (c connection) deleteCommand(objects string) string { return c.kubectl("delete " + objects) }

func (c connection) kubectl(args string) string {
	return fmt.Sprintf("kubectl --context %s -n %s %s", kube.ShellWord(c.from.Context), c.tokenNamespace, args)
}

func (l link) sharedTokenWarning() string {
	return fmt.Sprintf(
		"the token that all readers of %s have shared stays valid; once none of them needs it, revoke it with `%s`",
		l.from.Name, l.deleteCommand("secret/"+sharedToken+" serviceaccount/"+sharedAccount))
}

func (l link) otherTokenWarning(token *corev1.Secret) string {
	return fmt.Sprintf("%s has a token of a cluster called %s that is not known to be this link's; "+
		"if no other link needs it, revoke it with `%s`",
		l.from.Name, token.Labels[labelReader], l.revokeCommand(token))
}
