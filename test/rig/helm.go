package rig

import (
	"path/filepath"
	"testing"

	"github.com/svcbridge/svcbridge/test/lab"
)

// Helm runs helm with settings of its own. The kubeconfig may be "".
func Helm(t *testing.T, kubeconfig string, args ...string) lab.Result {
	t.Helper()
	env := HelmEnv(t)
	if kubeconfig != "" {
		env = append(env, "KUBECONFIG="+kubeconfig)
	}
	return lab.Must(lab.Command{
		Path: lab.NeedProgram(t, "helm"), Args: args, Env: env, Dir: lab.RepoPath(t, "."),
	}.Run(t.Context()))(t)
}

// HelmEnv keeps helm out of the developer's own folders.
func HelmEnv(t *testing.T) []string {
	dir := t.TempDir()
	return []string{
		"HELM_CACHE_HOME=" + dir, "HELM_CONFIG_HOME=" + dir, "HELM_DATA_HOME=" + dir,
		"KUBECACHEDIR=" + filepath.Join(dir, "kube"),
	}
}
