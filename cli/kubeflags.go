package cli

import (
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/svcbridge/svcbridge/kube/remotes"
)

// kubeFlags choose a cluster as kubectl's do.
type kubeFlags struct{ kubeconfig, context string }

func (k *kubeFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&k.kubeconfig, "kubeconfig", "", "`path` of the kubeconfig; default: $KUBECONFIG, ~/.kube/config, or the pod's account")
	flags.StringVar(&k.context, "context", "", "`name` of the kubeconfig's context; default: the current one")
}

// load returns the cluster, and the context's or the pod's namespace.
func (k *kubeFlags) load() (*rest.Config, string, error) {
	config, namespace, err := remotes.LoadLocal(k.kubeconfig, k.context)
	if err != nil {
		return nil, "", usagef("--kubeconfig, --context: %w", err)
	}
	return config, namespace, nil
}
