package install

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

const chart = "manifests/chart"

// optionValues has the chart's value for each component that is not a controller.
var optionValues = map[string]string{
	"alerts":            "prometheusRule.enabled=true",
	"create-namespaces": "createNamespaces=true",
	"flowschema":        "flowSchema.enabled=true",
	"hub-nodes":         "hub.nodes=true",
	"servicemonitor":    "serviceMonitor.enabled=true",
	"write-endpoints":   "writeEndpoints=true",
	"zone-hints":        "zoneHints=true",
}

func template(t *testing.T, args ...string) lab.Result {
	t.Helper()
	return rig.Helm(t, "", append([]string{"template", "svcbridge", chart, "-n", namespace}, args...)...)
}

// Every folder of components is compared, so a new one fails here until the chart has it too.
func TestChartEqualsKustomize(t *testing.T) {
	lab.SkipIfShort(t)
	t.Parallel()
	root := t.TempDir()
	lab.Check(t, os.CopyFS(root, os.DirFS(lab.RepoPath(t, "manifests"))))
	compare := func(resources, folder string, components []string, values ...string) {
		t.Helper()
		text, controllers := "resources: ["+resources+"]\ncomponents:\n", []string{}
		if resources != "base, cluster-rbac" {
			controllers = append(controllers, "mirror")
		}
		for _, component := range components {
			text += "  - " + folder + "/" + component + "\n"
			if value, isOption := optionValues[component]; isOption {
				values = append(values, value)
			} else if component != "remotes" && component != "consul-connection" {
				controllers = append(controllers, component)
			}
		}
		text += "patches: [{target: {kind: Deployment}, patch: '- {op: add, path: " +
			"/spec/template/spec/containers/0/args/-, value: --cluster-name=west}'}]\n"
		lab.Check(t, os.WriteFile(filepath.Join(root, "kustomization.yaml"), []byte(text), 0o600))
		want := lab.Must(
			lab.Command{Path: lab.NeedProgram(t, "kubectl"), Args: []string{"kustomize", root}}.Output(t.Context()))(t)
		values = append(values, "clusterName=west", "controllers={"+strings.Join(controllers, ",")+"}")
		got := lab.Expect(t, template(t, "--set", strings.Join(values, ",")), 0).Stdout
		if diff := cmp.Diff(comparableObjects(t, want), comparableObjects(t, got)); diff != "" {
			t.Errorf("with %s (-kustomize +chart):\n%s", values, diff)
		}
	}
	foldersIn := func(dir string) (names []string) {
		for _, entry := range lab.Must(os.ReadDir(filepath.Join(root, dir)))(t) {
			if entry.IsDir() {
				names = append(names, entry.Name())
			}
		}
		return names
	}

	components := foldersIn("components")
	compare("base, cluster-rbac", "components", components)
	for _, component := range components {
		alone := []string{component}
		if _, isOption := optionValues[component]; isOption {
			alone = append(alone, "mirror", "remotes")
		} else if component == "mirror" || component == "clusterset" {
			alone = append(alone, "remotes")
		}
		if component != "remotes" && component != "consul-connection" {
			compare("base, cluster-rbac", "components", alone)
		}
	}
	const namespaced = "overlays/namespaced"
	compare(namespaced, namespaced, nil, "namespaced=true")
	compare(namespaced, namespaced, foldersIn(namespaced), "namespaced=true")

	want := lab.Must(lab.Command{
		Path: lab.NeedProgram(t, "kubectl"), Args: []string{"kustomize", lab.RepoPath(t, "manifests")},
	}.Output(t.Context()))(t)
	if diff := cmp.Diff(comparableObjects(t, want),
		comparableObjects(t, lab.Expect(t, template(t), 0).Stdout)); diff != "" {
		t.Errorf("the defaults differ (-kustomize +chart):\n%s", diff)
	}
}

func parseObjects(t *testing.T, text string) map[string]map[string]any {
	objects := map[string]map[string]any{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var obj unstructured.Unstructured
		err := decoder.Decode(&obj.Object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		lab.Check(t, err)
		if obj.Object != nil {
			objects[obj.GetKind()+"/"+obj.GetNamespace()+"/"+obj.GetName()] = obj.Object
		}
	}
}

// comparableObjects leaves out Helm's own marks, orders that mean nothing, and the release's
// namespace, which Helm makes outside the chart.
func comparableObjects(t *testing.T, text string) map[string]map[string]any {
	objects := parseObjects(t, text)
	delete(objects, "Namespace//"+namespace)
	// These reserve the instance's name, which only Helm respects.
	delete(objects, "ConfigMap/"+namespace+"/svcbridge-instance-default")
	delete(objects, "ClusterRole//svcbridge-instance-default")
	for _, obj := range objects {
		if obj["kind"] != "Service" { // A ServiceMonitor finds it by that label.
			unstructured.RemoveNestedField(obj, "metadata", "labels", "app.kubernetes.io/name")
		}
		normalize(obj)
	}
	return objects
}

func normalize(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			normalize(item)
		}
	case map[string]any:
		maps.DeleteFunc(value, func(key string, inner any) bool {
			normalize(inner)
			if list, isList := inner.([]any); isList && (key == "args" || key == "volumes" || key == "volumeMounts") {
				slices.SortFunc(list, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
			}
			fields, isMap := inner.(map[string]any)
			return isMap && len(fields) == 0 || strings.HasPrefix(key, "helm.sh/") ||
				slices.Contains([]string{"instance", "managed-by", "version"},
					strings.TrimPrefix(key, "app.kubernetes.io/"))
		})
	}
}

