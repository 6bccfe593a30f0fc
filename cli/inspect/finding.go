package inspect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
)

const (
	pollPeriod = 100 * time.Millisecond
	// inFlightFor is how long a key must differ before it is reported. A running daemon
	// needs a moment for each change, which is not a fault.
	inFlightFor = 2 * time.Second
)

// Finding is the result of a dry run on one key.
type Finding struct {
	Origin meta.Origin
	controller.Result
	controller.Description
	// Differences are the writes that are needed.
	Differences []writer.Difference
	// Err says why the key could not be synced.
	Err error
}

// dryRun syncs one key of a manager that runs as a dry run and doesn't lead.
func dryRun(ctx context.Context, runner *controller.Runner, key plan.Key) Finding {
	f := Finding{Origin: runner.Origin(key), Description: runner.Reconciler.Describe(key)}
	var mu sync.Mutex
	ctx = writer.WithRecorder(ctx, func(differences ...writer.Difference) {
		mu.Lock()
		defer mu.Unlock()
		f.Differences = append(f.Differences, differences...)
	})
	f.Result, f.Err = runner.Reconciler.Sync(ctx, key)
	return f
}

func (i *Inspector) awaitSources(ctx context.Context, timeout time.Duration) error {
	err := wait.PollUntilContextTimeout(ctx, pollPeriod, timeout, true, func(context.Context) (bool, error) {
		return i.sourcesHealthy()
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		var late []string
		for name, source := range i.snapshot().sources {
			if !source.Healthy {
				late = append(late, name)
			}
		}
		return fmt.Errorf("can't read %s within %s; run `svcbridge check`, or raise --request-timeout",
			kube.Sample(late), timeout)
	}
	return err
}

// sourcesHealthy returns an error for each source that has failed. Without one,
// false means that some are still loading.
func (i *Inspector) sourcesHealthy() (bool, error) {
	healthy, errs := i.Ready() && i.manager.Remotes.MembersKnown(), []error{i.manager.RemotesUnknown()}
	sources := i.snapshot().sources
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		source := sources[name]
		healthy = healthy && source.Healthy
		if (informers.HealthState{Healthy: source.Healthy, Reason: source.Reason}).Failing() {
			errs = append(errs, fmt.Errorf("can't read %s: %s", name, source.Reason))
		}
	}
	return healthy, errors.Join(errs...)
}
