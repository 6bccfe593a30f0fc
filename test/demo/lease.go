package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/svcbridge/svcbridge/registry"
	"github.com/svcbridge/svcbridge/test/lab"
)

var leaseStop = stop{
	title: "lease: processes that register themselves, in west",
	prepare: func(ctx context.Context, d *demo) (west, east []string, err error) {
		return []string{"--controllers=lease"}, nil, d.west.CreateNamespace(ctx, registry.DefaultNamespace)
	},
	show: func(ctx context.Context, d *demo) error {
		binary, err := lab.Binary(ctx)
		if err != nil {
			return err
		}
		kubeconfig := "--kubeconfig=" + d.west.Kubeconfig
		d.hints = append(d.hints, binary+" register billing --address=10.3.0.9 --port=8443 "+kubeconfig)
		command := func(args ...string) lab.Command {
			fmt.Println("west$ svcbridge", strings.Join(args, " "))
			return lab.Command{Path: binary, Args: append(args, kubeconfig)}
		}
		var latest *lab.Process
		register := func(address string) func() error {
			return func() (err error) {
				if latest, err = lab.StartProcess(command("register", "billing", "--address="+address, "--port=8443",
					"--ttl=3s")); err == nil {
					d.cleanups = append(d.cleanups, latest.Stop)
				}
				return err
			}
		}
		return steps(
			register("10.3.0.1"),
			register("10.3.0.2"),
			func() error {
				return d.expect(ctx, d.west, registry.DefaultNamespace, "billing", "10.3.0.1", "10.3.0.2")
			},
			func() error {
				out, err := command("lookup", "billing").Output(ctx)
				fmt.Print(out)
				return err
			},
			func() error {
				fmt.Println("west: the second process is killed, so its Lease runs out")
				latest.Stop()
				return d.expect(ctx, d.west, registry.DefaultNamespace, "billing", "10.3.0.1")
			},
		)
	},
}
