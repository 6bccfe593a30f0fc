package remotes

import (
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // This registers the auth provider.
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/kube"
)

// tokenSaver writes refreshed tokens back to a remote's kubeconfig, as kubectl
// does, since a refresh token may work only once.
type tokenSaver struct{ path, user string }

// Persist never fails, because a file from a Secret is read-only and the new
// token works all the same.
func (s tokenSaver) Persist(config map[string]string) error {
	file := &clientcmd.ClientConfigLoadingRules{ExplicitPath: s.path, Precedence: []string{s.path}}
	if err := clientcmd.PersisterForUser(file, s.user).Persist(config); err != nil {
		klog.V(2).InfoS("Can't save refreshed tokens, so they last only as long as this process", "path", s.path,
			"reason", kube.Redact(err))
	}
	return nil
}
