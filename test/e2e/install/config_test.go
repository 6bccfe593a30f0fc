package install

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/svcbridge/svcbridge/test/lab"
)

const deploymentKey = "Deployment/" + namespace + "/svcbridge"

func render(t *testing.T, values string) map[string]map[string]any {
	t.Helper()
	return parseObjects(t, lab.Expect(t, template(t, "--set", values), 0).Stdout)
}

func TestRolesFollowTheValueConfig(t *testing.T) {
	t.Parallel()
	for _, values := range [][]string{
		{"controllers={clusterset,consul,consul-export,expose,lease}", "clusterName=west", "lease.namespace=registry"},
		{"instance=blue", "createNamespaces=true", "writeEndpoints=true", "zoneHints=true"},
	} {
		want, got := render(t, strings.Join(values, ",")), render(t, "config."+strings.Join(values, ",config."))
		for _, objects := range []map[string]map[string]any{want, got} {
			maps.DeleteFunc(objects, func(key string, _ map[string]any) bool {
				return key == deploymentKey || strings.HasPrefix(key, "ConfigMap/")
			})
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("with %s (-values +config):\n%s", values, diff)
		}
	}
}

func TestOnlyAChangeThatNeedsARestartRollsThePods(t *testing.T) {
	t.Parallel()
	const east = "config.remotes[0].name=east"
	before := render(t, east)[deploymentKey]
	for values, rolls := range map[string]bool{
		east + ",config.remotes[1].name=north":             false,
		east + ",config.remoteDefaults.addresses=nodeport": false,
		east + ",config.workers=4":                         true,
	} {
		if same := cmp.Equal(before, render(t, values)[deploymentKey]); same == rolls {
			t.Errorf("with %s, the Deployment stays the same: %t", values, same)
		}
	}
}

// The daemon gets as far as its kubeconfig only if it accepts the arguments and the file together.
func TestTheDaemonAcceptsTheChartsConfig(t *testing.T) {
	t.Parallel()
	objects := render(t, "config.controllers={mirror,surrogate},config.surrogate.label=lane,"+
		"config.maxServicesPerSource=1000000,config.remotes[0].name=east,config.remotes[0].addresses=nodeport")
	configMap := objects["ConfigMap/"+namespace+"/svcbridge-config"]
	text, _, err := unstructured.NestedString(configMap, "data", "config.yaml")
	lab.Check(t, err)
	file := filepath.Join(t.TempDir(), "config.yaml")
	lab.Check(t, os.WriteFile(file, []byte(text), 0o600))
	containers, _, err := unstructured.NestedSlice(objects[deploymentKey], "spec", "template", "spec", "containers")
	lab.Check(t, err)
	args, _, err := unstructured.NestedStringSlice(containers[0].(map[string]any), "args")
	lab.Check(t, err)

	result := lab.Svcbridge(t, append(args, "--config="+file, "--kubeconfig="+file+".absent")...)
	lab.Expect(t, result, 2, file+".absent")
	if strings.Contains(result.Stderr, "no effect") {
		t.Errorf("an argument of %q replaces a key of the file:\n%s", args, result.Stderr)
	}
}

func TestChartRefusesAConfigThatOtherObjectsCannotFollow(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"controllers={expose},config.controllers={lease}": "controllers and config.controllers differ",
		"config.controllers={clusterset}":                 "clusterName is empty",
		"config.listen=:9090":                             "containerPort",
		"config.zoneHints=true,namespaced=true":           "needs a ClusterRole",
	} {
		lab.Expect(t, template(t, "--set", values), 1, want)
	}
}
