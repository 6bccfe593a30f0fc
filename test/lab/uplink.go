package lab

import (
	"context"
	"errors"
	"fmt"
)

// The addresses of the two nodes on an [Uplink]. Node ports are served on them.
const (
	NearNodeIP = "10.201.0.1"
	FarNodeIP  = "10.201.0.2"

	uplinkRange = "10.201.0.0/24"
)

// An Uplink joins the nodes of two networks. Their other addresses overlap, so neither can
// reach the other's servers directly.
type Uplink struct{ far *Network }

// Uplink joins a network's node to another's. Like a CNI plugin, it masquerades what leaves.
func (n *Network) Uplink(ctx context.Context, far *Network) (Uplink, error) {
	err := n.Node.nft(ctx,
		`table ip uplink { chain out { type nat hook postrouting priority srcnat; oifname "uplink" masquerade; }; }`)
	return Uplink{far}, errors.Join(err,
		n.Node.ip(ctx, "link add uplink type veth peer name uplink netns "+far.Node.path(),
			fmt.Sprintf("address add %s/24 dev uplink", NearNodeIP), "link set uplink up"),
		far.Node.ip(ctx, fmt.Sprintf("address add %s/24 dev uplink", FarNodeIP), "link set uplink up"))
}

// Cut drops all packets on the uplink.
func (u Uplink) Cut(ctx context.Context) error { return u.far.Node.ip(ctx, "link set uplink down") }

// Heal ends a cut.
func (u Uplink) Heal(ctx context.Context) error { return u.far.Node.ip(ctx, "link set uplink up") }

// AddServerRange makes all addresses of a range those of the servers' namespace.
func (n *Network) AddServerRange(ctx context.Context, cidr string) error {
	return errors.Join(
		n.Servers.ip(ctx, "route add local "+cidr+" dev lo"),
		n.Node.ip(ctx, "route add "+cidr+" via "+ServerA))
}
