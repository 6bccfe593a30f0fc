package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSettingsOfHubsThatHaveNoEffectAreRefused(t *testing.T) {
	const hubEntry = "remotes:\n- {name: center, kind: Hub, server: 'https://hub.example', auth: projected"
	for text, want := range map[string]string{
		hubEntry + "}\nhubNodes: true":                      "",
		hubEntry + "}\n- {name: east, addresses: nodeport}": "",
		"hubKubeconfig: absent\nremotes: [{name: east}]":    "",
		hubEntry + ", addresses: nodeport}":                 "no effect on the hub",
		"remotes: [{name: center, kind: hub}]":              "has no connection",
		"remotes: [{name: center, kind: broker}]":           "pick from cluster, hub",
		"hubSelector: team=shop":                            "no effect without a hub",
		"hubKubeconfig: /":                                  "is a folder",
	} {
		_, err := load(t, header+text)
		if want == "" && err != nil || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: the error is %v, want %q", text, err, want)
		}
	}
}

func TestAHubExistsWhileItsFileDoes(t *testing.T) {
	dir, file := t.TempDir(), filepath.Join(t.TempDir(), "kubeconfig")
	d := mustLoad(t, header, "--hub-kubeconfig="+file, "--remote-kubeconfig-dir="+dir)
	expect := func(want string) {
		t.Helper()
		loaded, err := d.Provider.Remotes()
		var got []string
		for _, remote := range loaded {
			if remote.Hub != nil {
				got = append(got, "the hub "+remote.Name)
			} else {
				got = append(got, remote.Name)
			}
		}
		if err != nil || strings.Join(got, ", ") != want {
			t.Errorf("the remotes are %q with the error %v, want %q", got, err, want)
		}
	}
	create := func(path string) {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	expect("")
	create(file)
	expect("the hub hub")
	// A link of that name keeps it, and with it the names of its mirrors.
	create(filepath.Join(dir, "hub"))
	expect("hub, the hub svcbridge-hub")
}
