package link

import (
	"bytes"
	"context"
	"fmt"
	"path"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/retry"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// This file reads and writes the daemon's Secret of kubeconfigs.

// stored is what that Secret says of a connection.
type stored struct {
	exists bool
	// account has no reader unless the link has an account of its own.
	account account
	token   string
	cluster *clientcmdapi.Cluster
	// user, namespace and tokenFile are those of the kubeconfig's context.
	user, namespace, tokenFile string
	// isGenerated is true if svcbridge wrote the kubeconfig, and not a person.
	isGenerated bool
	// isKnown is true once the token has been found in the cluster that the daemon logs in to.
	isKnown bool
}

// keyIn returns the remote's key, which may have an extension, as in east.yaml.
func (c *Cluster) keyIn(secret *corev1.Secret) (key string, exists bool) {
	for key := range secret.Data {
		if remotes.NameOf(key) == c.Name {
			return key, true
		}
	}
	return c.Name, false
}

func (l link) readStored(ctx context.Context) (stored, error) {
	s, err := l.readKubeconfig(ctx)
	s.account = accountNamed(s.user)
	s.isGenerated = s.account.reader != ""
	s.account.projected = s.isGenerated && s.tokenFile == l.projectedFile()
	return s, err
}

func (c connection) readKubeconfig(ctx context.Context) (s stored, _ error) {
	secret, err := c.to.client.CoreV1().Secrets(c.Secret.Namespace).Get(ctx, c.Secret.Name, metav1.GetOptions{})
	if err != nil {
		return s, c.to.failure(kube.IgnoreNotFound(err))
	}
	var key string
	key, s.exists = c.keyIn(secret)
	// A file that can't be understood is no error, since it is about to be replaced or removed.
	raw, _ := clientcmd.Load(secret.Data[key])
	if raw == nil || raw.Contexts[raw.CurrentContext] == nil {
		return s, nil
	}
	names := raw.Contexts[raw.CurrentContext]
	s.cluster, s.namespace = raw.Clusters[names.Cluster], names.Namespace
	if s.cluster != nil && s.cluster.CertificateAuthority != "" {
		// The authority is another key of the Secret, or else it is out of reach.
		s.cluster.CertificateAuthorityData = secret.Data[path.Clean(s.cluster.CertificateAuthority)]
		s.cluster.CertificateAuthority = ""
	}
	if user := raw.AuthInfos[names.AuthInfo]; user != nil {
		s.user, s.token, s.tokenFile = names.AuthInfo, user.Token, user.TokenFile
	}
	return s, nil
}

// store puts the kubeconfig into the Secret, and leaves the other remotes alone.
func (c connection) store(ctx context.Context, kubeconfig []byte) (change Change, err error) {
	err = c.editSecret(ctx, func(secret *corev1.Secret) bool {
		key, exists := c.keyIn(secret)
		switch {
		case !exists:
			change = Added
		case bytes.Equal(secret.Data[key], kubeconfig):
			change = Unchanged
		default:
			change = Updated
		}
		secret.Data[key] = kubeconfig
		return change != Unchanged
	})
	return change, err
}

func (c connection) removeStored(ctx context.Context) error {
	return c.editSecret(ctx, func(secret *corev1.Secret) bool {
		key, exists := c.keyIn(secret)
		delete(secret.Data, key)
		return exists
	})
}

// editSecret gives edit the Secret, or an empty one, and writes it if edit returns true.
func (c connection) editSecret(ctx context.Context, edit func(*corev1.Secret) bool) error {
	c.to.storing.Lock()
	defer c.to.storing.Unlock()
	secrets := c.to.client.CoreV1().Secrets(c.Secret.Namespace)
	err := retry.OnError(retry.DefaultRetry, kube.IsRace, func() error {
		secret, err := secrets.Get(ctx, c.Secret.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			secret, err = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: c.Secret.Name}}, nil
		}
		if err != nil {
			return err
		}
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		switch {
		case !edit(secret):
		case secret.UID == "":
			_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
		default:
			_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return c.to.failure(fmt.Errorf("write the Secret %s: %w", c.Secret, err))
	}
	return nil
}
