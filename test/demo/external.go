package main

import (
	"context"
	"fmt"

	"github.com/svcbridge/svcbridge/test/lab"
)

func externalStop() stop {
	var dns *lab.DNS
	return stop{
		title: "external: a Service for hosts outside any cluster",
		prepare: func(_ context.Context, d *demo) (west, east []string, err error) {
			if dns, err = lab.StartDNS(nil); err != nil {
				return nil, nil, err
			}
			d.cleanups = append(d.cleanups, dns.Stop)
			return []string{"--controllers=external", "--dns-server=" + dns.Address, "--dns-period=1s"}, nil, nil
		},
		show: func(ctx context.Context, d *demo) error {
			resolveTo := func(address string) func() error {
				return func() error {
					fmt.Println("DNS: db.example.com is", address)
					dns.Set("db.example.com", address)
					return d.expect(ctx, d.west, namespace, "database", address, "10.8.0.5")
				}
			}
			return steps(
				func() error {
					fmt.Println("west: the Service database has no selector")
					return d.west.ApplyYAML(ctx,
						"{apiVersion: v1, kind: Service, metadata: {namespace: "+namespace+
							", name: database}, spec: {ports: [{port: 5432}]}}")
				},
				func() error {
					return d.kubectl(ctx, d.west, "-n", namespace, "annotate", "service", "database",
						"svcbridge.io/hosts=db.example.com,10.8.0.5:5433")
				},
				resolveTo("10.8.0.1"), resolveTo("10.8.0.2"),
			)
		},
	}
}
