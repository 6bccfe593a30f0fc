package kube

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
)

// A leader starts no write later than termLength after its last renewal began. That is
// four seconds before another replica may take the Lease. A standby polls at least every
// 2.2 × retryPeriod, so it takes a released Lease within two seconds.
const (
	termLength    = 11 * time.Second
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 700 * time.Millisecond
	releaseLimit  = 3 * time.Second
)

// ErrLostLeadership means that the Lease could not be renewed in time.
var ErrLostLeadership = errors.New("lost the leader election")

// ElectionLease names the Lease of an installation.
func ElectionLease(namespace, instance string) cache.ObjectName {
	return cache.NewObjectName(namespace, "svcbridge-"+instance)
}

// HolderPod returns the host name, and so the Pod, of a Lease's holder.
func HolderPod(identity string) string {
	pod, _, _ := strings.Cut(identity, "_")
	return pod
}

// writeFence is a Lease lock that records until when its holder may write. client-go's
// elector can't tell that: after the process was paused, it acts as the leader for another
// renewDeadline, even if another replica holds the Lease by then.
type writeFence struct {
	*resourcelock.LeaseLock
	// ends is nil until the Lease was first taken.
	ends atomic.Pointer[time.Time]
}

func (f *writeFence) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.renew(ctx, record, f.LeaseLock.Create)
}

func (f *writeFence) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.renew(ctx, record, f.LeaseLock.Update)
}

func (f *writeFence) renew(
	ctx context.Context, record resourcelock.LeaderElectionRecord,
	write func(context.Context, resourcelock.LeaderElectionRecord) error,
) error {
	// An expired fence is never renewed, since another replica may have led in the meantime.
	if f.ends.Load() != nil && !f.valid() {
		return ErrLostLeadership
	}
	ends := time.Now().Add(termLength)
	err := write(ctx, record)
	if err == nil {
		f.ends.Store(&ends)
	}
	return err
}

// remaining returns how much longer writes may start. It must not be called before the
// Lease was taken.
func (f *writeFence) remaining() time.Duration { return time.Until(*f.ends.Load()) }

func (f *writeFence) valid() bool { return f.remaining() > 0 }

// Elect waits for the Lease and then calls lead, whose context ends with ctx or with the
// leadership. It returns after lead has returned, and releases the Lease only then. The
// client writes refuses every write once the Lease may have run out, so two leaders never
// write at once.
func Elect(
	ctx context.Context, config *rest.Config, lease cache.ObjectName, writes *Client, work func() Work,
	lead func(context.Context),
) error {
	// The election has its own client, so that a renewal never waits behind the workers'
	// requests. Its short timeout leaves time for a second attempt if a renewal hangs.
	config = rest.CopyConfig(config)
	config.Timeout = renewDeadline / 2
	client, err := NewClient(LocalName, config, DefaultLimits)
	if err != nil {
		return err
	}
	defer client.Close()
	host, err := os.Hostname()
	if err != nil {
		return fmt.Errorf("name this replica: %w", err)
	}
	lock := &writeFence{LeaseLock: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: lease.Namespace, Name: lease.Name},
		Client:     workRecorder{client.CoordinationV1().Leases(lease.Namespace), work},
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.String(8)},
	}}
	// The elector's ReleaseOnCancel is not used. With it, a leader that is cut off tries to
	// release the Lease first, and its workers go on writing while that request hangs.
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) { elected <- leading },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return fmt.Errorf("set up the election: %w", err)
	}
	electing, resign := context.WithCancel(ctx)
	defer resign()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		elector.Run(electing)
	}()
	select {
	case leading := <-elected:
		writes.fence.Store(lock)
		go func() {
			defer resign()
			for lock.valid() && Pause(leading, lock.remaining()) == nil {
			}
		}()
		lead(leading)
		<-ended
	case <-ended:
	}
	if ctx.Err() == nil {
		return ErrLostLeadership
	}
	if elector.IsLeader() {
		release(context.WithoutCancel(ctx), lock.LeaseLock)
	}
	return nil
}

func release(ctx context.Context, lock *resourcelock.LeaseLock) {
	ctx, cancel := context.WithTimeout(ctx, releaseLimit)
	defer cancel()
	// A renewal that was cancelled a moment ago may still reach the server and cause a
	// conflict.
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record, _, err := lock.Get(ctx)
		if err != nil || record.HolderIdentity != lock.Identity() {
			return err
		}
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		return lock.Update(ctx, *record)
	})
	if err != nil {
		klog.ErrorS(nil, "Can't release the Lease; the standby takes over when it expires", "reason", Redact(err))
	}
}
