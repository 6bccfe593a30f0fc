package link

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/svcbridge/svcbridge/cli/hubstate"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/hub"
)

// Leave takes a member off the hub. If the cluster has a Config, its kubeconfig is removed too. An end that
// can't be reached doesn't stop the other, so that a dead cluster can't keep a token alive.
func (h *Hub) Leave(ctx context.Context, c *Cluster) MemberResult {
	ends := []*Cluster{h.Cluster}
	if c.Config != nil {
		ends = append(ends, c)
	}
	for _, end := range ends {
		end.loginFix = "log in as an administrator"
	}
	defer h.connect(ctx, ends, func(*Cluster) error { return nil })()

	m := h.member(c)
	result := m.newResult()
	if err := m.leave(ctx, &result); err != nil {
		result.Error = kube.Redact(err)
	}
	if len(result.Deleted) > 0 || result.KubeconfigRemoved {
		result.Change = Removed
	}
	return result
}

func (m member) leave(ctx context.Context, result *MemberResult) error {
	var previous stored
	if m.to.usable() {
		previous, m.to.unusable = m.readKubeconfig(ctx)
	}
	if name, named := hub.MemberOf(previous.namespace); named && name != m.to.Name {
		return fmt.Errorf("the context %s has joined as %s, and not as %s, so nothing is removed; "+
			"correct --name or --context", m.to.Context, name, m.to.Name)
	}
	var existing []*unstructured.Unstructured
	var tokens []*corev1.Secret
	if m.from.usable() {
		existing, _, m.from.unusable = m.readObjects(ctx)
	}
	if i := slices.IndexFunc(existing, isAccount); i >= 0 && isFromChart(existing[i]) {
		return fmt.Errorf("the hub's chart has made %s a member, and would bring it back, so nothing is removed; "+
			"take it out of hub.members first, and then repeat this for its Lease and its kubeconfig", m.to.Name)
	}
	if m.from.usable() {
		tokens, m.from.unusable = m.listTokens(ctx)
	}

	errs := []error{m.from.unusable, m.to.unusable}
	if m.from.usable() {
		errs[0] = m.deleteFromHub(ctx, existing, tokens, result)
	}
	if m.to.usable() && previous.exists {
		errs[1] = m.removeKubeconfig(ctx, previous, tokens, result)
	}
	if !m.from.usable() || errs[0] != nil {
		return errors.Join(errs...)
	}
	if len(result.Deleted) == 0 && !result.KubeconfigRemoved {
		return errors.Join(m.unknownName(ctx), errs[1])
	}
	return errors.Join(errs[1], m.noteDrains(ctx, result))
}

// deleteFromHub deletes the account first. Readers then know that the member has left, and don't take the
// loss of its Lease and its records for a fault. The Lease goes once the daemon may no longer make it again.
func (m member) deleteFromHub(
	ctx context.Context, existing []*unstructured.Unstructured, tokens []*corev1.Secret, result *MemberResult,
) error {
	var accounts, others, namespaces []*unstructured.Unstructured
	for _, obj := range slices.Backward(existing) {
		switch {
		case obj.GetDeletionTimestamp() != nil:
		case isAccount(obj):
			accounts = append(accounts, obj)
		case obj.GetKind() == "Namespace":
			namespaces = append(namespaces, obj)
		default:
			others = append(others, obj)
		}
	}
	var secrets []*unstructured.Unstructured
	for _, token := range tokens {
		secrets = append(secrets, inHubNamespace("v1", "Secret", token.Name))
	}
	leases := []*unstructured.Unstructured{inHubNamespace("coordination.k8s.io/v1", "Lease", m.to.Name)}

	for _, obj := range slices.Concat(accounts, secrets, others, leases, namespaces) {
		err := m.from.resourceOf(obj).Delete(ctx, obj.GetName(), metav1.DeleteOptions{DryRun: m.dryRun()})
		if kube.IgnoreNotFound(err) != nil {
			return m.from.failure(fmt.Errorf("delete %s: %w", describe(obj), err))
		}
		// Kubernetes deletes an account's tokens too, and may be quicker.
		if !apierrors.IsNotFound(err) || slices.Contains(secrets, obj) {
			result.Deleted = append(result.Deleted, describe(obj))
		}
	}
	return nil
}

func inHubNamespace(apiVersion, kind, name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"namespace": hub.Namespace, "name": name},
	}}
}

// removeKubeconfig leaves one that may be for another hub, as it is when a member has moved there.
func (m member) removeKubeconfig(
	ctx context.Context, previous stored, tokens []*corev1.Secret, result *MemberResult,
) error {
	isStored := func(token *corev1.Secret) bool { return previous.token != "" && tokenIn(token) == previous.token }
	// While the hub has tokens of the member, they tell. Hubs may share a certificate authority.
	if !slices.ContainsFunc(tokens, isStored) && (len(tokens) > 0 || !m.leadsToHub(previous)) {
		result.Warnings = append(result.Warnings,
			fmt.Sprintf("the kubeconfig in %s is not known to be for this hub, so it stays; if it is, run "+
				"`kubectl --context %s -n %s delete secret %s`",
				m.to.Name, kube.ShellWord(m.to.Context), m.Secret.Namespace, m.Secret.Name))
		return nil
	}
	if !m.DryRun {
		if err := m.removeStored(ctx); err != nil {
			return err
		}
	}
	result.KubeconfigRemoved = true
	return nil
}

// leadsToHub reports whether a kubeconfig has the address or the certificate authority of the hub's context.
func (m member) leadsToHub(previous stored) bool {
	own, err := m.from.entry(nil, nil)
	if err != nil || previous.cluster == nil {
		return false
	}
	authority := bytes.TrimSpace(own.CertificateAuthorityData)
	return previous.cluster.Server == own.Server ||
		len(authority) > 0 && bytes.Contains(previous.cluster.CertificateAuthorityData, authority)
}

func (m member) unknownName(ctx context.Context) error {
	members, err := hubstate.Members(ctx, m.from.client)
	if err != nil {
		return m.from.failure(err)
	}
	return fmt.Errorf("the hub has no member called %s; %s", m.to.Name, hubstate.Describe(members))
}

// noteDrains finds the member's drains. They stay, because they keep traffic from its orphaned endpoints.
func (m member) noteDrains(ctx context.Context, result *MemberResult) error {
	drains, err := hubstate.Drains(ctx, m.from.client)
	for _, d := range drains {
		if d.Source == m.to.Name {
			result.Drains = append(result.Drains, d)
		}
	}
	return m.from.failure(err)
}
