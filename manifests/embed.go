// Package manifests gives the binary the objects that it installs itself.
//
// It imports nothing of this module.
package manifests

import (
	_ "embed" // for the files
	"strings"
)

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
	// Hub is what a hub has once, whatever its members.
	//
	//go:embed hub/shared.yaml
	Hub string

	//go:embed hub/member.yaml
	hubMember string
)

// HubMember returns what a hub has for one member, besides its token and its Lease. The name must be a DNS label.
func HubMember(name string) string { return strings.ReplaceAll(hubMember, "MEMBER", name) }
