// Package daemon runs controllers in the test's own process, on fakeapi servers. It needs a synctest
// bubble, and opens no socket.
package daemon

import (
	"context"
	"sync"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/cli/inspect"
	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/kube/remotes"
	"github.com/svcbridge/svcbridge/test/fakeapi"
)

// Daemon is a manager that leads.
type Daemon struct {
	*controller.Manager
	*inspect.Inspector
	// Stop ends it, and waits.
	Stop func()
}

// discardLogs works once, since what is left of an earlier daemon may still read the logger.
var discardLogs = sync.OnceFunc(func() { klog.SetLogger(logr.Discard()) })

// Start runs the controllers with some flags of `run`. Path checks are off, since they would dial.
func Start(
	local *fakeapi.Server, linked []remotes.Remote, controllers []controller.Definition, flags ...string,
) (*Daemon, error) {
	discardLogs()
	settings := &config.Settings{}
	loader := controller.NewLoader(settings, controllers)
	settings.Enabled = nil
	for _, c := range controllers {
		settings.Enabled = append(settings.Enabled, c.Name)
	}
	if err := loader.Flags().Parse(append(flags, "--path-check=false")); err != nil {
		return nil, err
	}
	if err := loader.Resolve(); err != nil {
		return nil, err
	}
	settings.Provider = remotes.Static(linked)
	manager, err := controller.NewManager(local.Config("local"), settings, controllers)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { manager.Run(ctx) })
	running.Go(func() {
		if manager.AwaitReady(ctx) {
			manager.Lead(ctx)
		}
	})
	stop := func() {
		cancel()
		running.Wait()
	}
	return &Daemon{manager, inspect.New(manager, settings), stop}, nil
}

// Requeue has every key planned whole.
func (d *Daemon) Requeue() {
	for _, runner := range d.Runners() {
		runner.AddAll()
	}
}

// Run lets some time pass on the bubble's clock, and returns when nothing is left to do.
func Run(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}
