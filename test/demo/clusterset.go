package main

import (
	"context"
	"fmt"

	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// These are the addresses of the pod search-1 in each cluster.
const westPod, eastPod = "10.2.1.1", "10.1.1.1"

func (d *demo) setSearchReady(ctx context.Context, ready bool) func() error {
	return func() error {
		fmt.Printf("west: the pod search-1 turns ready=%t\n", ready)
		return d.west.SetPodReady(ctx, namespace, "search-1", ready)
	}
}

var clustersetStop = stop{
	title: "clusterset: one Service across both clusters, with failover",
	prepare: func(ctx context.Context, d *demo) (west, east []string, err error) {
		// The mirror's stop has linked west to east.
		return []string{"--controllers=clusterset", "--failback-after=2s"},
			[]string{"--controllers=clusterset", "--remote-kubeconfig=west=" + d.west.Kubeconfig},
			steps(func() error { return rig.InstallMCS(ctx, d.west) }, func() error {
				return rig.InstallMCS(ctx, d.east)
			})
	},
	show: func(ctx context.Context, d *demo) error {
		d.hints = append(d.hints,
			"west annotate service search --overwrite svcbridge.io/failover=east,west   # search-global moves to east")
		export := func(cluster *lab.Cluster, ip string) func() error {
			return func() error {
				fmt.Printf("%s: the pod search-1 starts at %s, with a Service and a ServiceExport\n", cluster.Name, ip)
				pod := lab.Pod{
					Namespace: namespace, Name: "search-1", IP: ip, Labels: map[string]string{"app": "search"},
				}
				return steps(
					func() error { return cluster.CreatePod(ctx, pod) },
					func() error {
						return d.kubectl(ctx, cluster, "-n", namespace, "create", "service", "clusterip", "search",
							"--tcp=80:8080")
					},
					func() error { return rig.Export(ctx, cluster, namespace, "search", mcs.ServiceExportSpec{}) },
				)
			}
		}
		leadsTo := func(cluster *lab.Cluster, addresses ...string) func() error {
			return func() error { return d.expect(ctx, cluster, namespace, "search-global", addresses...) }
		}
		return steps(
			export(d.west, westPod),
			export(d.east, eastPod),
			leadsTo(d.west, westPod, eastPod),
			func() error {
				return d.kubectl(ctx, d.west, "-n", namespace, "annotate", "service", "search",
					"svcbridge.io/failover=local-first")
			},
			leadsTo(d.west, westPod),
			leadsTo(d.east, eastPod),
			d.setSearchReady(ctx, false),
			leadsTo(d.west, eastPod),
			d.setSearchReady(ctx, true),
			leadsTo(d.west, westPod),
			func() error { return d.kubectl(ctx, d.west, "-n", namespace, "get", "serviceimports") },
		)
	},
}
