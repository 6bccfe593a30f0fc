package lease

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/writer"
	"github.com/svcbridge/svcbridge/queue"
)

const (
	// verifiers are many, so that expiries don't queue up on a busy server.
	verifiers   = 16
	readTimeout = 10 * time.Second
	// recheck is how soon an expiry that could not be verified is tried again.
	recheck = time.Second
)

// schedule sets the timer for whatever comes next for a Lease. A renewal leaves
// an earlier timer running, which then finds nothing due and comes back here.
func (b *leaseController) schedule(lease plan.Key) {
	switch e, ok := b.tracker.get(lease, time.Now()); {
	case !ok:
		b.expiries.CancelTimer(lease)
	case e.state == expired:
		b.cleanup.Add(lease, queue.Bulk)
	default:
		b.expiries.AddAfter(lease, queue.Live, time.Until(e.expiry))
	}
}

func (b *leaseController) verifyExpiries(ctx context.Context) {
	context.AfterFunc(ctx, b.expiries.ShutDown)
	var running sync.WaitGroup
	for range verifiers {
		running.Go(func() {
			for item, ok := b.expiries.Get(); ok; item, ok = b.expiries.Get() {
				if b.verify(ctx, item.Key) {
					b.schedule(item.Key)
				} else {
					b.expiries.AddAfter(item.Key, queue.Live, recheck)
				}
				b.expiries.Done(item)
			}
		})
	}
	running.Wait()
}

// verify asks the server about a Lease that is due, since a watch that has gone
// silent looks just like registrants that have. It returns false to be called again.
func (b *leaseController) verify(ctx context.Context, lease plan.Key) bool {
	began := time.Now()
	e, ok := b.tracker.get(lease, began)
	if !ok || e.state == expired || e.expiry.After(began) {
		return true
	}
	if !b.tracker.isWatching() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	stored, err := b.client.Get(ctx, lease.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		stored, err = nil, nil
	}
	if err != nil {
		b.tracker.unverified(lease, err, time.Now())
		return false
	}
	return b.tracker.verified(lease, stored, began, time.Now())
}

// deleteIfAbandoned deletes a Lease that has been expired for --registry-keep.
func (b *leaseController) deleteIfAbandoned(ctx context.Context, lease plan.Key) (wakeAt time.Time, _ error) {
	now := time.Now()
	e, ok := b.tracker.get(lease, now)
	if !ok || e.state != expired {
		return time.Time{}, nil
	}
	if due := e.expiry.Add(b.keep); due.After(now) {
		return due, nil
	}
	write := writer.Write{Controller: name, Verb: "delete", Resource: "leases", Name: lease}
	err := b.writer.Do(ctx, write, func(ctx context.Context) error {
		// Its owner may renew it at any moment.
		unchanged := &metav1.Preconditions{UID: &e.lease.UID, ResourceVersion: &e.lease.ResourceVersion}
		return b.client.Delete(ctx, lease.Name, metav1.DeleteOptions{Preconditions: unchanged})
	})
	if kube.IsRace(err) {
		err = nil // the event is on its way
	}
	return time.Time{}, err
}
