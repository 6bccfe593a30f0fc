package main

import "context"

// inPlaceStop goes on with the Service of the clusterset's stop.
var inPlaceStop = stop{
	title:   "clusterset: failover under the Service's own name, and a drain",
	prepare: func(context.Context, *demo) (west, east []string, err error) { return nil, nil, nil },
	show: func(ctx context.Context, d *demo) error {
		annotate := func(mode string) func() error {
			return func() error {
				return d.kubectl(ctx, d.west, "-n", namespace, "annotate", "--overwrite", "service", "search",
					"svcbridge.io/remote-endpoints="+mode)
			}
		}
		leadsTo := func(addresses ...string) func() error {
			return func() error { return d.expect(ctx, d.west, namespace, "search", addresses...) }
		}
		drain := func(args ...string) func() error {
			return func() error {
				return d.svcbridge(ctx, d.east,
					append([]string{"drain", "--kubeconfig=" + d.east.Kubeconfig}, args...)...)
			}
		}
		return steps(
			annotate("standby"), d.setSearchReady(ctx, false), leadsTo(eastPod), d.setSearchReady(ctx, true),
			leadsTo(westPod),
			annotate("active"), leadsTo(westPod, eastPod),
			drain(), leadsTo(westPod),
			drain("--undo"), leadsTo(westPod, eastPod),
		)
	},
}
