package remotes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/svcbridge/svcbridge/kube"
)

// Files says where the remotes' kubeconfigs are.
type Files struct {
	// Paths and Contexts are keyed by the remote's name.
	Paths    map[string]string
	Contexts map[string]string
	// Servers, CAURLs and TokenFiles together define remotes that have no kubeconfig.
	Servers, CAURLs, TokenFiles map[string]string
	// Configs are remotes that are loaded already, and never change.
	Configs map[string]*rest.Config
	// Dir, if set, holds one file for each further remote.
	Dir string
	// Reserved are the names that other sources have.
	Reserved []string
}

// File is the outcome of loading one remote's file.
type File struct {
	Name       string
	Kubeconfig *Kubeconfig
	Err        error
}

// Names returns the remotes that flags define, as opposed to Dir, in order.
func (f Files) Names() []string { return sets.List(sets.KeySet(f.Paths).Union(sets.KeySet(f.Servers))) }

// CheckName returns why a remote can't have a name, or nil.
func (f Files) CheckName(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%q can't name a remote; use at most 63 of a-z, 0-9 and inner dashes", name)
	}
	if name == kube.LocalName || slices.Contains(f.Reserved, name) {
		return fmt.Errorf("%q is the name of this cluster or of a built-in source; call the remote something else", name)
	}
	return nil
}

// NameOf returns the name of the remote that a file in Dir defines.
func NameOf(file string) string {
	if ext := filepath.Ext(file); slices.Contains([]string{".yaml", ".yml", ".json", ".conf", ".config", ".kubeconfig"}, ext) {
		return strings.TrimSuffix(file, ext)
	}
	return file
}

// Load reads every file, and returns the remotes sorted by name. If the folder
// can't be listed, the error says so and only the others are returned.
func (f Files) Load() ([]File, error) { return f.load(&fileCache{}) }

func (f Files) load(cached *fileCache) ([]File, error) {
	cached.beginRound()
	paths := map[string][]string{}
	for name, path := range f.Paths {
		paths[name] = []string{path}
	}
	for name := range f.Servers {
		paths[name] = append(paths[name], "--remote-server")
	}
	inDir, err := f.listDir(cached)
	for _, path := range inDir {
		name := NameOf(filepath.Base(path))
		paths[name] = append(paths[name], path)
	}

	var remotes []File
	for _, name := range sets.List(sets.KeySet(f.Configs)) {
		remotes = append(remotes, File{Name: name, Kubeconfig: &Kubeconfig{Config: f.Configs[name]}})
	}
	for _, name := range sets.List(sets.KeySet(paths)) {
		remote := File{Name: name}
		switch err := f.CheckName(name); {
		case err != nil:
			remote.Err = fmt.Errorf("%s: %w", paths[name][0], err)
		case len(paths[name]) > 1:
			remote.Err = fmt.Errorf("%s both define the remote %q; remove one", strings.Join(paths[name], " and "), name)
		case f.Servers[name] != "":
			remote.Kubeconfig, remote.Err = loadDirect(f.Servers[name], f.CAURLs[name], f.TokenFiles[name])
		default:
			remote.Kubeconfig, remote.Err = cached.get(paths[name][0], f.Contexts[name]).load()
		}
		remotes = append(remotes, remote)
	}
	return remotes, err
}

// listDir returns the files of Dir, except the certificates and tokens that lie beside the
// kubeconfigs.
func (f Files) listDir(cached *fileCache) ([]string, error) {
	if f.Dir == "" {
		return nil, nil
	}
	dir, err := filepath.Abs(f.Dir)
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
		// A mounted Secret consists of symbolic links and the folder ..data, so Stat must
		// follow links.
		if info, err := os.Stat(path); strings.HasPrefix(entry.Name(), ".") || err == nil && info.IsDir() || hasCompanionName(path) {
			continue
		}
		if file := cached.get(path, f.Contexts[NameOf(entry.Name())]); !file.isPEM {
			paths = append(paths, path)
			referenced.Insert(file.references...)
		}
	}
	return slices.DeleteFunc(paths, referenced.Has), nil
}

func hasCompanionName(path string) bool {
	return strings.HasSuffix(path, "~") || slices.Contains([]string{".crt", ".key", ".pem", ".token"}, filepath.Ext(path))
}
