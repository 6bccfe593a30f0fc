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

// stored is what that Secret says of a link.
type stored struct {
	exists bool
	// account has no reader unless the link has an account of its own.
	account account
	token   string
	cluster *clientcmdapi.Cluster
}

// keyIn returns the remote's key, which may have an extension, as in east.yaml.
func (l link) keyIn(secret *corev1.Secret) (key string, exists bool) {
	for key := range secret.Data {
		if remotes.NameOf(key) == l.from.Name {
			return key, true
		}
	}
	return l.from.Name, false
}

func (l link) readStored(ctx context.Context) (s stored, _ error) {
	secret, err := l.to.client.CoreV1().Secrets(l.Secret.Namespace).Get(ctx, l.Secret.Name, metav1.GetOptions{})
	if err != nil {
		return s, l.to.failure(kube.IgnoreNotFound(err))
	}
	var key string
	key, s.exists = l.keyIn(secret)
	// A file that can't be understood is no error, since it is about to be replaced or removed.
	raw, _ := clientcmd.Load(secret.Data[key])
	if raw == nil || raw.Contexts[raw.CurrentContext] == nil {
		return s, nil
	}
	names := raw.Contexts[raw.CurrentContext]
	s.cluster = raw.Clusters[names.Cluster]
	if s.cluster != nil && s.cluster.CertificateAuthority != "" {
		// The authority is another key of the Secret, or else it is out of reach.
		s.cluster.CertificateAuthorityData = secret.Data[path.Clean(s.cluster.CertificateAuthority)]
		s.cluster.CertificateAuthority = ""
	}
	if user := raw.AuthInfos[names.AuthInfo]; user != nil {
		s.token, s.account = user.Token, accountNamed(names.AuthInfo)
		s.account.projected = s.account.reader != "" && user.TokenFile == l.projectedFile()
	}
	return s, nil
}

// store puts the kubeconfig into the Secret, and leaves the other remotes alone.
func (l link) store(ctx context.Context, kubeconfig []byte) (change Change, err error) {
	err = l.editSecret(ctx, func(secret *corev1.Secret) bool {
		key, exists := l.keyIn(secret)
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

func (l link) removeStored(ctx context.Context) error {
	return l.editSecret(ctx, func(secret *corev1.Secret) bool {
		key, exists := l.keyIn(secret)
		delete(secret.Data, key)
		return exists
	})
}

// editSecret gives edit the Secret, or an empty one, and writes it if edit returns true.
func (l link) editSecret(ctx context.Context, edit func(*corev1.Secret) bool) error {
	l.to.storing.Lock()
	defer l.to.storing.Unlock()
	secrets := l.to.client.CoreV1().Secrets(l.Secret.Namespace)
	err := retry.OnError(retry.DefaultRetry, kube.IsRace, func() error {
		secret, err := secrets.Get(ctx, l.Secret.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			secret, err = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: l.Secret.Name}}, nil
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
		return l.to.failure(fmt.Errorf("write the Secret %s: %w", l.Secret, err))
	}
	return nil
}
