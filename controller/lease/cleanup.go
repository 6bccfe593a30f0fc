package lease

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/writer"
)

// cleanup is the reconciler that deletes abandoned Leases.
type cleanup struct {
	controller.AuxiliaryReconciler
	*leaseController
}

func (c cleanup) Keys() []plan.Key { return c.leases.Names() }

// Sync deletes a Lease that has been expired for --registry-keep.
func (c cleanup) Sync(ctx context.Context, lease plan.Key) (controller.Result, error) {
	now := time.Now()
	e, ok := c.tracker.get(lease, now)
	if !ok || e.state != expired {
		return controller.Result{}, nil
	}
	if due := e.expiry.Add(c.keep); due.After(now) {
		return controller.Result{WakeAt: due}, nil
	}
	write := writer.Write{Controller: name, Verb: "delete", Resource: "leases", Name: lease}
	err := c.writer.Do(ctx, write, func(ctx context.Context) error {
		// Its owner may renew it at any moment.
		unchanged := &metav1.Preconditions{UID: &e.lease.UID, ResourceVersion: &e.lease.ResourceVersion}
		return c.client.Delete(ctx, lease.Name, metav1.DeleteOptions{Preconditions: unchanged})
	})
	if kube.IsRace(err) {
		err = nil // The Lease has changed, and its watch event will schedule it again.
	}
	return controller.Result{}, err
}
