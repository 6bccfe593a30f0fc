package link

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// This file makes the daemon's kubeconfig, and tests it.

// entry returns how daemons reach the cluster: the stored address, which may be nil, or else the context's,
// with the parts that the flags change. ownCA is the authority that the cluster gives to its own pods.
func (c *Cluster) entry(stored *clientcmdapi.Cluster, ownCA []byte) (*clientcmdapi.Cluster, error) {
	config := rest.CopyConfig(c.Config)
	if err := rest.LoadTLSFiles(config); err != nil {
		return nil, fmt.Errorf("read the certificates of the context %s: %w", c.Context, err)
	}
	entry := &clientcmdapi.Cluster{Server: config.Host, TLSServerName: config.ServerName}
	if stored != nil {
		entry = stored.DeepCopy()
	}
	before := entry.Server
	entry.Server = cmp.Or(ptr.Deref(c.Server, before), config.Host)
	// The context's name for the certificate belongs to the context's address.
	nameAt := func(server string) string {
		if server == config.Host {
			return config.ServerName
		}
		return ""
	}
	if c.ServerName != nil || entry.TLSServerName == nameAt(before) {
		entry.TLSServerName = cmp.Or(ptr.Deref(c.ServerName, ""), nameAt(entry.Server))
	}
	entry.ProxyURL = ptr.Deref(c.ProxyURL, entry.ProxyURL)
	// The cluster's own authority is added in two cases. Another address may bypass the proxy
	// whose authority the context has. And an insecure context has no authority, but a token
	// must only go to a verified server.
	entry.CertificateAuthorityData, entry.InsecureSkipTLSVerify = config.CAData, false
	if (entry.Server != config.Host || config.Insecure) && !bytes.Contains(config.CAData, ownCA) {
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
	return writeKubeconfig(clientcmdapi.Context{Cluster: name, AuthInfo: user}, entry, credential)
}

// writeKubeconfig returns a file with one context, which is called as its cluster is.
func writeKubeconfig(
	names clientcmdapi.Context, entry *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo,
) ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{names.Cluster: entry},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{names.AuthInfo: user},
		Contexts:       map[string]*clientcmdapi.Context{names.Cluster: &names},
		CurrentContext: names.Cluster,
	})
}

// testedEntry is an entry, with what its test has shown.
type testedEntry struct {
	entry *clientcmdapi.Cluster
	// server is the entry's address, fit to be printed.
	server   string
	warnings []string
}

// testEntry returns an entry at which the token works. An unreachable server gives a
// warning, since the daemon may still reach it. A server that refuses gives an error.
func (c connection) testEntry(ctx context.Context, previous stored, cred credential) (testedEntry, error) {
	entry, err := c.chooseEntry(ctx, previous, cred)
	if entry == nil {
		return testedEntry{}, err
	}
	tested := testedEntry{entry: entry, server: kube.RedactText(entry.Server), warnings: c.from.addressWarnings(entry)}
	if kube.IsUnreachable(err) {
		tested.warnings = append(tested.warnings,
			tested.server+" can't be reached from here, so it is untested; `svcbridge status` shows whether the "+
				"daemon reaches it")
		err = nil
		if cred.needsTest {
			// Whether the cluster accepts the token can still be learned by the caller's own way.
			config := rest.AnonymousClientConfig(c.from.Config)
			config.BearerToken = cred.token
			err = c.try(ctx, config)
		}
	}
	if err != nil {
		return tested,
			fmt.Errorf("the new account doesn't work at %s: %w; give the API server's own address with --server, "+
				"and a name from its certificate with --tls-server-name if that differs", tested.server, err)
	}
	return tested, nil
}

// chooseEntry keeps the stored address, unless that belongs to another cluster than the context's. It returns
// the entry with the result of its test, or no entry with an error.
func (c connection) chooseEntry(ctx context.Context, previous stored, cred credential) (*clientcmdapi.Cluster, error) {
	kept := previous.cluster
	if kept == nil || !strings.HasPrefix(kept.Server, "https://") {
		return c.tryAuthorities(ctx, nil, false, cred)
	}
	isUnknown := !previous.isKnown && c.isUnknownAuthority(kept.CertificateAuthorityData, cred)
	// A generated entry has the cluster's or the context's authority. A person's may have that of a proxy.
	isOfAnotherCluster := isUnknown && previous.isGenerated
	entry, err := c.tryAuthorities(ctx, kept, !kept.InsecureSkipTLSVerify && !isOfAnotherCluster, cred)
	// A tunnel on loopback is no replacement for an address that pods may reach.
	isTunnel := isLoopback(c.from.Config.Host) && !isLoopback(kept.Server)
	switch {
	case err == nil || !isUnknown || isTunnel:
		return entry, err
	case isOfAnotherCluster || c.from.Server != nil || !kube.IsUnreachable(err):
		return c.tryAuthorities(ctx, nil, false, cred)
	}
	return nil, fmt.Errorf("the stored address %s can't be reached from here, and may be another cluster's; "+
		"name the right one with --server, or take the context's with --server=", kube.RedactText(kept.Server))
}

// isUnknownAuthority reports whether a stored authority is neither the cluster's own nor that of its context.
func (c connection) isUnknownAuthority(storedCA []byte, cred credential) bool {
	if len(storedCA) == 0 || len(cred.ownCA) == 0 {
		return false
	}
	ofContext, err := c.from.entry(nil, nil)
	isStored := func(ca []byte) bool { return len(ca) > 0 && bytes.Contains(storedCA, bytes.TrimSpace(ca)) }
	return err == nil && !isStored(cred.ownCA) && !isStored(ofContext.CertificateAuthorityData)
}

// tryAuthorities tests an address with each certificate authority that may know its server. It returns the
// first entry that gets past the certificate, or else the last, with the result of its test.
func (c connection) tryAuthorities(
	ctx context.Context, kept *clientcmdapi.Cluster, keepsAuthority bool, cred credential,
) (entry *clientcmdapi.Cluster, err error) {
	var entries []*clientcmdapi.Cluster
	// Naming a certificate authority turns off the system's, which may be the only ones that
	// know the server. So the second entry leaves the cluster's own authority out.
	for _, ownCA := range [][]byte{cred.ownCA, nil} {
		if entry, err = c.from.entry(kept, ownCA); err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	if keepsAuthority && entry.Server == kept.Server {
		withStored := entry.DeepCopy()
		withStored.CertificateAuthorityData = kept.CertificateAuthorityData
		entries = slices.Insert(entries, 0, withStored)
	}
	for _, entry = range entries {
		err = c.tryEntry(ctx, entry, cred.token)
		if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); !unknown {
			break
		}
	}
	return entry, err
}

func (c connection) tryEntry(ctx context.Context, entry *clientcmdapi.Cluster, token string) error {
	names := clientcmdapi.Context{Cluster: c.from.Name, AuthInfo: c.from.Name}
	kubeconfig, err := writeKubeconfig(names, entry, &clientcmdapi.AuthInfo{Token: token})
	if err != nil {
		return err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return err
	}
	return c.try(ctx, config)
}

func (c connection) try(ctx context.Context, config *rest.Config) error {
	client, _, err := c.dial(c.from.Name, config)
	if err != nil {
		return err
	}
	defer client.Close()
	// The authorizer needs a moment to see a new binding.
	return retry.OnError(wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 7}, func(err error) bool {
		return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)
	}, func() error { return c.probe(ctx, client) })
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
	return err == nil && remotes.IsLoopback(u)
}
