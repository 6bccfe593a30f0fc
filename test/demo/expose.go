package main

import (
	"context"

	"github.com/svcbridge/svcbridge/test/lab"
)

var exposeStop = stop{
	title: "expose: one annotation in east, a Service in west",
	prepare: func(context.Context, *demo) (west, east []string, err error) {
		return nil, []string{"--controllers=expose"}, nil
	},
	show: func(ctx context.Context, d *demo) error {
		const ip = "10.7.0.1"
		d.hints = append(d.hints, "east annotate deployment orders svcbridge.io/expose-   # orders-east goes")
		inEast := func(args ...string) func() error {
			return func() error { return d.kubectl(ctx, d.east, append([]string{"-n", namespace}, args...)...) }
		}
		return steps(
			inEast("create", "deployment", "orders", "--image=app.invalid/orders", "--port=8080"),
			d.startPod(ctx, d.east, lab.Pod{Name: "orders-1", IP: ip, Labels: map[string]string{"app": "orders"}}),
			inEast("annotate", "deployment", "orders", "svcbridge.io/expose=http"),
			func() error { return d.expect(ctx, d.west, namespace, "orders-east", ip) },
			inEast("get", "configmap", "svcbridge-services", `-o=jsonpath={.data.orders}{"\n"}`),
		)
	},
}
