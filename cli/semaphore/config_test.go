package semaphore

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

func load(t *testing.T, text string) (string, error) {
	path := filepath.Join(t.TempDir(), "config.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := Load(path, []string{"local"})
	var flags []string
	for _, s := range config.Settings {
		flags = append(flags, s.Flag+":"+s.Remote+":"+s.Value)
	}
	return strings.Join(flags, " ") + " unused " + strings.Join(sets.List(config.Unused), ","), err
}

func TestAFileGivesTheSameFlagsHoweverItWasSaved(t *testing.T) {
	const file = `{
  "global": {"mirrorSvcLabelSelector": " a=b ", "MIRRORNAMESPACE": "sys", "serviceSync": true},
  "localCluster": {"name": "Prod_AWS", "kubeConfigPath": "/no/such/file"},
  "remoteClusters": [
    {"name": "clusterA", "servicePrefix": "Cluster-A", "kubeConfigPath": "/a",
     "remoteAPIURL": "https://a", "resyncPeriod": 1000},
    {"name": "local", "servicePrefix": "b", "remoteAPIURL": "https://b", "remoteCAURL": "https://b/ca",
     "remoteSATokenPath": "/b", "resyncPeriod": "1s"}
  ]
}`
	const want = "mirror-selector::a=b mirror-namespace::sys mirror-exclude-namespaces:: " +
		"pod-names::true cluster-name::prod-aws " +
		"mirror-prefix:clustera:cluster-a remote-kubeconfig:clustera:/a " +
		"mirror-prefix:local-remote:b remote-server:local-remote:https://b remote-ca-url:local-remote:https://b/ca " +
		"remote-token-file:local-remote:/b " +
		"unused " +
		"global.serviceSync,localCluster.kubeConfigPath,remoteClusters[].remoteAPIURL,remoteClusters[].resyncPeriod"
	for name, text := range map[string]string{
		"clean": file, "CRLF": strings.ReplaceAll(file, "\n", "\r\n"), "byte order mark": "\ufeff" + file,
		"UTF-16": "\xff\xfe" + strings.Join(strings.Split(file, ""), "\x00") + "\x00",
	} {
		if got, err := load(t, text); got != want || err != nil {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestABadFileNamesItsFault(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"global\": {,}}":                "in line 2",
		`[]`:                                 "not a JSON object",
		`{"global": {"mirrorNamespace": 5}}`: "global.mirrorNamespace can't hold a JSON number",
		`{"remoteClusters": [null]}`:         "number 1 lacks name",
		`{"remoteClusters": [{"name": "a", "servicePrefix": "a",
			"remoteAPIURL": "https://a"}]}`: "a lacks remoteCAURL, remoteSATokenPath",
		`{"remoteClusters": [{"name": "a"}, {"name": "A"}]}`: `two of ` +
			`remoteClusters are called "a"`,
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
