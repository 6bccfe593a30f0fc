// Package manifests gives the binary the objects that it installs itself.
//
// It imports nothing of this module.
package manifests

import "embed"

// Remote holds remote/*.yaml: the read-only account for a remote cluster. The
// files are streams of YAML documents, in the order in which to create them.
//
//go:embed remote/*.yaml
var Remote embed.FS