func TestChartRefusesMistakes(t *testing.T) {
	t.Parallel()
	lab.Expect(t, rig.Helm(t, "", "lint", "--strict", chart), 0)
	for values, want := range map[string]string{
		"clustername=west":                             "clustername",
		"image.tags=v1":                                "tags",
		"serviceMonitor.enable=true":                   "enable",
		"controllers={mirrors}":                        "clusterset",
		"clusterName=West":                             "clusterName",
		"controllers={clusterset}":                     "clusterName is empty",
		"namespaced=true,createNamespaces=true":        "set only one",
		"controllers={lease},remotes.projected={east}": "remotes.projected",
		"extraArgs={--controllers=expose}":             "set the value controllers",
		"extraArgs.namespace=other":                    "set the value namespaceOverride",
		"extraArgs={--stale-after 10m}":                "/extraArgs/0",
		"instance=null":                                "instance",
		"remotes.secretName=null":                      "secretName",
		"service=null":                                 "missing property 'service'",
		"extraArgs.write-endpoints=true":               "set the value writeEndpoints",
	} {
		lab.Expect(t, template(t, "--set", values), 1, want)
	}
}

// A key whose entries are all commented out is null.
func TestChartTakesAnEmptyKeyForAnEmptyList(t *testing.T) {
	t.Parallel()
	values := "controllers={mirror,consul}"
	for _, key := range []string{
		"commonLabels", "podLabels", "podAnnotations", "extraEnv", "extraEnvFrom", "extraVolumes", "extraVolumeMounts",
		"extraObjects", "tolerations",
	} {
		values += "," + key + "=null"
	}
	if got, want := lab.Expect(t, template(t, "--set", values), 0), template(t, "--set",
		"controllers={mirror,consul}"); got.Stdout != want.Stdout {
		t.Errorf("got:\n%s", got.Stdout)
	}
}

// The file sets every value. Each word in it that starts with "own-" must reach the objects.
func TestChartUsesEveryValue(t *testing.T) {
	t.Parallel()
	const file = "test/e2e/install/testdata/values.yaml"
	var defaults, own map[string]any
	lab.Check(t, yaml.Unmarshal([]byte(readFile(t, chart+"/values.yaml")), &defaults))
	lab.Check(t, yaml.Unmarshal([]byte(readFile(t, file)), &own))
	for key := range defaults {
		if _, set := own[key]; !set {
			t.Errorf("%s lacks %s", file, key)
		}
	}
	rendered := template(t, "-f", file)
	for word := range strings.FieldsFuncSeq(readFile(t, file), func(r rune) bool {
		return strings.ContainsRune(" \n,:[]{}\"'", r)
	}) {
		if strings.HasPrefix(word, "own-") {
			lab.Expect(t, rendered, 0, word)
		}
	}
	lab.Expect(t, rendered, 0, "--listen=:9090", "--max-services-per-source=1000000", "--pprof=true",
		"--allowed-cidrs=east=10.2.0.0/16",
		"--allowed-cidrs=north=10.3.0.0/16", "--path-check=false", "resourceNames: [svcbridge-own-instance]",
		"own-registry/own-repository:own-tag@sha256:", "svcbridge_source_healthy")

	c := lab.NewCluster(t, lab.ClusterOptions{})
	installOperatorCRDs(c)
	c.CreateNamespace("own-namespace")
	lab.Expect(t, rig.Helm(t, c.Kubeconfig, "install", "other", chart, "-f", file), 0,
		"--deployment=own-name -n own-namespace")
	lab.Expect(t, rig.Helm(t, c.Kubeconfig, "uninstall", "other"), 0)
	if phase := c.Kubectl("get", "namespace", "own-leases", "-o=jsonpath={.status.phase}"); phase != "Active" {
		t.Errorf("after the uninstall, the namespace of the registry's Services is %s", phase)
	}
}

// Flux leaves symbolic links out of what it fetches from Git.
func TestChartRefusesToRenderAFileThatItHasLost(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	lab.Check(t, os.CopyFS(dir, os.DirFS(lab.RepoPath(t, chart))))
	lab.Check(t, os.RemoveAll(filepath.Join(dir, "files")))
	lab.Expect(t, rig.Helm(t, "", "template", dir), 0)
	for _, value := range []string{"dashboard", "prometheusRule"} {
		lab.Expect(t, rig.Helm(t, "", "template", dir, "--set="+value+".enabled=true"), 1, "the chart lacks files/",
			"helm package")
	}
}
