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
		title: "consul and consul-export: a service of the Consul catalog in west, and one of west in Consul",
		prepare: func(ctx context.Context, d *demo) (west, east []string, err error) {
			if consul, err = lab.StartConsul(ctx, lab.ConsulOptions{}); err != nil {
				return nil, nil, err
			}
			d.cleanups = append(d.cleanups, consul.Stop)
			d.hints = append(d.hints,
				"curl "+consul.URL+"/v1/health/service/pay_ments   # what west's pay-ments follows")
			return []string{
				"--controllers=consul,consul-export", "--consul-address=" + consul.URL, "--consul-mode=endpoints",
				"--consul-write-namespace=" + namespace, "--consul-tag=vm",
			}, nil, nil
		},
		show: func(ctx context.Context, d *demo) error {
			register := func(address, status string) func() error {
				return func() error {
					fmt.Printf("consul: pay_ments at %s is %s\n", address, status)
					return consul.Register(ctx, lab.ConsulInstance{
						Service: "pay_ments", ID: address, Address: address, Port: 8443, Tags: []string{"vm"},
						Status: status,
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
				func() error { return exportToConsul(ctx, d, consul) },
			)
		},
	}
}

func exportToConsul(ctx context.Context, d *demo, consul *lab.Consul) error {
	expect := func(instance string) func() error {
		return func() error {
			ctx, cancel := context.WithTimeout(ctx, lab.Patience)
			defer cancel()
			err := lab.Poll(ctx, func() error { return consul.CheckInstances(ctx, "invoices", instance) })
			if err == nil {
				fmt.Println("   -> Consul's invoices has " + instance)
			}
			return err
		}
	}
	return steps(
		d.startPod(ctx, d.west, lab.Pod{
			Name: "invoices-0", IP: "10.1.7.1", Labels: map[string]string{"app": "invoices"},
		}),
		func() error {
			return d.kubectl(ctx, d.west, "-n", namespace, "create", "service", "clusterip", "invoices",
				"--tcp=80:8080")
		},
		func() error {
			return d.kubectl(ctx, d.west, "-n", namespace, "annotate", "service", "invoices",
				"consul.hashicorp.com/service-sync=true")
		},
		expect("10.1.7.1:8080 passing"),
		func() error {
			fmt.Println("west: the pod invoices-0 fails its readiness probe")
			return d.west.SetPodReady(ctx, namespace, "invoices-0", false)
		},
		expect("10.1.7.1:8080 critical"),
	)
}
