package install

import (
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/svcbridge/svcbridge/test/lab"
)

func TestKubectlPluginAndCompletion(t *testing.T) {
	t.Parallel()
	kubectl, bin := lab.NeedProgram(t, "kubectl"), t.TempDir()
	for _, name := range []string{"svcbridge", "kubectl-svcbridge", "kubectl_complete-svcbridge"} {
		lab.Check(t, os.Symlink(lab.Must(lab.Binary(t.Context()))(t), filepath.Join(bin, name)))
	}
	kubeconfigs := ""
	for _, name := range []string{"west", "east"} {
		lab.Check(t, lab.WriteKubeconfig(filepath.Join(bin, name), name, "", &rest.Config{Host: "https://127.0.0.1:1"}))
		kubeconfigs += filepath.Join(bin, name) + string(os.PathListSeparator)
	}
	run := func(path string, args ...string) lab.Result {
		env := []string{"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"), "KUBECONFIG=" + kubeconfigs}
		return lab.Must(lab.Command{Path: path, Args: args, Env: env}.Run(t.Context()))(t)
	}
	svcbridge := filepath.Join(bin, "svcbridge")

	lab.Expect(t, run(kubectl, "svcbridge", "link", "--help"), 0, "kubectl svcbridge link [flags]")
	lab.Expect(t, run(kubectl, "svcbridge", "link"), 2, "See 'kubectl svcbridge link --help'")
	lab.Expect(t, run(kubectl, "__complete", "svcbridge", "status", "--state", "blo"), 0, "blocked\n")
	lab.Expect(t, run(svcbridge, "__complete", "link", "--mesh", "west,"), 0, "west,east\n:4")
	lab.Expect(t, run(svcbridge, "__complete", "run", "--controllers", "mirror,clu"), 0, "mirror,clusterset\n:4")
	lab.Expect(t, run("bash", "-ec", "source <(svcbridge completion bash); complete -p svcbridge"), 0,
		"__start_svcbridge")
}
