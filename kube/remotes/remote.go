package remotes

import (
	"crypto/sha256"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/svcbridge/svcbridge/kube/cloudauth"
	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// Provider says which remotes exist.
type Provider interface {
	// Remotes returns them as they are now. It is called about once a second, and never concurrently.
	// With an error the list may be incomplete, so a remote that it lacks has not left.
	Remotes() ([]Remote, error)
}

// Static provides remotes that never change.
type Static []Remote

// Remotes implements Provider.
func (s Static) Remotes() ([]Remote, error) { return s, nil }

// Remote is another cluster, which svcbridge only reads.
type Remote struct {
	Name string
	// Connection is nil if it can't be loaded, and Err then says why.
	Connection *Connection
	Err        error
	Options    Options
	// Hub is set if the remote is a hub, and says what is taken from its members.
	Hub *Specs
	// Member is set in place of a Connection if the remote is read through a hub.
	Member *hub.Member
}

// Kind says what a connection leads to.
type Kind string

// The zero Kind is the same as ClusterKind.
const (
	ClusterKind Kind = "cluster"
	HubKind     Kind = "hub"
)

// Connection is all that a client of a remote is made from.
type Connection struct {
	Config *rest.Config
	// Namespace is that of the kubeconfig's context, or "".
	Namespace string
	// Files are the certificates, keys and tokens that were read for it.
	Files []string
	// Cloud is nil unless the daemon logs in with the pod's cloud identity.
	Cloud *cloudauth.Source
	// Plugin is nil unless the kubeconfig names a cloud's plugin whose work the daemon can do. If its program
	// is installed all the same, that is used, and Cloud is nil.
	Plugin *cloudauth.Plugin
	// Auth is "" for a remote that has a kubeconfig.
	Auth Auth
	// digest covers everything except tokens, which a running client can replace.
	digest [sha256.Size]byte
}

// AddressMode says through which addresses a remote's Services are reached.
type AddressMode string

// The zero AddressMode is the same as Pods.
const (
	Pods     AddressMode = "pods"
	External AddressMode = "external"
	NodePort AddressMode = "nodeport"
)

// Trust says how much a remote may decide in this cluster.
type Trust string

// The zero Trust is the same as FullTrust.
const (
	FullTrust Trust = "full"
	// EndpointsOnly lets a remote add endpoints to Services that exist without it.
	EndpointsOnly Trust = "endpoints"
)

// Options say what is taken from one remote, and under which addresses and names.
type Options struct {
	Addresses AddressMode
	// NodeAddress is the kind of address that nodes are reached at.
	NodeAddress corev1.NodeAddressType
	// AllowedCIDRs, if not empty, holds the only ranges that are published.
	AllowedCIDRs []netip.Prefix
	// SharedCIDRs holds the ranges in which an address of this cluster is also the remote's.
	SharedCIDRs      []netip.Prefix
	Trust            Trust
	ImportNamespaces meta.Globs
	// MirrorPrefix, if set, replaces the remote's name in the names of its mirrors.
	MirrorPrefix string
	// ClusterDomain is the remote's DNS domain, or "" if it is not known.
	ClusterDomain string
}

// Equal reports whether two options have the same values.
func (o Options) Equal(other Options) bool {
	return o.Addresses == other.Addresses &&
		o.NodeAddress == other.NodeAddress &&
		slices.Equal(o.AllowedCIDRs, other.AllowedCIDRs) &&
		slices.Equal(o.SharedCIDRs, other.SharedCIDRs) &&
		o.Trust == other.Trust &&
		slices.Equal(o.ImportNamespaces.Include, other.ImportNamespaces.Include) &&
		slices.Equal(o.ImportNamespaces.Exclude, other.ImportNamespaces.Exclude) &&
		o.MirrorPrefix == other.MirrorPrefix &&
		o.ClusterDomain == other.ClusterDomain
}
