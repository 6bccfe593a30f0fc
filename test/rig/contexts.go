package rig

import (
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/svcbridge/svcbridge/test/lab"
)

// MergeKubeconfigs writes a kubeconfig that has each file's current context under the file's key,
// and returns its path.
func MergeKubeconfigs(t *testing.T, files map[string]string) string {
	merged, path := clientcmdapi.NewConfig(), filepath.Join(t.TempDir(), "config")
	for name, file := range files {
		config := lab.Must(clientcmd.LoadFromFile(file))(t)
		current := config.Contexts[config.CurrentContext]
		merged.Clusters[name], merged.AuthInfos[name] = config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo]
		merged.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	}
	lab.Check(t, clientcmd.WriteToFile(*merged, path))
	return path
}
