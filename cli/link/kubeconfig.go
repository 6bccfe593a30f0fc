package link

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/retry"

	"github.com/svcbridge/svcbridge/kube"
)

// This file makes the daemon's kubeconfig, and tests it.

// entry returns how daemons reach the cluster. ownCA is the authority that the cluster gives
// to its own pods.
func (c *Cluster) entry(ownCA []byte) (*clientcmdapi.Cluster, error) {
	config := rest.CopyConfig(c.Config)
	if err := rest.LoadTLSFiles(config); err != nil {
		return nil, fmt.Errorf("read the certificates of the context %s: %w", c.Context, err)
	}
	entry := &clientcmdapi.Cluster{
		Server: config.Host, TLSServerName: config.ServerName, CertificateAuthorityData: config.CAData,
		ProxyURL: c.ProxyURL,
	}
	if c.Server != "" {
		entry.Server, entry.TLSServerName = c.Server, ""
	}
	entry.TLSServerName = cmp.Or(c.ServerName, entry.TLSServerName)
	// The cluster's own authority is added in two cases. An address from --server may bypass
	// the proxy whose authority the context has. And an insecure context has no authority,
	// but a token must only go to a verified server.
	if (c.Server != "" || config.Insecure) && !bytes.Contains(config.CAData, ownCA) {
		entry.CertificateAuthorityData = slices.Concat(config.CAData, []byte("\n"), ownCA)
	}
	return entry, nil
}

// kubeconfig returns the daemon's file. A projected account ignores the token.
func (l link) kubeconfig(entry *clientcmdapi.Cluster, a account, token string) ([]byte, error) {
	name, user, credential := l.from.Name, a.name(), &clientcmdapi.AuthInfo{Token: token}
	if a.reader == "" {
		user = name
	} else if a.projected {
		credential = &clientcmdapi.AuthInfo{TokenFile: l.projectedFile()}
	}
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: entry},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: credential},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: user}},
		CurrentContext: name,
	})
}

// testedEntry returns an entry at which the token works. An unreachable server gives a
// warning, since the daemon may still reach it. A server that refuses gives an error.
func (l link) testedEntry(
	ctx context.Context, previous *clientcmdapi.Cluster, cred credential, result *Result,
) (entry *clientcmdapi.Cluster, err error) {
	if l.Rotate && l.from.Address == (Address{}) && isSelfContained(previous) {
		// Nobody should have to retype an address in order to replace a token.
		entry, err = previous, l.tryEntry(ctx, previous, cred.token)
	} else {
		// Naming a certificate authority turns off the system's, which may be the only ones that
		// know the server. So the second attempt leaves the cluster's own authority out.
		for _, ownCA := range [][]byte{cred.ownCA, nil} {
			if entry, err = l.from.entry(ownCA); err != nil {
				return nil, err
			}
			err = l.tryEntry(ctx, entry, cred.token)
			if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); !unknown {
				break
			}
		}
	}
	result.Server = kube.RedactText(entry.Server)
	result.Warnings = append(result.Warnings, l.from.addressWarnings(entry)...)
	if kube.IsUnreachable(err) {
		result.Warnings = append(result.Warnings,
			result.Server+" can't be reached from here, so it is untested; `svcbridge status` shows whether the "+
				"daemon reaches it")
		err = nil
		if cred.account.projected {
			// Whether the cluster trusts the issuer can still be learned by the caller's own way.
			config := rest.AnonymousClientConfig(l.from.Config)
			config.BearerToken = cred.token
			err = l.try(ctx, config)
		}
	}
	if err != nil {
		return nil,
			fmt.Errorf("the new account doesn't work at %s: %w; give the API server's own address with --server, "+
				"and a name from its certificate with --tls-server-name if that differs", result.Server, err)
	}
	return entry, nil
}

// isSelfContained reports whether an entry verifies its server, and needs no other file.
func isSelfContained(entry *clientcmdapi.Cluster) bool {
	return entry != nil && entry.Server != "" && entry.CertificateAuthority == "" && !entry.InsecureSkipTLSVerify
}

func (l link) tryEntry(ctx context.Context, entry *clientcmdapi.Cluster, token string) error {
	kubeconfig, err := l.kubeconfig(entry, account{}, token)
	if err != nil {
		return err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return err
	}
	return l.try(ctx, config)
}

func (l link) try(ctx context.Context, config *rest.Config) error {
	client, _, err := l.dial(l.from.Name, config)
	if err != nil {
		return err
	}
	defer client.Close()
	// The authorizer needs a moment to see a new binding.
	return retry.OnError(wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 7}, func(err error) bool {
		return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)
	}, func() error {
		_, err := client.CoreV1().Services("").List(ctx, metav1.ListOptions{Limit: 1})
		return err
	})
}

func (c *Cluster) addressWarnings(entry *clientcmdapi.Cluster) (warnings []string) {
	if c.Config.Proxy != nil && entry.ProxyURL == "" {
		warnings = append(warnings,
			"the context "+c.Context+
				" has a proxy-url, which the daemon won't use; if it needs a proxy too, name it with --proxy-url")
	}
	first, flag := entry.Server, "--server"
	if entry.ProxyURL != "" {
		first, flag = entry.ProxyURL, "--proxy-url"
	}
	if isLoopback(first) {
		warnings = append(warnings,
			kube.RedactText(first)+" is a loopback address, which a pod can't reach; give another with "+flag)
	}
	return warnings
}

func isLoopback(server string) bool {
	u, err := url.Parse(server)
	if err != nil {
		return false
	}
	addr, _ := netip.ParseAddr(u.Hostname())
	return addr.IsLoopback() || addr.IsUnspecified() || u.Hostname() == "localhost"
}
