package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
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
			if got := d.poll(t); got != "east=pods" || d.Status().Refused != nil {
				t.Fatalf("the first sight of an edit, which may be half written, gave %q and %+v", got, d.Status())
			}
			got, refused := d.poll(t), placesOf(d.Status().Refused)
			if restart, is := errors.AsType[RestartError](d.Status().Refused); is {
				refused = fmt.Sprint(restart.Keys)
			}
			if got != test.want || refused != test.refused {
				t.Errorf("got %q and %q, want %q and %q", got, refused, test.want, test.refused)
			}

			d.text = start + east
			d.poll(t)
			if got := d.poll(t); got != "east=pods" || d.Status().Refused != nil {
				t.Errorf("after the edit was undone, got %q and %+v", got, d.Status())
			}
		})
	}
}

func TestAVanishedFileKeepsItsRemotes(t *testing.T) {
	d := mustLoad(t, header+"remotes: [{name: east, kubeconfig: east}]")
	d.readErr = fs.ErrNotExist
	d.poll(t)
	if got := d.poll(t); got != "east=pods" || !errors.Is(d.Status().Refused, fs.ErrNotExist) {
		t.Errorf("got %q and %+v", got, d.Status())
	}
}

func TestAnEntryForALinkedRemote(t *testing.T) {
	dir := t.TempDir()
	d := mustLoad(t, header+"remotes: [{name: east, addresses: nodeport}]", "--remote-kubeconfig-dir="+dir)
	if got := d.poll(t); got != "" || !d.hasUnknownRemote(":3: remotes[0].name", `"east"`) {
		t.Errorf("before the link, got %q and %+v", got, d.Status())
	}
	if err := os.WriteFile(filepath.Join(dir, "east.yaml"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if got := d.poll(t); got != "east=nodeport" || len(d.Status().Problems) > 0 {
		t.Errorf("after the link, got %q and %+v", got, d.Status())
	}
}

// hasUnknownRemote reports whether the only problem is an unknown remote, whose cause names the setting and the remote.
func (d *daemon) hasUnknownRemote(setting, remote string) bool {
	problems := d.Status().Problems
	return len(problems) == 1 && problems[0].Reason == ReasonUnknownRemote &&
		strings.Contains(problems[0].Cause, setting) && strings.Contains(problems[0].Cause, remote)
}

// A setting that is added later is tested too, with the first of the samples that it accepts.
func TestEverySettingOfALinkedRemoteTakesAStarAndReportsAnUnknownName(t *testing.T) {
	samples := []string{"10.0.0.0/8", "external", "endpoints", "true", "shop"}
	definesARemote := map[string]string{
		flagKubeconfig: "/a", flagServer: "/a", flagCA: newCertificate(t), flagCAFile: "/a", flagCAURL: "/a",
		flagTokenFile: "/a", flagEKSCluster: "prod", flagEKSRegion: "eu-west-1", flagEKSRole: role,
		flagAKSTenant: tenant, flagAKSClient: tenant, flagKind: "hub",
	}
	linked := "--remote-kubeconfig-dir=" + t.TempDir()
	for _, setting := range mustLoad(t, header).loader.perRemote {
		flag := "--" + setting.Flag
		if setting.Flag == flagAuth {
			continue // It is for the remotes that have a server, so TestAnEntryNamesItsLogin has it.
		}
		if sample, defines := definesARemote[setting.Flag]; defines {
			if _, err := load(t, header, linked, flag+"=*="+sample); placesOf(err) != flag {
				t.Errorf("%s for all remotes gives %v", flag, err)
			}
			continue
		}
		i := slices.IndexFunc(samples, func(text string) bool { return assign(setting.blank(), []string{text}) == nil })
		if i < 0 {
			t.Fatalf("%s accepts none of the samples; add one", flag)
		}
		// Under these defaults, the kind of a node's address has an effect.
		const file = header + "remoteDefaults: {addresses: nodeport}"

		one := mustLoad(t, file, linked, flag+"=eats="+samples[i])
		one.poll(t)
		if !one.hasUnknownRemote(flag, `"eats"`) {
			t.Errorf("%s for an unknown remote gives %+v", flag, one.Status())
		}
		all := mustLoad(t, file, linked, flag+"=*="+samples[i])
		all.poll(t)
		got, want := all.Remotes.Of("east"), one.Remotes.Of("eats")
		if !reflect.DeepEqual(got, want) || len(all.Status().Problems) > 0 {
			t.Errorf("%s for all remotes gives %+v and %+v, want %+v", flag, got, all.Status(), want)
		}
	}
}
