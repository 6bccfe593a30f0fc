package link

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/manifests"
)

// hubKey is the kubeconfig's key in a member's Secret.
const hubKey = "kubeconfig"

// Hub is a hub whose members one command adds or removes.
type Hub struct {
	Options
	Cluster *Cluster
}

// member is a cluster, to, as a member of the hub from.
type member struct{ connection }

func (h *Hub) member(c *Cluster) member {
	return member{connection{
		Options: &h.Options, to: c, from: h.Cluster, tokenNamespace: hub.Namespace, keyIn: hubKeyIn, probe: readHub,
	}}
}

func hubKeyIn(secret *corev1.Secret) (key string, exists bool) {
	_, exists = secret.Data[hubKey]
	return hubKey, exists
}

func readHub(ctx context.Context, client *kube.Client) error {
	if _, err := client.CoreV1().PodTemplates("").List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
		return err
	}
	_, err := client.CoordinationV1().Leases(hub.Namespace).List(ctx, metav1.ListOptions{Limit: 1})
	return err
}

func (c *Cluster) hubLeases() typedcoordinationv1.LeaseInterface {
	return c.client.CoordinationV1().Leases(hub.Namespace)
}

// objects returns what the hub has for this member alone, in the order in which to create it.
func (m member) objects() []*unstructured.Unstructured { return decode(manifests.HubMember(m.to.Name)) }

// readObjects returns those of the member's objects that the hub has, as they are there, and the others.
func (m member) readObjects(ctx context.Context) (existing, missing []*unstructured.Unstructured, _ error) {
	for _, obj := range m.objects() {
		switch found, err := m.from.resourceOf(obj).Get(ctx, obj.GetName(), metav1.GetOptions{}); {
		case err == nil:
			existing = append(existing, found)
		case apierrors.IsNotFound(err):
			missing = append(missing, obj)
		default:
			return nil, nil, m.from.failure(err)
		}
	}
	return existing, missing, nil
}

func isAccount(obj *unstructured.Unstructured) bool { return obj.GetKind() == "ServiceAccount" }

// isFromChart goes by a label, since Argo CD renders a chart without Helm's annotations.
func isFromChart(obj *unstructured.Unstructured) bool {
	return strings.HasPrefix(obj.GetLabels()["helm.sh/chart"], "svcbridge-")
}

func describe(obj *unstructured.Unstructured) string { return obj.GetKind() + " " + obj.GetName() }

func (m member) tokenSecret() *corev1.Secret {
	secret := newTokenSecret(hub.Namespace, hub.AccountOf(m.to.Name), map[string]string{hub.LabelMember: m.to.Name})
	secret.Annotations[annotationSecret] = m.Secret.String()
	return secret
}

// listTokens returns the Secrets of all tokens of the member's account, whoever made them.
func (m member) listTokens(ctx context.Context) (found []*corev1.Secret, _ error) {
	list, err := m.listTokenSecrets(ctx)
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		if list.Items[i].Annotations[corev1.ServiceAccountNameKey] == hub.AccountOf(m.to.Name) {
			found = append(found, &list.Items[i])
		}
	}
	return found, nil
}

// kubeconfig returns the daemon's file. Its namespace tells a daemon without --cluster-name who it is.
func (m member) kubeconfig(entry *clientcmdapi.Cluster, token string) ([]byte, error) {
	names := clientcmdapi.Context{
		Cluster: hub.DefaultName, AuthInfo: hub.AccountOf(m.to.Name), Namespace: hub.NamespaceOf(m.to.Name),
	}
	return writeKubeconfig(names, entry, &clientcmdapi.AuthInfo{Token: token})
}

func (m member) newResult() MemberResult {
	return MemberResult{
		Name: m.to.Name, Secret: m.Secret.String(), Change: Failed,
		daemon: Result{context: m.to.Context, namespace: m.Secret.Namespace}, hubContext: m.from.Context,
	}
}

func (c *Cluster) leaveCommand(name string) string {
	return fmt.Sprintf("svcbridge hub leave --hub-context %s --name %s", kube.ShellWord(c.Context), name)
}
