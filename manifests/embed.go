// Package manifests gives the binary the objects that it installs itself.
//
// It imports nothing of this module.
package manifests

import _ "embed" // for the files

// Each is a stream of YAML documents, in the order in which to create them.
var (
	// Reader is the read-only account for a remote cluster.
	//
	//go:embed remote/reader.yaml
	Reader string
	// NodeReader lets that account read Nodes too.
	//
	//go:embed remote/nodes/rbac.yaml
	NodeReader string
)
