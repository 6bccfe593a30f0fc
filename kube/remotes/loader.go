package remotes

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/kube/hub"
)

// Spec is what the configuration says of one remote. Without a kubeconfig or a server, it
// applies to the linked remote of its name: the one whose kubeconfig is in the folder.
type Spec struct {
	Kubeconfig, Context string
	Direct              Direct
	Kind                Kind
	Options             Options
}

// HasConnection reports whether the Spec defines a remote by itself.
func (s Spec) HasConnection() bool { return s.Kubeconfig != "" || s.Direct.Server != "" }

// Specs is what the configuration says of all remotes.
type Specs struct {
	ByName map[string]Spec
	// Defaults and DefaultContext apply to a remote that is not in ByName.
	Defaults       Options
	DefaultContext string
	// Dir, if set, is the folder with one kubeconfig for each linked remote.
	Dir string
	// HubKubeconfig, if set, defines a hub for as long as that file exists.
	HubKubeconfig string
	// Reserved are the names that other sources have.
	Reserved []string
	// Self is this cluster's name. Its Spec defines no remote, so all clusters can have the same Specs.
	Self string
	// TokenDir is the folder with a projected token for each remote that needs one.
	TokenDir string
}

// Of returns the Spec that applies to a name.
func (s Specs) Of(name string) Spec {
	if spec, named := s.ByName[name]; named {
		return spec
	}
	return Spec{Context: s.DefaultContext, Options: s.Defaults}
}

// MayHaveHub reports whether a hub is configured, even if its file doesn't exist yet.
func (s Specs) MayHaveHub() bool {
	for _, spec := range s.ByName {
		if spec.Kind == HubKind {
			return true
		}
	}
	return s.HubKubeconfig != ""
}

// MayHaveMore reports whether remotes may come to exist that have no connection in the Specs.
func (s Specs) MayHaveMore() bool { return s.Dir != "" || s.MayHaveHub() }

// Loader turns Specs into Remotes. It parses a file again only after a change. The zero value is
// ready to use.
type Loader struct{ cached fileCache }

// Load reads every file, and returns the remotes sorted by name, with the hub of
// HubKubeconfig last. If the folder can't be listed, the
// error says so and only the others are returned.
func (l *Loader) Load(specs Specs) ([]Remote, error) {
	l.cached.beginRound()
	linked, listErr := l.listDir(specs)
	names := sets.KeySet(linked)
	for name, spec := range specs.ByName {
		if spec.HasConnection() && name != specs.Self {
			names.Insert(name)
		}
	}
	var remotes []Remote
	for _, name := range sets.List(names) {
		connection, err := l.connect(specs, name, linked[name])
		remote := Remote{Name: name, Connection: connection, Err: err, Options: specs.Of(name).Options}
		if specs.Of(name).Kind == HubKind {
			remote.Hub = &specs
		}
		remotes = append(remotes, remote)
	}
	return append(remotes, l.loadHub(specs, names)...), listErr
}

// loadHub returns the hub of HubKubeconfig, if there is one. Its Secret is mounted before the cluster joins.
func (l *Loader) loadHub(specs Specs, taken sets.Set[string]) []Remote {
	if _, err := os.Stat(specs.HubKubeconfig); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	remote := Remote{Name: hub.DefaultName, Hub: &specs}
	if taken.Has(remote.Name) || remote.Name == specs.Self {
		remote.Name = hub.Namespace
	}
	remote.Connection, remote.Err = l.cached.get(specs.HubKubeconfig, "").load()
	return []Remote{remote}
}

// connect loads a remote's connection. linked has the files in the folder that are named after it.
func (l *Loader) connect(specs Specs, name string, linked []string) (*Connection, error) {
	spec, definitions := specs.Of(name), linked
	if spec.HasConnection() && name != specs.Self {
		// A Spec may name the very file in the folder, which is still one definition.
		own, _ := filepath.Abs(spec.Kubeconfig)
		others := slices.DeleteFunc(slices.Clone(linked), func(path string) bool { return path == own })
		definitions = append([]string{cmp.Or(spec.Kubeconfig, "the setting of its server")}, others...)
	}
	if err := CheckName(name, specs.Reserved); err != nil {
		return nil, fmt.Errorf("%s: %w", definitions[0], err)
	}
	switch {
	case len(definitions) > 1:
		return nil, fmt.Errorf("%s both define the remote %q; remove one", strings.Join(definitions, " and "), name)
	case spec.Direct.Server != "":
		return spec.Direct.load()
	}
	return l.cached.get(definitions[0], spec.Context).load()
}

// listDir returns the folder's files by remote, except the certificates and tokens that lie beside
// the kubeconfigs.
func (l *Loader) listDir(specs Specs) (map[string][]string, error) {
	if specs.Dir == "" {
		return nil, nil
	}
	dir, err := filepath.Abs(specs.Dir)
	var entries []fs.DirEntry
	if err == nil {
		entries, err = os.ReadDir(dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list the remotes: %w", err)
	}
	var paths []string
	referenced := sets.New[string]()
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !mayBeKubeconfig(path) {
			continue
		}
		if file := l.cached.get(path, specs.Of(NameOf(entry.Name())).Context); !file.isPEM {
			paths = append(paths, path)
			referenced.Insert(file.references...)
		}
	}
	linked := map[string][]string{}
	for _, path := range slices.DeleteFunc(paths, referenced.Has) {
		name := NameOf(filepath.Base(path))
		linked[name] = append(linked[name], path)
	}
	return linked, nil
}

var companionExtensions = []string{".crt", ".key", ".pem", ".token"}

func mayBeKubeconfig(path string) bool {
	name := filepath.Base(path)
	isHiddenOrBackup := strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~")
	if isHiddenOrBackup || slices.Contains(companionExtensions, filepath.Ext(name)) {
		return false
	}
	// A mounted Secret consists of symbolic links and the folder ..data, so Stat must follow links.
	info, err := os.Stat(path)
	return err != nil || !info.IsDir()
}
