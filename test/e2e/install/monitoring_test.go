package install

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/svcbridge/svcbridge/test/lab"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	return string(lab.Must(os.ReadFile(lab.RepoPath(t, path)))(t))
}

// ruleFile cuts the rules out of the PrometheusRule, as its comment tells users to.
func ruleFile(t *testing.T) string {
	_, rules, _ := strings.Cut(readFile(t, "manifests/components/alerts/prometheusrule.yaml"), "\nspec:\n")
	return rules
}

func writeFiles(t *testing.T, files map[string]string) (dir string) {
	dir = t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		lab.Check(t, os.MkdirAll(filepath.Dir(path), 0o750))
		lab.Check(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return dir
}

func promtool(t *testing.T, files map[string]string, args ...string) {
	t.Helper()
	command := lab.Command{Path: lab.NeedProgram(t, "promtool"), Args: args, Dir: writeFiles(t, files)}
	if result := lab.Must(command.Run(t.Context()))(t); result.Code != 0 {
		t.Error(result.Stdout, result.Stderr)
	}
}

const ruleTests = "test/e2e/install/testdata/rules_test.yaml"

func TestAlertsFire(t *testing.T) {
	t.Parallel()
	promtool(t, map[string]string{"rules.yaml": ruleFile(t), "tests.yaml": readFile(t, ruleTests)}, "test", "rules",
		"tests.yaml")
}

func TestEveryAlertHasATestAndARunbookEntry(t *testing.T) {
	t.Parallel()
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert       string
				Annotations map[string]string
			}
		}
	}
	lab.Check(t, json.Unmarshal(lab.Must(yaml.ToJSON([]byte(ruleFile(t))))(t), &file))
	runbook, tests, alerts := readFile(t, "docs/runbook.md"), readFile(t, ruleTests), 0
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			alerts++
			url := "https://github.com/svcbridge/svcbridge/blob/main/docs/runbook.md#" + strings.ToLower(rule.Alert)
			if rule.Annotations["runbook_url"] != url || !strings.Contains(runbook, "\n## "+rule.Alert+"\n") {
				t.Errorf("%s needs a heading in the runbook, and the runbook_url %s", rule.Alert, url)
			}
			if !strings.Contains(tests, "alertname: "+rule.Alert+"\n") {
				t.Errorf("%s has no test in %s", rule.Alert, ruleTests)
			}
		}
	}
	if entries := strings.Count(runbook, "\n## Svcbridge"); entries != alerts {
		t.Errorf("the runbook has %d entries for %d alerts", entries, alerts)
	}
}

func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	lab.Check(t, json.Unmarshal([]byte(readFile(t, "manifests/dashboard/svcbridge.json")), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.ReplaceAll(target.Expr, "$__rate_interval", "5m"))
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	return queries
}

func TestDashboardQueriesParse(t *testing.T) {
	t.Parallel()
	var rules []string
	for i, query := range dashboardQueries(t) {
		rules = append(rules, fmt.Sprintf("{record: query_%d, expr: %q}", i, query))
	}
	file := "groups: [{name: dashboard, rules: [" + strings.Join(rules, ", ") + "]}]"
	promtool(t, map[string]string{"rules.yaml": file}, "check", "rules", "rules.yaml")
}
