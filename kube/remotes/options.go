package remotes

import (
	"net/netip"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// AddressMode says through which addresses a remote's Services are reached.
type AddressMode string

// The zero AddressMode is the same as Pods.
const (
	Pods     AddressMode = "pods"
	External AddressMode = "external"
	NodePort AddressMode = "nodeport"
)

// Options say what is taken from one remote, and under which addresses and names.
type Options struct {
	Addresses AddressMode
	// NodeAddress is the kind of address that nodes are reached at.
	NodeAddress corev1.NodeAddressType
	// AllowedCIDRs, if not empty, holds the only ranges that are published.
	AllowedCIDRs     []netip.Prefix
	ImportNamespaces meta.Globs
}
