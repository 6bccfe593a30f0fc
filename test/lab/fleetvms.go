package lab

import (
	"context"
	"fmt"
)

// This file has what a fleet's pods reach outside all clusters.

// StartVMs starts servers that stand in for virtual machines, in one more network namespace on the router.
// Each listens at [TargetPort], and answers every request with its own address. A fleet has one such set.
func (f *Fleet) StartVMs(ctx context.Context, count int) (addresses []string, _ error) {
	netns, err := newNetns(ctx)
	if err != nil {
		return nil, err
	}
	f.space.onClose(netns.close)
	for i := range count {
		addresses = append(addresses, fmt.Sprint("10.0.200.", i+2))
	}
	if err := f.Router.connect(ctx, "vms", netns, "10.0.200.1", addresses...); err != nil {
		return nil, err
	}
	for _, ip := range addresses {
		if err := f.space.serveHTTP(netns, ip, func() string { return ip }); err != nil {
			return nil, err
		}
	}
	return addresses, nil
}

// ReachConsul returns an address of the router at which all pods reach an agent.
func (f *Fleet) ReachConsul(consul *Consul) (address string, _ error) {
	listener, err := f.Router.Listen("10.0.1.1:0")
	if err != nil {
		return "", fmt.Errorf("relay Consul: %w", err)
	}
	f.space.forwardAll(listener, nil, consul.port.Address())
	return listener.Addr().String(), nil
}
