package main

import (
	"context"
	"fmt"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// outageStop has three clusters of its own, since the pods of the other stops only seem to run.
var outageStop = stop{
	title:   "a cluster dies, under real requests between real pods",
	prepare: func(context.Context, *demo) (west, east []string, err error) { return nil, nil, nil },
	show: func(ctx context.Context, _ *demo) error {
		if lack := steps(lab.CanMakeNetworks, rig.CanBuildImages,
			func() error { return lab.CanRunPods(ctx) }); lack != nil {
			fmt.Printf("This part is left out: %v\n", lack)
			return ctx.Err()
		}
		fmt.Println("Starting three more clusters, west, east and north, with a real node each.")
		clusters, err := lab.StartFleet(ctx, lab.FleetOptions{Names: rig.FailoverClusters})
		if err != nil {
			return err
		}
		defer clusters.Stop()
		fleet := rig.Fleet{Fleet: clusters}
		if err := showOutage(ctx, fleet); err != nil {
			return fmt.Errorf("%w\nThe log of the pods of svcbridge in west:\n%s", err, fleet.Logs("west"))
		}
		return nil
	},
}

func showOutage(ctx context.Context, fleet rig.Fleet) error {
	fmt.Println("Building the image, installing the chart in each, and linking them.")
	if err := fleet.LoadDaemonImage(ctx, rig.Image); err != nil {
		return err
	}
	f, err := rig.StartFailover(ctx, fleet)
	if err != nil {
		return err
	}
	fmt.Println("west: pods send 20 requests a second to each of two Services")
	fmt.Println("   -> catalog-global, with svcbridge.io/failover=east,north, is answered by east")
	fmt.Println("   -> search, with svcbridge.io/remote-endpoints=active, is answered by west, east and north")

	fmt.Println("east: the node and the API server die")
	traffic, repair, err := f.Kill(ctx, 0)
	if err != nil {
		return err
	}
	fmt.Printf("   -> catalog-global is answered by north; %v\n", traffic.Merged)
	fmt.Printf("   -> search is answered by west and north; %v\n", traffic.InPlace)
	status, err := f.Svcbridge(ctx, "status", "--context=west")
	if err != nil {
		return err
	}
	fmt.Printf("west$ svcbridge status\n%s", status)

	fmt.Println("east: it boots again")
	if traffic, err = f.Return(ctx, repair, 0); err != nil {
		return err
	}
	fmt.Printf("   -> catalog-global is answered by east; %v\n", traffic.Merged)
	fmt.Printf("   -> search is answered by west, east and north; %v\n", traffic.InPlace)
	return traffic.Err()
}
