package lab

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/hashicorp/consul/api"
)

// Instances returns a service's instances on all nodes, sorted, each as its address, its port and the
// worst status of its checks: "10.1.0.1:8080 passing".
func (c *Consul) Instances(ctx context.Context, service string) (instances []string, _ error) {
	entries, _, err := c.Client.Health().Service(service, "", false, new(api.QueryOptions).WithContext(ctx))
	for _, entry := range entries {
		instances = append(instances,
			net.JoinHostPort(entry.Service.Address,
				strconv.Itoa(entry.Service.Port))+" "+entry.Checks.AggregatedStatus())
	}
	slices.Sort(instances)
	return instances, err
}

// CheckInstances returns nil if a service has exactly these [Consul.Instances], in any order.
func (c *Consul) CheckInstances(ctx context.Context, service string, want ...string) error {
	got, err := c.Instances(ctx, service)
	want = slices.Sorted(slices.Values(want))
	if err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("the Consul service %s has %d instances %q, want %d %q",
			service, len(got), got, len(want), want)
	}
	return err
}

// HasInstances is [Consul.CheckInstances] as a condition.
func (c *TestConsul) HasInstances(service string, want ...string) func() error {
	return func() error { return c.CheckInstances(c.t.Context(), service, want...) }
}
