package config

import (
	"path/filepath"

	"github.com/svcbridge/svcbridge/kube"
)

// The keys of the file that are not settings, and the values of the first two.
const (
	keyAPIVersion = "apiVersion"
	keyKind       = "kind"
	keyDefaults   = "remoteDefaults"
	keyRemotes    = "remotes"
	keyName       = "name"

	apiVersion = "svcbridge.io/v1"
	kind       = "Config"
)

// File is the file of --config. It may be in another file system, such as a pod's.
type File struct {
	// Name stands for the file in messages.
	Name string
	// Read returns its present content.
	Read func() ([]byte, error)
	// Resolve returns the path to open for one that is written in the file.
	Resolve func(path string) string
	// Ignores, if set, picks the flags that are not taken from the file.
	Ignores func(flag string) bool
}

// LocalFile returns the File at a path.
func LocalFile(path string) File {
	return File{
		Name: path,
		Read: func() ([]byte, error) { return kube.ReadFile(path) },
		Resolve: func(named string) string {
			if filepath.IsAbs(named) {
				return named
			}
			return filepath.Join(filepath.Dir(path), named)
		},
	}
}

// document is one version of the file. The zero value stands for no file.
type document struct {
	// data is what it was parsed from.
	data []byte
	// settings are read only at the start, and perRemote also after each edit.
	settings, perRemote layer
	// entries has the place of each name under remotes.
	entries map[string]Place
}
