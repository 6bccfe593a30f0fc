// Command svcbridge turns services found elsewhere into ordinary Kubernetes
// Services and EndpointSlices.
package main

import (
	"context"
	"os"

	"github.com/svcbridge/svcbridge/cli"
	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/backends"
	"github.com/svcbridge/svcbridge/controller/clusterset"
	"github.com/svcbridge/svcbridge/controller/consul"
	"github.com/svcbridge/svcbridge/controller/consulexport"
	"github.com/svcbridge/svcbridge/controller/core/consulclient"
	"github.com/svcbridge/svcbridge/controller/expose"
	"github.com/svcbridge/svcbridge/controller/external"
	"github.com/svcbridge/svcbridge/controller/lease"
	"github.com/svcbridge/svcbridge/controller/mirror"
	"github.com/svcbridge/svcbridge/controller/surrogate"
)

func controllers() []controller.Definition {
	consulConnection := consulclient.NewOptions()
	return []controller.Definition{
		mirror.New(),
		clusterset.New(),
		consul.New(consulConnection),
		consulexport.New(consulConnection),
		lease.New(),
		surrogate.New(),
		expose.New(),
		external.New(),
		backends.New(),
	}
}

func main() {
	os.Exit(cli.Main(os.Args[1:], controllers, run))
}

// run is the daemon. Every replica serves its probes and fills its caches; the
// elected one also runs the workers. When ctx ends the workers stop first, and
// only then is the Lease released.
func run(ctx context.Context, config *cli.Config) error {
	cli.TuneRuntime(ctx, config)
	manager, err := controller.NewManager(config.Local, &config.Settings, config.Controllers)
	if err != nil {
		return err
	}
	stopServing, err := cli.Serve(config, manager)
	if err != nil {
		return err
	}
	defer stopServing()

	defer manager.Start(ctx)()

	if config.DryRun && config.Adopt {
		defer cli.SummarizeAdoption(ctx, config, manager, os.Stdout)()
	}

	switch {
	case !manager.AwaitReady(ctx):
		// A replica that can't see the cluster must not win the election.
	case config.LeaderElect && !config.DryRun:
		err = manager.Elect(ctx, config.Local)
	default:
		manager.Lead(ctx)
	}
	return err // After a lost election the process exits, and restarts as a standby.
}
