package main

import (
	"context"
	"fmt"

	"github.com/svcbridge/svcbridge/test/lab"
)

var mirrorStop = stop{
	title: "mirror: a Service of east, in west",
	prepare: func(_ context.Context, d *demo) (west, east []string, err error) {
		return []string{"--controllers=mirror", "--remote-kubeconfig=east=" + d.east.Kubeconfig}, nil, nil
	},
	show: func(ctx context.Context, d *demo) error {
		d.hints = append(d.hints,
			"west get services,endpointslices",
			"east delete pod web-3                         # the mirror follows",
			"west delete service web-east                  # it comes back",
			"east label service web svcbridge.io/export-   # it goes")
		startPod := func(n int) func() error {
			return d.startPod(ctx, d.east, lab.Pod{
				Name: fmt.Sprint("web-", n), IP: fmt.Sprint("10.1.0.", n), Labels: map[string]string{"app": "web"},
			})
		}
		return steps(
			startPod(1),
			func() error {
				return d.kubectl(ctx, d.east, "-n", namespace, "create", "service", "clusterip", "web", "--tcp=80:8080")
			},
			func() error {
				return d.kubectl(ctx, d.east, "-n", namespace, "label", "service", "web", "svcbridge.io/export=true")
			},
			func() error { return d.expect(ctx, d.west, namespace, "web-east", "10.1.0.1") },
			startPod(2),
			startPod(3),
			func() error { return d.expect(ctx, d.west, namespace, "web-east", "10.1.0.1", "10.1.0.2", "10.1.0.3") },
			func() error { return d.kubectl(ctx, d.west, "-n", namespace, "get", "services,endpointslices") },
		)
	},
}
