package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// poll asks the provider once, and lists its remotes with their address modes.
func (d *daemon) poll(t *testing.T) string {
	t.Helper()
	loaded, err := d.Provider.Remotes()
	if err != nil {
		t.Fatal(err)
	}
	var described []string
	for _, remote := range loaded {
		described = append(described, fmt.Sprint(remote.Name, "=", remote.Options.Addresses))
	}
	return strings.Join(described, " ")
}

func TestAnEditIsAppliedWholeOrNotAtAll(t *testing.T) {
	const (
		start = header + "workers: 4\nauditPeriod: 1m\n"
		east  = "remotes:\n- {name: east, kubeconfig: east}\n"
		west  = "- {name: west, kubeconfig: west}\n"
	)
	for _, test := range []struct {
		name, text, want string
		// refused has the places of the mistakes, or the keys that need a restart.
		refused string
	}{
		{"added", start + east + west, "east=pods west=pods", ""},
		{"removed", start, "", ""},
		{"new defaults", start + east + "remoteDefaults: {addresses: external}", "east=external", ""},
		{"moved lines", header + east + west + "auditPeriod: 1m\nworkers: 4", "east=pods west=pods", ""},
		{"beneath a flag", header + "workers: 4\n" + east + west, "east=pods west=pods", ""},
		{"emptied", "", "east=pods", "file"},
		{"a wrong key", start + east + west + "- {name: north, adresses: pods}", "east=pods", "8 remotes[2].adresses"},
		{"no connection", start + east + "- {name: north}", "east=pods", "7 remotes[1].name"},
		{"a changed setting", header + "workers: 5\n" + east + west, "east=pods", "[workers]"},
		{"other settings", header + "probe: true\n" + east, "east=pods", "[probe workers]"},
	} {
		t.Run(test.name, func(t *testing.T) {
			d := mustLoad(t, start+east, "--audit-period=2m")
			d.text = test.text
			if got := d.poll(t); got != "east=pods" || d.FileStatus().Refused != nil {
				t.Fatalf("the first sight of an edit, which may be half written, gave %q and %+v", got, d.FileStatus())
			}
			got, refused := d.poll(t), placesOf(d.FileStatus().Refused)
			if restart, is := errors.AsType[RestartError](d.FileStatus().Refused); is {
				refused = fmt.Sprint(restart.Keys)
			}
			if got != test.want || refused != test.refused {
				t.Errorf("got %q and %q, want %q and %q", got, refused, test.want, test.refused)
			}

			d.text = start + east
			d.poll(t)
			if got := d.poll(t); got != "east=pods" || d.FileStatus().Refused != nil {
				t.Errorf("after the edit was undone, got %q and %+v", got, d.FileStatus())
			}
		})
	}
}

func TestAVanishedFileKeepsItsRemotes(t *testing.T) {
	d := mustLoad(t, header+"remotes: [{name: east, kubeconfig: east}]")
	d.readErr = fs.ErrNotExist
	d.poll(t)
	if got := d.poll(t); got != "east=pods" || !errors.Is(d.FileStatus().Refused, fs.ErrNotExist) {
		t.Errorf("got %q and %+v", got, d.FileStatus())
	}
}

func TestAnEntryForALinkedRemote(t *testing.T) {
	dir := t.TempDir()
	d := mustLoad(t, header+"remotes: [{name: east, addresses: nodeport}]", "--remote-kubeconfig-dir="+dir)
	unlinked := func() string { return placesOf(errors.Join(d.FileStatus().Unlinked...)) }
	if got := d.poll(t); got != "" || unlinked() != "3 remotes[0].name" {
		t.Errorf("before the link, got %q and %+v", got, d.FileStatus())
	}
	if err := os.WriteFile(filepath.Join(dir, "east.yaml"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if got := d.poll(t); got != "east=nodeport" || unlinked() != "" {
		t.Errorf("after the link, got %q and %+v", got, d.FileStatus())
	}
}
