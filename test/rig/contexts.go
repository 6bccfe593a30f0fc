package rig

import (
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/svcbridge/svcbridge/test/lab"
)

// MergeKubeconfigs writes a kubeconfig with the contexts of all the files, and returns its path.
// An empty current leaves it without a current context.
func MergeKubeconfigs(t *testing.T, current string, files ...string) string {
	rules := clientcmd.ClientConfigLoadingRules{Precedence: files}
	merged := lab.Must(rules.Load())(t)
	merged.CurrentContext = current
	path := filepath.Join(t.TempDir(), "config")
	lab.Check(t, clientcmd.WriteToFile(*merged, path))
	return path
}
