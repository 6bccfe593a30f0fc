package remotes

import (
	"crypto/sha256"
	"fmt"
	"sync"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // This registers the auth provider.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/kube"
)

// client-go makes one OIDC provider for each server, and keeps it with its tokens until the process ends.
// remoteOIDC is the same provider, of which there is one for each login.
const (
	oidc       = "oidc"
	remoteOIDC = "remote-oidc"
)

// loginProvider carries a login's provider to the plugin, in the only field of a config that can hold it.
type loginProvider struct {
	tokenSaver
	provider rest.AuthProvider
}

func init() {
	utilruntime.Must(rest.RegisterAuthProviderPlugin(remoteOIDC,
		func(_ string, _ map[string]string, persister rest.AuthProviderConfigPersister) (rest.AuthProvider, error) {
			if own, isOwn := persister.(loginProvider); isOwn {
				return own.provider, nil
			}
			return nil, fmt.Errorf("a kubeconfig can't name the auth provider %s; write %s", remoteOIDC, oidc)
		}))
}

// providerHash is the hash of an auth provider's settings and tokens.
type providerHash [sha256.Size]byte

// hashProvider relies on fmt, which prints a map in the order of its keys.
func hashProvider(config map[string]string) providerHash {
	return sha256.Sum256(fmt.Appendf(nil, "%q", config))
}

type kubeconfigUser struct{ path, name string }

// login is what a person has put into a kubeconfig, with the tokens that refreshing has made of it.
type login struct{ first, lastRead, lastSaved providerHash }

// logins is shared by the whole process, as client-go's providers are.
var logins = struct {
	sync.Mutex
	of map[kubeconfigUser]login
}{of: map[kubeconfigUser]login{}}

// loginOf returns a hash that changes with a user's login, and not with the tokens that the provider saves.
func loginOf(user kubeconfigUser, config map[string]string) providerHash {
	read := hashProvider(config)
	logins.Lock()
	defer logins.Unlock()
	current := logins.of[user]
	if read != current.lastRead && read != current.lastSaved {
		current = login{first: read}
	}
	current.lastRead = read
	logins.of[user] = current
	return current.first
}

// useOIDC gives a config the provider of its login, and returns that login's hash.
func useOIDC(config *rest.Config, user kubeconfigUser) (providerHash, error) {
	saver := tokenSaver{user, loginOf(user, config.AuthProvider.Config)}
	// The provider uses the address only as its key.
	provider, err := rest.GetAuthProvider(fmt.Sprintf("%s %q %x", config.Host, user, saver.login),
		config.AuthProvider, saver)
	config.AuthProvider = &clientcmdapi.AuthProviderConfig{Name: remoteOIDC}
	config.AuthConfigPersister = loginProvider{saver, provider}
	return saver.login, err
}

// tokenSaver writes refreshed tokens back to a remote's kubeconfig, as kubectl
// does, since a refresh token may work only once.
type tokenSaver struct {
	user  kubeconfigUser
	login providerHash
}

// record returns false if the file has got another login, which must not be overwritten.
func (s tokenSaver) record(config map[string]string) bool {
	logins.Lock()
	defer logins.Unlock()
	current := logins.of[s.user]
	if current.first != s.login {
		return false
	}
	current.lastSaved = hashProvider(config)
	logins.of[s.user] = current
	return true
}

// Persist never fails, because a file from a Secret is read-only and the new
// token works all the same.
func (s tokenSaver) Persist(config map[string]string) error {
	if !s.record(config) {
		return nil
	}
	file := &clientcmd.ClientConfigLoadingRules{ExplicitPath: s.user.path, Precedence: []string{s.user.path}}
	if err := clientcmd.PersisterForUser(file, s.user.name).Persist(config); err != nil {
		klog.V(2).InfoS("Can't save refreshed tokens, so they last only as long as this process",
			"path", s.user.path, "reason", kube.Redact(err))
	}
	return nil
}
