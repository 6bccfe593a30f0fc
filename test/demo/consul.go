package main

import (
	"context"
	"fmt"

	"github.com/hashicorp/consul/api"

	"github.com/svcbridge/svcbridge/test/lab"
)

func consulStop() stop {
	var consul *lab.Consul
	return stop{
		title: "consul: a service of the Consul catalog, in west",
		prepare: func(ctx context.Context, d *demo) (west, east []string, err error) {
			if consul, err = lab.StartConsul(ctx, lab.ConsulOptions{}); err != nil {
				return nil, nil, err
			}
			d.cleanups = append(d.cleanups, consul.Stop)
			d.hints = append(d.hints, "curl "+consul.URL+"/v1/health/service/pay_ments   # what west's pay-ments follows")
			return []string{
				"--controllers=consul", "--consul-address=" + consul.URL, "--consul-mode=endpoints",
				"--consul-write-namespace=" + namespace, "--consul-tag=vm",
			}, nil, nil
		},
		show: func(ctx context.Context, d *demo) error {
			register := func(address, status string) func() error {
				return func() error {
					fmt.Printf("consul: pay_ments at %s is %s\n", address, status)
					return consul.Register(ctx, lab.ConsulInstance{
						Service: "pay_ments", ID: address, Address: address, Port: 8443, Tags: []string{"vm"}, Status: status,
					})
				}
			}
			return steps(
				register("10.2.0.1", api.HealthPassing),
				register("10.2.0.2", api.HealthPassing),
				func() error { return d.expect(ctx, d.west, namespace, "pay-ments", "10.2.0.1", "10.2.0.2") },
				register("10.2.0.1", api.HealthCritical),
				func() error { return d.expect(ctx, d.west, namespace, "pay-ments", "10.2.0.2") },
				func() error { return d.kubectl(ctx, d.west, "-n", namespace, "get", "service", "pay-ments") },
			)
		},
	}
}
