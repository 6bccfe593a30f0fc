package fleet

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var (
	// The groups are the comment before a block, if any, its language and its text.
	codeBlock    = regexp.MustCompile("(?ms)^(?:<!-- ([^\n]*) -->\n)?```(\\w*)\n(.*?)^```$")
	indentedCode = regexp.MustCompile(`(?m)\n\n    \S.*`)
)

// script returns a page's shell snippets as they are written, without those that say why they
// can't run here.
func script(t *testing.T, page string) string {
	text := string(lab.Must(os.ReadFile(lab.RepoPath(t, page)))(t))
	if block := indentedCode.FindString(codeBlock.ReplaceAllString(text, "")); block != "" {
		t.Errorf("%s: put this in a block with a language, so that it is tested:%s", page, block)
	}
	var snippets string
	for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
		switch comment, language := block[1], block[2]; {
		case comment == "needs a pod", comment == "needs the internet", language == "text", language == "json", language == "yaml":
		case comment == "" && language == "sh":
			snippets += block[3]
		default:
			t.Errorf("%s: a block has the language %q and the comment %q", page, language, comment)
		}
	}
	if snippets == "" {
		t.Errorf("%s has no snippet to run", page)
	}
	return snippets
}

// Each page runs in one shell, in a copy of the manifests, and leaves the clusters to the next.
func TestSnippetsInTheDocs(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	home, bin := t.TempDir(), t.TempDir()
	lab.Check(t, os.CopyFS(filepath.Join(home, "manifests"), os.DirFS(lab.RepoPath(t, "manifests"))))
	lab.Check(t, os.Mkdir(filepath.Join(home, ".kube"), 0o700))
	for link, target := range map[string]string{
		filepath.Join(home, ".kube", "config"): f.kubeconfig,
		filepath.Join(bin, "svcbridge"):        lab.Must(lab.Binary(t.Context()))(t),
		filepath.Join(bin, "helm"):             lab.NeedProgram(t, "helm"),
		filepath.Join(bin, "kubectl"):          lab.NeedProgram(t, "kubectl"),
	} {
		lab.Check(t, os.Symlink(target, link))
	}
	env := append(rig.HelmEnv(t), "HOME="+home, "KUBECONFIG=", "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"),
		"SVCBRIDGE_LISTEN=127.0.0.1:0", "GORACE=atexit_sleep_ms=0",
		// The tutorial sets these where it makes its clusters.
		"west_api="+f.clusters["west"].Config.Host, "east_api="+f.clusters["east"].Config.Host)

	run := func(page string) string {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), 4*lab.Patience)
		defer cancel()
		shell := lab.Must(lab.StartProcess(lab.Command{Path: "bash", Dir: home, Env: env, Args: []string{
			"-euxo", "pipefail", "-c", `trap 'for job in $(jobs -p); do kill "$job" || true; done; wait' EXIT` + "\n" + script(t, page),
		}}))(t)
		defer shell.Stop()
		if code, err := shell.Wait(ctx); code != 0 || err != nil {
			t.Fatalf("%s: exit code %d, %v:\n%s", page, code, err, shell.Logs())
		}
		for _, name := range names {
			f.cluster(name).Kubectl("delete", "namespace", "shop", "--ignore-not-found")
		}
		return shell.Logs()
	}

	run("README.md")
	run("docs/operations.md")
	for _, name := range names {
		if left := f.cluster(name).Kubectl("get", "-A", "-o=name", "namespaces,clusterroles,clusterrolebindings,deployments"); strings.Contains(left, "svcbridge") {
			t.Errorf("after the uninstall, %s has:\n%s", name, left)
		}
	}
	served := regexp.MustCompile(`(?m)^Served by (\w+)$`).FindAllString(run("docs/tutorial.md"), -1)
	if got := fmt.Sprint(served); got != "[Served by west Served by east Served by west]" {
		t.Errorf("the tutorial's failover went %s", got)
	}
}
