package registry

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// The time allowed for a write is a third of the TTL, within these bounds.
const (
	minWriteTimeout = 2 * time.Second
	maxWriteTimeout = 5 * time.Second
)

// A claim makes the API requests of one registration. Only one goroutine may use it at a
// time. Every write is conditional on the resourceVersion that was last read.
type claim struct {
	options
	client   *Client
	instance Instance
	meta     metav1.ObjectMeta

	// lease is the result of our last write, or nil if the Lease no longer seems to be ours.
	lease *coordinationv1.Lease
	// sent is when the last successful write was sent.
	sent time.Time
	// wrote is true once any write may have reached the server.
	wrote bool
}

func newClaim(client *Client, instance Instance, o options) *claim {
	meta := encode(instance, o.exclusive)
	meta.Annotations[annotationToken] = rand.Text()
	return &claim{options: o, client: client, instance: instance, meta: meta}
}

func never(*coordinationv1.Lease) bool { return false }

// acquire gets the Lease for the first time.
func (c *claim) acquire(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// A Lease that is not exclusive is named after the instance's ID. Its holder is thus an
	// earlier run of this instance, and may be replaced at once.
	err := c.try(ctx, func(*coordinationv1.Lease) bool { return !c.exclusive })
	if errors.Is(err, ErrTaken) {
		return c.standBy(ctx)
	}
	return err
}

// try writes the Lease if it is ours or missing, or if mayTake allows it.
func (c *claim) try(ctx context.Context, mayTake func(*coordinationv1.Lease) bool) error {
	// The write is never cancelled, because it could still reach the server after the Lease
	// was released.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(max(c.ttl/3, minWriteTimeout), maxWriteTimeout))
	defer cancel()
	if c.lease != nil {
		if err := c.write(ctx, c.lease); !raced(err) && !apierrors.IsNotFound(err) {
			return err
		}
		c.lease = nil
	}
	return retry.OnError(retry.DefaultRetry, raced, func() error {
		current, err := c.client.leases.Get(ctx, c.meta.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return c.write(ctx, &coordinationv1.Lease{})
		}
		if err != nil {
			return fmt.Errorf("get Lease %s: %w", c.meta.Name, err)
		}
		if !c.owns(current) {
			if err := checkRegistration(current); err != nil {
				return fmt.Errorf("the name of Lease %s is in use, and it is %w; choose another name or namespace",
					current.Name, err)
			}
			if !mayTake(current) {
				return fmt.Errorf("%w: %q", ErrTaken, holder(current))
			}
		}
		return c.write(ctx, current)
	})
}

func raced(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

func (c *claim) owns(lease *coordinationv1.Lease) bool {
	return lease.Annotations[annotationToken] == c.meta.Annotations[annotationToken] && holder(lease) == c.instance.ID
}

// write renews or takes over current, or creates the Lease if current is empty.
func (c *claim) write(ctx context.Context, current *coordinationv1.Lease) (err error) {
	sent := time.Now()
	lease := c.renewed(current, sent)
	c.wrote = true
	if current.UID == "" {
		lease, err = c.client.leases.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		lease, err = c.client.leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("write Lease %s: %w", c.meta.Name, err)
	}
	c.lease, c.sent = lease, sent
	return nil
}

// renewed returns a copy of current that we hold as of now.
func (c *claim) renewed(current *coordinationv1.Lease, now time.Time) *coordinationv1.Lease {
	lease := current.DeepCopy()
	stamp := metav1.NewMicroTime(now.Truncate(time.Microsecond))
	if stamp.Equal(lease.Spec.RenewTime) { // Observers must see a change even if the clock stands still.
		stamp.Time = stamp.Add(time.Microsecond)
	}
	if !c.owns(current) {
		lease.Name, lease.Labels = c.meta.Name, nil // The labels were the previous holder's tags.
		maps.DeleteFunc(lease.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, annotationPrefix) })
		lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: new(c.instance.ID), AcquireTime: &stamp}
	}
	lease.Labels = labels.Merge(lease.Labels, c.meta.Labels)
	lease.Annotations = labels.Merge(lease.Annotations, c.meta.Annotations)
	lease.Spec.LeaseDurationSeconds = new(int32(c.ttl / time.Second))
	lease.Spec.RenewTime = &stamp
	return lease
}

// untilRenewal returns how long to wait after an attempt that ended with err.
func (c *claim) untilRenewal(err error) time.Duration {
	if err != nil {
		return wait.Jitter(min(c.ttl/20, maxPause), 1)
	}
	return time.Until(c.sent.Add(c.ttl / 3))
}

// standBy waits until another holder releases the Lease or lets it expire, and then takes
// it. It retries after every error except a lasting refusal by the server.
func (c *claim) standBy(ctx context.Context) error {
	v := &view{
		client:   c.client,
		selector: metav1.ListOptions{FieldSelector: "metadata.name=" + c.meta.Name},
		// If we took the Lease and the response was lost, we must not wait for our own Lease
		// to expire.
		wanted:      func(lease *coordinationv1.Lease, _ Instance) bool { return !c.owns(lease) },
		keepDeleted: true,
	}
	defer v.stop()
	var failed error
	for {
		err := v.next(ctx)
		if ctx.Err() != nil {
			if failed != nil {
				return fmt.Errorf("%w; an earlier attempt failed: %w", ctx.Err(), failed)
			}
			return ctx.Err()
		}
		if err == nil && len(v.instances()) == 0 {
			if err = c.try(ctx, v.vacant); err == nil {
				return nil
			}
			v.stop()
			if !errors.Is(err, ErrTaken) {
				failed = err
			}
		}
		if refused(err) {
			return err
		}
	}
}

func refused(err error) bool {
	return errors.Is(err, ErrNotRegistration) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) ||
		failedValidation(err)
}

// failedValidation tells an invalid Lease from a denial by an admission policy, which has the same
// code, names no field, and may be lifted.
func failedValidation(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsInvalid(err) && status.ErrStatus.Details != nil &&
		slices.ContainsFunc(status.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool {
			return cause.Field != ""
		})
}

// release deletes the Lease if it is still ours.
func (c *claim) release(ctx context.Context) error {
	if !c.wrote {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), maxWriteTimeout)
	defer cancel()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		lease, err := c.client.leases.Get(ctx, c.meta.Name, metav1.GetOptions{})
		if err != nil || lease.Annotations[annotationToken] != c.meta.Annotations[annotationToken] {
			return err
		}
		if holder(lease) != "" {
			if !c.owns(lease) {
				return nil
			}
			// After a plain deletion, waiting instances wait for a whole TTL, since the holder
			// may not know that its Lease is gone. Clearing the holder first lets them take over
			// at once.
			lease.Spec.HolderIdentity = nil
			if lease, err = c.client.leases.Update(ctx, lease, metav1.UpdateOptions{}); err != nil {
				return err
			}
		}
		return c.client.leases.Delete(ctx, lease.Name, metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: &lease.UID, ResourceVersion: &lease.ResourceVersion},
		})
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("release Lease %s/%s: %w", c.client.namespace, c.meta.Name, err)
	}
	return nil
}
