package rig

import (
	"context"
	"errors"
	"time"

	"github.com/svcbridge/svcbridge/test/lab"
)

// FailoverClusters are those of a [Failover]. West has the clients, and east suffers the faults.
var FailoverClusters = []string{"west", "east", "north"}

const failoverNamespace = "shop"

// A Failover is the chart on its default values in three clusters, under continuous requests from
// west. The end-to-end test, the benchmark and the demo all measure with it.
type Failover struct {
	Fleet
	// East is the cluster that fails.
	East *lab.FleetCluster

	merged, inPlace *lab.PodClient
}

// Traffic holds the requests of one period.
type Traffic struct {
	// Merged went to catalog-global, which has pods in east and north, and prefers east.
	Merged lab.PodRequests
	// InPlace went to west's own Service search, in which all three clusters are active.
	InPlace lab.PodRequests
}

// Err returns nil if both Services had requests, and all were answered.
func (t Traffic) Err() error { return errors.Join(t.Merged.Err(), t.InPlace.Err()) }

// StartFailover installs and links the [FailoverClusters], and returns when east serves.
func StartFailover(ctx context.Context, fleet Fleet) (*Failover, error) {
	f := &Failover{Fleet: fleet, East: fleet.Cluster("east")}
	if err := f.InstallAndLink(ctx); err != nil {
		return nil, err
	}
	global := lab.WithLabel("svcbridge.io/global", "true")
	err := f.Each(func(c *lab.FleetCluster) error {
		if c.Name == "west" {
			return c.Serve(ctx, failoverNamespace, "search",
				lab.WithAnnotation("svcbridge.io/remote-endpoints", "active"))
		}
		return errors.Join(
			c.Serve(ctx, failoverNamespace, "search", global),
			c.Serve(ctx, failoverNamespace, "catalog", global,
				lab.WithAnnotation("svcbridge.io/failover", "east,north")))
	})
	if err != nil {
		return nil, err
	}
	if f.merged, err = f.Cluster("west").StartClient(ctx, failoverNamespace, "catalog-global"); err != nil {
		return nil, err
	}
	if f.inPlace, err = f.Cluster("west").StartClient(ctx, failoverNamespace, "search"); err != nil {
		return nil, err
	}
	return f, await(ctx, f.eastServes(ctx)...)
}

// Kill kills east. It returns the traffic until the others serve, west's daemon has missed east's
// API server too, and the hold has passed.
func (f *Failover) Kill(ctx context.Context, hold time.Duration) (Traffic, lab.Repair, error) {
	return f.inject(ctx, f.East.Kill, hold, append(f.othersServe(), f.eastIsHealthy(ctx, false)))
}

// CutPodPath cuts east's pods off. It returns the traffic until the others serve and the hold has passed.
func (f *Failover) CutPodPath(ctx context.Context, hold time.Duration) (Traffic, lab.Repair, error) {
	return f.inject(ctx, f.East.CutPodPath, hold, append(f.othersServe(), f.eastIsHealthy(ctx, true)))
}

// LoseAPIServer ends east's API server. It returns the traffic until west's daemon has noticed and
// the hold has passed, after which east must still serve.
func (f *Failover) LoseAPIServer(ctx context.Context, hold time.Duration) (Traffic, lab.Repair, error) {
	return f.inject(ctx, f.East.LoseAPIServer, hold, append(f.allServe(), f.eastIsHealthy(ctx, false)))
}

// Return repairs a fault. It returns the traffic until east serves and the hold has passed.
func (f *Failover) Return(ctx context.Context, repair lab.Repair, hold time.Duration) (Traffic, error) {
	began := time.Now()
	if err := repair(ctx); err != nil {
		return Traffic{}, err
	}
	return f.observe(ctx, began, hold, f.eastServes(ctx))
}

func (f *Failover) inject(
	ctx context.Context, fault func(context.Context) (lab.Repair, error), hold time.Duration, outcome []func() error,
) (Traffic, lab.Repair, error) {
	began := time.Now()
	repair, err := fault(ctx)
	if err != nil {
		return Traffic{}, nil, err
	}
	traffic, err := f.observe(ctx, began, hold, outcome)
	return traffic, repair, err
}

// observe waits for an outcome, and then lets the requests run on for the hold, so that a relapse
// is counted. The outcome must be there at the end too.
func (f *Failover) observe(
	ctx context.Context, began time.Time, hold time.Duration, outcome []func() error,
) (Traffic, error) {
	if err := await(ctx, outcome...); err != nil {
		return Traffic{}, err
	}
	select {
	case <-time.After(hold):
	case <-ctx.Done():
		return Traffic{}, ctx.Err()
	}
	if err := await(ctx, outcome...); err != nil {
		return Traffic{}, err
	}
	merged, mergedErr := f.merged.Since(ctx, began)
	inPlace, inPlaceErr := f.inPlace.Since(ctx, began)
	return Traffic{Merged: merged, InPlace: inPlace}, errors.Join(mergedErr, inPlaceErr)
}

func (f *Failover) allServe() []func() error {
	return []func() error{f.merged.IsAnsweredBy("east"), f.inPlace.IsAnsweredBy("west", "east", "north")}
}

func (f *Failover) othersServe() []func() error {
	return []func() error{f.merged.IsAnsweredBy("north"), f.inPlace.IsAnsweredBy("west", "north")}
}

// eastServes includes that the daemon has seen the paths answer, since only then does a loss count.
func (f *Failover) eastServes(ctx context.Context) []func() error {
	return append(f.allServe(), f.eastIsHealthy(ctx, true), func() error {
		metrics, err := f.Metrics(ctx, "west")
		if err != nil {
			return err
		}
		return errors.Join(metrics.Check(1, "svcbridge_path_up", "source=east"),
			metrics.Check(1, "svcbridge_path_up", "source=north"))
	})
}

// eastIsHealthy is the condition that west's daemon can read east's API server, or that it can't.
func (f *Failover) eastIsHealthy(ctx context.Context, healthy bool) func() error {
	return func() error { return f.CheckSources(ctx, "west", healthy, "east") }
}

// await waits until all conditions hold at once.
func await(ctx context.Context, conditions ...func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*lab.Patience)
	defer cancel()
	return lab.Poll(ctx, func() error {
		for _, condition := range conditions {
			if err := condition(); err != nil {
				return err
			}
		}
		return nil
	})
}
