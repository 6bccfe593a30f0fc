package lease

import (
	"context"
	"fmt"
	"time"

	"github.com/svcbridge/svcbridge/controller/core/endpoints"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
	"github.com/svcbridge/svcbridge/queue"
	"github.com/svcbridge/svcbridge/registry"
)

const name = "lease"

// leaseController connects the tracker to the API server and to the reconciler.
type leaseController struct {
	*options
	writer     *writer.Writer
	client     coordinationclient.LeaseInterface
	leases     *informers.Informer[*coordinationv1.Lease]
	tracker    *tracker
	reconciler *controller.ServiceReconciler
	cleanup    *controller.Runner
	// expiries holds each Lease until it is due. It runs on every replica, so
	// that a new leader knows who is live.
	expiries *queue.Queue[plan.Key]
}

func setup(m *controller.Manager, opts *options) error {
	selector, err := labels.Parse(registry.Selector)
	if err != nil {
		return err
	}
	client := m.Local.Client.CoordinationV1().Leases
	c := &leaseController{
		options: opts, writer: m.Writer, client: client(opts.namespace),
		expiries: queue.New[plan.Key](name+"/expiries", verifiers),
	}
	c.leases = informers.Inform(m.Local, "leases", client, informers.Options[*coordinationv1.Lease]{
		Namespace: opts.namespace, Selector: selector, KeepManagedFields: true,
	})
	c.tracker = newTracker(opts.keep, func(key plan.Key) { c.reconciler.Add(key, queue.Live) })
	// This is registered before the reconciler's own callback, so the tracker is up to date when
	// that plans every key.
	m.Local.Health.OnChange(func() { c.tracker.setWatching(m.Local.Health.State, time.Now()) })
	c.reconciler = m.NewServiceReconciler(m.Local, controller.Source{
		Producer: meta.Producer{Controller: name, Source: kube.LocalName},
		Health:   m.Local.Health,
		Keys:     c.tracker.members.Names,
		Plan: func(key plan.Key, pipeline *endpoints.Pipeline, now time.Time) plan.Plan {
			origin := c.reconciler.Origin(key)
			return opts.plan(pipeline, key, c.tracker.service(key), m.Writer.Services(origin),
				m.Writer.Slices(origin), now)
		},
		Confirm: c.confirm,
	})
	c.cleanup = m.Register(m.Local,
		controller.Registration{
			Producer: c.reconciler.Producer, Output: controller.Auxiliary, Queue: name + "/cleanup",
		},
		cleanup{controller.AuxiliaryReconciler{Local: m.Local}, c})
	c.leases.OnChange(func(change informers.Change[*coordinationv1.Lease]) {
		c.tracker.observe(change, time.Now())
		c.schedule(change.Name)
	})
	m.Local.Go(c.verifyExpiries)
	return nil
}

// confirm checks that the server has no registration of a name that the tracker doesn't
// know yet.
func (c *leaseController) confirm(ctx context.Context, key plan.Key) (notFound bool, _ error) {
	selector := registry.Selector
	if len(validation.IsValidLabelValue(key.Name)) == 0 {
		selector += "," + labelName + "=" + key.Name
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	list, err := c.client.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return false, fmt.Errorf("list the Leases of %s: %w", key, err)
	}
	for i := range list.Items {
		lease := &list.Items[i]
		if instance, err := registry.Decode(lease); err == nil && instance.Name == key.Name &&
			!c.tracker.accountsFor(lease) {
			return false, fmt.Errorf("confirm Lease %s: %w", lease.Name, kube.ErrCacheBehind)
		}
	}
	return false, nil
}
