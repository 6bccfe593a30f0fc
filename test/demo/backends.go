package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// The pods of the mirror's stop have the addresses in east.
var (
	webInWest = []string{"10.2.0.1", "10.2.0.2", "10.2.0.3"}
	webInEast = []string{"10.1.0.1", "10.1.0.2", "10.1.0.3"}
)

// backendsStop goes on with the Service of the mirror's stop.
var backendsStop = stop{
	title: "backends: a Service moves to east by weight",
	prepare: func(context.Context, *demo) (west, east []string, err error) {
		return []string{"--controllers=backends"}, nil, nil
	},
	show: func(ctx context.Context, d *demo) error {
		d.hints = append(d.hints,
			"west annotate service web --overwrite svcbridge.io/backends=web-local=2,web-east=1   # a third goes east")
		weigh := func(weights string, inWest, inEast int) func() error {
			return func() error {
				return steps(func() error {
					return d.kubectl(ctx, d.west, "-n", namespace, "annotate", "--overwrite", "service", "web",
						"svcbridge.io/backends="+weights)
				}, d.expectShares(ctx, inWest, inEast))
			}
		}
		eachPod := func(do func(name, ip string) error) func() error {
			return func() error {
				for i, ip := range webInWest {
					if err := do(fmt.Sprint("web-local-", i+1), ip); err != nil {
						return err
					}
				}
				return nil
			}
		}
		setReady := func(ready bool) func() error {
			return eachPod(func(name, _ string) error {
				fmt.Printf("west: the pod %s turns ready=%t\n", name, ready)
				return d.west.SetPodReady(ctx, namespace, name, ready)
			})
		}
		return steps(
			eachPod(func(name, ip string) error {
				pod := lab.Pod{Name: name, IP: ip, Labels: map[string]string{"app": "web-local"}}
				return d.startPod(ctx, d.west, pod)()
			}),
			func() error {
				return d.kubectl(ctx, d.west, "-n", namespace, "create", "service", "clusterip", "web-local",
					"--tcp=80:8080")
			},
			func() error {
				fmt.Println("west: the Service web has no selector")
				return d.west.ApplyYAML(ctx, "{apiVersion: v1, kind: Service, metadata: {namespace: "+namespace+
					", name: web}, spec: {ports: [{port: 80}]}}")
			},
			weigh("web-local=100,web-east=0", 3, 0),
			weigh("web-local=90,web-east=10", 3, 1),
			d.showShares(ctx, 0.25),
			weigh("web-local=50,web-east=50", 3, 3),
			weigh("web-local=0,web-east=100", 0, 3),
			weigh("web-local,web-east=standby", 3, 0),
			setReady(false), d.expectShares(ctx, 0, 3),
			setReady(true), d.expectShares(ctx, 3, 0),
		)
	},
}

// expectShares is the step that waits until web leads to so many pods of each cluster, and says so.
func (d *demo) expectShares(ctx context.Context, inWest, inEast int) func() error {
	return func() error {
		ctx, cancel := context.WithTimeout(ctx, lab.Patience)
		defer cancel()
		return lab.Poll(ctx, func() error {
			ready, err := d.west.ReadyAddresses(ctx, namespace, "web")
			if err != nil {
				return err
			}
			among := func(pods []string) int {
				return len(slices.DeleteFunc(slices.Clone(pods), func(ip string) bool {
					return !slices.Contains(ready, ip)
				}))
			}
			if among(webInWest) != inWest || among(webInEast) != inEast || len(ready) != inWest+inEast {
				return fmt.Errorf("web leads to %v, want %d pods in west and %d in east", ready, inWest, inEast)
			}
			fmt.Printf("   -> %s/web in west leads to %d pods in west and %d in east: %s\n",
				namespace, inWest, inEast, strings.Join(ready, ", "))
			return nil
		})
	}
}

// showShares is the step that prints the status of web, once that has east's share.
func (d *demo) showShares(ctx context.Context, inEast float64) func() error {
	return func() error {
		ctx, cancel := context.WithTimeout(ctx, lab.Patience)
		defer cancel()
		return steps(func() error {
			return lab.Poll(ctx, func() error {
				status, err := rig.Status(ctx, d.daemon)
				for _, row := range status.Services {
					for _, backend := range row.Backends {
						if backend.Name == "web-east" && backend.ReachedShare == inEast {
							return nil
						}
					}
				}
				return errors.Join(err, fmt.Errorf("the status doesn't give web-east the share %v", inEast))
			})
		}, func() error {
			return d.svcbridge(ctx, d.west, "status", "--url="+d.daemon.URL, "--controller=backends")
		})
	}
}
