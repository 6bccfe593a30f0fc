package install

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/svcbridge/svcbridge/manifests"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// The second name would be a number if it lost its quotes.
func TestChartGivesAHubWhatJoinDoesAndNoMore(t *testing.T) {
	t.Parallel()
	joined := manifests.Hub + "---\n" + manifests.HubMember("east") + "---\n" + manifests.HubMember("007")
	// Each has a ClusterRole of its own, so that neither can take away the other's.
	want := comparableObjects(t, strings.ReplaceAll(joined, "svcbridge-hub-reader", "svcbridge-hub-records"))
	got := comparableObjects(t, rig.Render(t, `
daemon: {enabled: false}
hub: {members: [{name: east}, {name: "007"}]}
controllers: [clusterset, lease]
config: {pprof: true}
readers: [{kind: Group, name: fleet}]
flowSchema: {enabled: true}
networkPolicy: {enabled: true}
dashboard: {enabled: true}
`, ""))
	for _, obj := range got {
		normalize(obj)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the objects differ (-join +chart):\n%s", diff)
	}
	if rendered := rig.Render(t, "daemon: {enabled: false}", "west"); strings.TrimSpace(rendered) != "" {
		t.Errorf("without a daemon and members, the chart renders:\n%s", rendered)
	}
}

func TestTheHubsNamespaceMayExistAlready(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]bool{
		"--set=hub.createNamespace=true": true, "--set=hub.createNamespace=false": false,
		"--namespace=svcbridge-hub": false,
	} {
		objects := parseObjects(t, rig.Render(t, "hub: {members: [{name: east}]}", "west", args))
		policy, _, _ := unstructured.NestedString(objects["Namespace//svcbridge-hub"],
			"metadata", "annotations", "helm.sh/resource-policy")
		if (policy == "keep") != want {
			t.Errorf("with %s, the chart has %v", args, slices.Sorted(maps.Keys(objects)))
		}
	}
}

func TestChartRefusesMembersThatCouldPoseAsEachOther(t *testing.T) {
	t.Parallel()
	const (
		account = `{"kind":"ServiceAccount","name":"a","namespace":"b"}`
		user    = `{"kind":"User","name":"a"}`
		group   = `{"kind":"Group","name":"a"}`
	)
	render := func(east, west string) lab.Result {
		const members = `hub.members=[{"name":"east","identities":[%s]},{"name":"west","identities":[%s]}]`
		return template(t, "--set-json", fmt.Sprintf(members, east, west))
	}
	for _, c := range [][3]string{
		{user, user, "the User a to both east and west"},
		{group, group, "the Group a to both east and west"},
		{account, account, "to both east and west"},
		{account, `{"kind":"User","name":"system:serviceaccount:b:a"}`, "to both east and west"},
		{`{"kind":"ServiceAccount","name":"member-west","namespace":"svcbridge-hub"}`, "", "to both east and west"},
		{account, `{"kind":"Group","name":"system:serviceaccounts:b"}`, "includes the account of east"},
		{`{"kind":"Group","name":"system:authenticated"}`, "", "has other clusters in it too"},
		{`{"kind":"Group","name":"system:serviceaccounts"}`, "", "has other clusters in it too"},
		{`{"kind":"User","name":12345}`, "", "identities[0].name is a number"},
		{`{"kind":"User","name":"a","namespace":"b"}`, "", "is a User, which has no namespace"},
	} {
		lab.Expect(t, render(c[0], c[1]), 1, c[2])
	}
	lab.Expect(t, render(user+","+user, group+","+account), 0)
}

func TestChartRefusesMistakesAboutAHub(t *testing.T) {
	t.Parallel()
	const east = "hub.members[0].name=east,"
	for values, want := range map[string]string{
		"hub.members[0].name=East":                       "/hub/members/0/name",
		"hub.members[0].name=" + strings.Repeat("a", 50): "/hub/members/0/name",
		"hub.members[0].name=hub":                        "as a built-in source is",
		"hub.members[0].name=consul":                     "as a built-in source is",
		east + "hub.members[1].name=east":                "has east twice",
		east + "hub.members[0].identity=a":               "'identity' not allowed",
		east + "namespaced=true":                         "which namespaced rules out",
		east + "rbac.create=false":                       "set rbac.create to true",
		"config.hubKubeconfig=/hub":                      "set the value hub.secretName",
		"extraArgs={--hub-nodes}":                        "set the value hub.nodes",
		"hub.nodes=true,config.hubNodes=false":           "hub.nodes and config.hubNodes differ",
		"hub.nodes=true,namespaced=true":                 "hub.nodes is for mirror and clusterset",
		"config.hubNodes=true,controllers={lease}":       "hub.nodes is for mirror and clusterset",
	} {
		lab.Expect(t, template(t, "--set", values), 1, want)
	}
}

func TestWhenAMemberPublishesItsNodes(t *testing.T) {
	t.Parallel()
	const fleet = "remotes: [{name: center, kind: hub}, {name: west, addresses: nodeport}]"
	type result struct{ role, flag bool }
	for values, want := range map[string]result{
		"":                         {},
		"hub: {nodes: true}":       {role: true, flag: true},
		"config: {hubNodes: true}": {role: true},
		"config: {" + fleet + "}":  {role: true, flag: true},

		"config: {hubNodes: false, " + fleet + "}":                                       {},
		"namespaced: true\nconfig: {" + fleet + "}":                                      {},
		"config: {remotes: [{name: west, addresses: nodeport}]}":                         {},
		"config: {remotes: [{name: hub, kind: hub}, {name: east, addresses: nodeport}]}": {},
	} {
		rendered := rig.Render(t, values, "west")
		got := result{strings.Contains(rendered, "svcbridge-hub-nodes"), strings.Contains(rendered, "--hub-nodes")}
		if got != want {
			t.Errorf("with %q, got %+v, want %+v", values, got, want)
		}
	}
}

// `--reuse-values` takes the earlier chart's defaults in place of this one's.
func TestChartWorksWithoutTheDefaultsForAHub(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	lab.Check(t, os.CopyFS(dir, os.DirFS(lab.RepoPath(t, chart))))
	// These are symbolic links that lead out of the copy.
	lab.Check(t, os.RemoveAll(filepath.Join(dir, "files")))
	defaults := readFile(t, chart+"/values.yaml")
	from, to := strings.Index(defaults, "\nhub:"), strings.Index(defaults, "\nconsul:")
	lab.Check(t, os.WriteFile(filepath.Join(dir, "values.yaml"), []byte(defaults[:from]+defaults[to:]), 0o600))
	for _, values := range []string{"clusterName=west", "hub.members[0].name=east"} {
		got := lab.Expect(t, rig.Helm(t, "", "template", "svcbridge", dir, "-n", namespace, "--set", values), 0)
		want := lab.Expect(t, template(t, "--set", values), 0, "secretName: svcbridge-hub")
		if diff := cmp.Diff(want.Stdout, got.Stdout); diff != "" {
			t.Errorf("with %s (-with defaults +without):\n%s", values, diff)
		}
	}
}
