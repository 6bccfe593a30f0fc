package lease

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/queue"
)

const (
	// verifiers is how many expiries are verified at once, so that they don't queue up on a
	// busy server.
	verifiers   = 16
	readTimeout = 10 * time.Second
	// recheck is how soon an expiry that could not be verified is tried again.
	recheck = time.Second
)

// schedule queues a Lease for its next step, which is its expiry or its deletion. A
// renewal leaves the earlier timer running. When that fires, nothing is due, and schedule
// is called again.
func (c *leaseController) schedule(lease plan.Key) {
	switch e, ok := c.tracker.get(lease, time.Now()); {
	case !ok:
		c.expiries.CancelTimer(lease)
	case e.state == expired:
		c.cleanup.Add(lease, queue.Bulk)
	default:
		c.expiries.AddAfter(lease, queue.Live, time.Until(e.expiry))
	}
}

func (c *leaseController) verifyExpiries(ctx context.Context) {
	stop := c.expiries.Serve(verifiers, func(item queue.Item[plan.Key]) {
		if c.verify(ctx, item.Key) {
			c.schedule(item.Key)
		} else {
			c.expiries.AddAfter(item.Key, queue.Live, recheck)
		}
	})
	defer stop()
	<-ctx.Done()
}

// verify reads a Lease that is due from the server, since a dead watch and dead
// registrants look the same in the cache. It returns false if it must be called again.
func (c *leaseController) verify(ctx context.Context, lease plan.Key) bool {
	began := time.Now()
	e, ok := c.tracker.get(lease, began)
	if !ok || e.state == expired || e.expiry.After(began) {
		return true
	}
	if !c.tracker.isWatching() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	stored, err := c.client.Get(ctx, lease.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		stored, err = nil, nil
	}
	if err != nil {
		c.tracker.unverified(lease, err, time.Now())
		return false
	}
	return c.tracker.verified(lease, stored, began, time.Now())
}
