package lab

import (
	"context"
	"fmt"
	"strings"
)

// A Repair ends a fault, and returns when the cluster's own programs serve again.
type Repair func(context.Context) error

// Kill is a loss of power: the cluster falls silent, and its control plane and all its pods end.
// The repair boots it again. As on a real node, the API server at first shows the old pods as
// ready, and they then start again at new addresses.
func (c *FleetCluster) Kill(ctx context.Context) (Repair, error) {
	everything := fmt.Sprintf("{ %s, %s }", c.NodeIP, c.PodRange)
	reconnect, err := c.fleet.drop(ctx, "ip daddr "+everything, "ip saddr "+everything)
	if err != nil {
		return nil, err
	}
	c.stopControlPlane()
	if err := c.powerOffNode(ctx); err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		if err := reconnect(ctx); err != nil {
			return err
		}
		if err := c.startControlPlane(ctx); err != nil {
			return err
		}
		return c.bootNode(ctx)
	}, nil
}

// CutPodPath silently drops the packets between the cluster's pods and those of the others. All
// pods still reach all nodes, and so all API servers. The cluster itself sees nothing wrong.
func (c *FleetCluster) CutPodPath(ctx context.Context) (Repair, error) {
	var nodeIPs []string
	for _, cluster := range c.fleet.all {
		nodeIPs = append(nodeIPs, cluster.NodeIP)
	}
	nodes := strings.Join(nodeIPs, ", ")
	return c.fleet.drop(ctx,
		fmt.Sprintf("ip daddr %s ip saddr != { %s }", c.PodRange, nodes),
		fmt.Sprintf("ip saddr %s ip daddr != { %s }", c.PodRange, nodes))
}

// LoseAPIServer ends the API server without a word to the other clusters, while the pods run on.
func (c *FleetCluster) LoseAPIServer(ctx context.Context) (Repair, error) {
	reconnect, err := c.fleet.drop(ctx,
		fmt.Sprintf("ip daddr %s tcp dport %d", c.NodeIP, c.port.Number),
		fmt.Sprintf("ip saddr %s tcp sport %d", c.NodeIP, c.port.Number))
	if err != nil {
		return nil, err
	}
	c.stopControlPlane()
	return func(ctx context.Context) error {
		if err := reconnect(ctx); err != nil {
			return err
		}
		return c.startControlPlane(ctx)
	}, nil
}

// CloseAPIServer silently drops the other clusters' packets to the API server, as a firewall or NAT does. The
// cluster's own pods and the administrator's commands still reach it, and its pods still reach the others'.
func (c *FleetCluster) CloseAPIServer(ctx context.Context) (Repair, error) {
	return c.fleet.drop(ctx, fmt.Sprintf("ip saddr != %s ip daddr %s tcp dport %d", c.gateway, c.NodeIP, c.port.Number))
}

// stopControlPlane also ends the controller manager and the scheduler, as a real one exits when it
// can't renew its Lease. A manager that ran on would take the node for dead, and mark its pods as
// not ready when the API server returns. etcd stays, and stands for the disk.
func (c *FleetCluster) stopControlPlane() {
	c.StopAPIServer()
	c.controllerManager.Stop()
	c.scheduler.Stop()
}

func (c *FleetCluster) startControlPlane(ctx context.Context) error {
	for _, start := range []func(context.Context) error{c.StartAPIServer, c.startControllers, c.startScheduler} {
		if err := start(ctx); err != nil {
			return err
		}
	}
	return nil
}

// drop has the router drop the packets that match one of the nftables expressions, its own too.
// Each call has a table of its own, so faults can overlap.
func (f *Fleet) drop(ctx context.Context, matches ...string) (Repair, error) {
	table := "ip " + UniqueName("fault")
	var script strings.Builder
	fmt.Fprintln(&script, "add table", table)
	for _, hook := range []string{"prerouting", "output"} {
		fmt.Fprintf(&script, "add chain %s %s { type filter hook %[2]s priority filter; }\n", table, hook)
		for _, match := range matches {
			fmt.Fprintln(&script, "add rule", table, hook, match, "drop")
		}
	}
	if err := f.Router.nft(ctx, script.String()); err != nil {
		return nil, err
	}
	return func(ctx context.Context) error { return f.Router.nft(ctx, "delete table "+table) }, nil
}
