package main

import (
	"context"
	"fmt"

	"github.com/svcbridge/svcbridge/test/lab"
)

var surrogateStop = stop{
	title: "surrogate: a name for the canary, with a twin that falls back",
	prepare: func(context.Context, *demo) (west, east []string, err error) {
		return []string{
			"--controllers=surrogate", "--surrogate-label=track", "--surrogate-suffixes=canary=c,stable",
			"--surrogate-tag=split", "--surrogate-recover-after=2s",
		}, nil, nil
	},
	show: func(ctx context.Context, d *demo) error {
		const stable, canary = "10.6.0.1", "10.6.0.2"
		d.hints = append(d.hints, "west delete pod cart-canary                   # cart-c-fb falls back")
		startPod := func(track, ip string) func() error {
			return d.startPod(ctx, d.west, lab.Pod{
				Name: "cart-" + track, IP: ip, Labels: map[string]string{"app": "cart", "track": track},
			})
		}
		canaryIs := func(ready bool, twinLeadsTo string) func() error {
			return func() error {
				fmt.Printf("west: the pod cart-canary has Ready=%t\n", ready)
				if err := d.west.SetPodReady(ctx, namespace, "cart-canary", ready); err != nil {
					return err
				}
				return d.expect(ctx, d.west, namespace, "cart-c-fb", twinLeadsTo)
			}
		}
		return steps(
			startPod("stable", stable),
			startPod("canary", canary),
			func() error {
				return d.kubectl(ctx, d.west, "-n", namespace, "create", "service", "clusterip", "cart",
					"--tcp=80:8080")
			},
			func() error { return d.kubectl(ctx, d.west, "-n", namespace, "label", "service", "cart", "split=true") },
			func() error { return d.expect(ctx, d.west, namespace, "cart-c", canary) },
			func() error { return d.expect(ctx, d.west, namespace, "cart-c-fb", canary) },
			canaryIs(false, stable),
			canaryIs(true, canary),
		)
	},
}
