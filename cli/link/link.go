package link

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/retry"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// Link lets the daemon of one cluster read another cluster.
type Link struct {
	// Name is what the daemon will call the remote.
	Name string
	// To is where the daemon runs, and From the cluster that it will read.
	To, From *rest.Config
	// Secret holds the daemon's kubeconfigs.
	Secret cache.ObjectName
	// Server and ServerName, if set, replace those of From.
	Server, ServerName string
	// Timeout bounds each request, and the wait for the token.
	Timeout time.Duration
}

// Result is what Make did.
type Result struct {
	Name   string `json:"name"`
	Server string `json:"server"`
	Secret string `json:"secret"`
	// Change is "added", "updated" or "unchanged".
	Change   string   `json:"change"`
	Warnings []string `json:"warnings,omitempty"`
}

// Make creates what is missing in both clusters. The Secret is written last,
// so a failure leaves a working link as it was.
func (l Link) Make(ctx context.Context) (Result, error) {
	to, err := kube.Connect(l.Name, l.To, l.Timeout)
	if err != nil {
		return Result{}, err
	}
	defer to.Close()
	from, err := kube.Connect(l.Name, l.From, l.Timeout)
	if err != nil {
		return Result{}, err
	}
	defer from.Close()
	identityService := remotes.FindIdentityService(ctx, to, "")
	if err := l.checkClusters(ctx, to, from, identityService); err != nil {
		return Result{}, err
	}
	token, err := makeAccount(ctx, from, l.Timeout)
	if err != nil {
		return Result{}, err
	}
	result := Result{Name: l.Name, Secret: l.Secret.String()}
	var kubeconfig []byte
	// Naming a certificate authority turns off the system's, which may be the only ones that
	// know the server. So the second attempt leaves the remote's own authority out.
	for _, ownCA := range [][]byte{token.Data[corev1.ServiceAccountRootCAKey], nil} {
		if kubeconfig, err = l.kubeconfig(string(token.Data[corev1.ServiceAccountTokenKey]), ownCA); err == nil {
			err = l.try(ctx, kubeconfig, &result)
		}
		if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); !unknown {
			break
		}
	}
	if err != nil {
		return Result{}, err
	}
	if result.Change, err = l.store(ctx, to, kubeconfig); err != nil {
		return Result{}, fmt.Errorf("write the Secret %s: %w", l.Secret, err)
	}
	return result, nil
}

// checkClusters finds the likely mistakes before anything is written.
func (l Link) checkClusters(ctx context.Context, to, from *kube.Client, identityService *corev1.Service) error {
	_, err := to.CoreV1().Namespaces().Get(ctx, l.Secret.Namespace, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("--to-context has no namespace %q; install svcbridge there first, or name its namespace with -n", l.Secret.Namespace)
	}
	if err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("--to-context: %w; %s", err, kube.Cure(err, "log in again"))
	}
	err = remotes.CheckDistinct(ctx, to, from, identityService)
	if errors.Is(err, remotes.ErrSameCluster) {
		return errors.New("--to-context and --from-context are the same cluster; name two different ones")
	}
	if err != nil {
		return fmt.Errorf("--from-context: %w; %s", err, kube.Cure(err, "log in as an administrator"))
	}
	return nil
}

// kubeconfig returns the daemon's file. ownCA is the authority that the remote
// gives to its own pods.
func (l Link) kubeconfig(token string, ownCA []byte) ([]byte, error) {
	from := rest.CopyConfig(l.From)
	if err := rest.LoadTLSFiles(from); err != nil {
		return nil, fmt.Errorf("read the certificates of --from-context: %w", err)
	}
	cluster := &clientcmdapi.Cluster{Server: from.Host, TLSServerName: from.ServerName, CertificateAuthorityData: from.CAData}
	if l.Server != "" {
		cluster.Server, cluster.TLSServerName = l.Server, ""
	}
	if l.ServerName != "" {
		cluster.TLSServerName = l.ServerName
	}
	// The remote's own authority is added in two cases. An address from --server may bypass
	// the proxy whose authority the context has. And an insecure context has no authority,
	// but the token never expires and so must only go to a verified server.
	if (l.Server != "" || from.Insecure) && !bytes.Contains(from.CAData, ownCA) {
		cluster.CertificateAuthorityData = slices.Concat(from.CAData, []byte("\n"), ownCA)
	}
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{l.Name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{l.Name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{l.Name: {Cluster: l.Name, AuthInfo: l.Name}},
		CurrentContext: l.Name,
	})
}

// try reads the remote with the new kubeconfig. An unreachable server gives a warning,
// since the daemon may still reach it. A server that refuses the request gives an error.
func (l Link) try(ctx context.Context, kubeconfig []byte, result *Result) error {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return err
	}
	result.Server = kube.RedactText(config.Host)
	client, err := kube.Connect(l.Name, config, l.Timeout)
	if err != nil {
		return err
	}
	defer client.Close()
	// The authorizer needs a moment to see a new binding.
	err = retry.OnError(wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 7}, func(err error) bool {
		return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)
	}, func() error {
		_, err := client.CoreV1().Services("").List(ctx, metav1.ListOptions{Limit: 1})
		return err
	})
	switch {
	case err != nil && !kube.IsUnreachable(err):
		return fmt.Errorf("the new account doesn't work at %s: %w; give the API server's own address with --server, "+
			"and a name from its certificate with --tls-server-name if that differs", result.Server, err)
	case err != nil:
		result.Warnings = append(result.Warnings, result.Server+" can't be reached from here, so it is untested; `svcbridge status` shows whether the daemon reaches it")
	}
	if isLoopback(config.Host) {
		result.Warnings = append(result.Warnings, result.Server+" is a loopback address, which a pod can't reach; give another with --server")
	}
	return nil
}

func isLoopback(server string) bool {
	u, err := url.Parse(server)
	if err != nil {
		return false
	}
	addr, _ := netip.ParseAddr(u.Hostname())
	return addr.IsLoopback() || addr.IsUnspecified() || u.Hostname() == "localhost"
}

// store puts the kubeconfig into the Secret, and leaves the other remotes alone.
func (l Link) store(ctx context.Context, to *kube.Client, kubeconfig []byte) (change string, err error) {
	secrets := to.CoreV1().Secrets(l.Secret.Namespace)
	err = retry.OnError(retry.DefaultRetry, kube.IsRace, func() error {
		change = "added"
		secret, err := secrets.Get(ctx, l.Secret.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: l.Secret.Name}, Data: map[string][]byte{l.Name: kubeconfig}}
			_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
			return err
		}
		if err != nil {
			return err
		}
		key := l.Name
		for existing := range secret.Data {
			if remotes.NameOf(existing) == l.Name { // The key may have an extension, as in east.yaml.
				key, change = existing, "updated"
			}
		}
		if bytes.Equal(secret.Data[key], kubeconfig) {
			change = "unchanged"
			return nil
		}
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = kubeconfig
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
		return err
	})
	return change, err
}
