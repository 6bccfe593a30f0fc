package registry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// DefaultTTL is how long an instance stays live after its last renewal.
const DefaultTTL = 10 * time.Second

// These errors say why a registration isn't held; see [Registration.Err].
var (
	ErrExpired      = errors.New("registration was not renewed in time")
	ErrTaken        = errors.New("another process holds the Lease")
	ErrDeregistered = errors.New("registration has ended")
)

// An Option changes how [Client.Register] registers.
type Option func(*options)

type options struct {
	ttl       time.Duration
	exclusive bool
}

// TTL replaces [DefaultTTL]. A Lease counts in whole seconds, so ttl must too.
func TTL(ttl time.Duration) Option { return func(o *options) { o.ttl = ttl } }

// Exclusive makes the instances of a service compete for one Lease. One holds
// it; the others wait, and take over when it is released or expires.
func Exclusive() Option { return func(o *options) { o.exclusive = true } }

// A Registration keeps an instance registered. When it loses its Lease it goes
// on trying to get it back, until it is ended. It is safe for concurrent use.
type Registration struct {
	claim  *claim
	cancel context.CancelFunc
	done   chan struct{}
	// releaseErr is set before done is closed.
	releaseErr error

	mu sync.Mutex
	// err says why the Lease isn't held, and is nil while it is.
	err error
	// lost is closed while the Lease isn't held, and held is closed while it is.
	lost     chan struct{}
	held     chan struct{}
	deadline time.Time
	timer    *time.Timer
	// renewErr is the result of the latest attempt to write the Lease.
	renewErr error
}

// Register returns once the instance is registered, or with an error. With [Exclusive] it
// first waits until no other instance holds the Lease. Without that option it at once
// replaces an instance that has the same name and ID.
//
// The registration is renewed at a third of its TTL, and released when ctx ends. Call
// [Registration.DeRegister] before the program exits, to wait for the release.
func (c *Client) Register(ctx context.Context, instance Instance, opts ...Option) (*Registration, error) {
	instance, o, err := prepare(instance, opts)
	if err != nil {
		return nil, err
	}
	claim := newClaim(c, instance, o)
	if err := claim.acquire(ctx); err != nil {
		// A failed write may have reached the server. If the release fails too, the Lease
		// expires.
		_ = claim.release(ctx)
		return nil, fmt.Errorf("register %q in namespace %s: %w", instance.Name, c.namespace, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	r := &Registration{
		claim: claim, cancel: cancel, done: make(chan struct{}),
		lost: make(chan struct{}), held: make(chan struct{}),
	}
	close(r.held)
	r.record(nil)
	go r.run(ctx)
	return r, nil
}

// Validate returns the error that [Client.Register] would give for invalid
// input. It is for programs that register later than they read their settings.
func Validate(instance Instance, opts ...Option) error {
	_, _, err := prepare(instance, opts)
	return err
}

func prepare(instance Instance, opts []Option) (Instance, options, error) {
	o := options{ttl: DefaultTTL}
	for _, opt := range opts {
		opt(&o)
	}
	instance, err := instance.normalized()
	return instance, o, errors.Join(err, checkTTL(o.ttl))
}

func checkTTL(ttl time.Duration) error {
	if ttl < time.Second || ttl%time.Second != 0 || ttl > math.MaxInt32*time.Second {
		return fmt.Errorf("invalid ttl %s: must be a whole number of seconds, from 1 to %d", ttl, math.MaxInt32)
	}
	return nil
}

// Instance returns what is registered, with its ID filled in.
func (r *Registration) Instance() Instance { return r.claim.instance.clone() }

// Lost returns a channel that is closed when the instance stops holding its
// Lease, or is closed already if it doesn't hold it now. When renewals fail
// that is after four fifths of the TTL, before anyone else may take over.
//
// After [Registration.WaitHeld], call Lost again for a new channel.
func (r *Registration) Lost() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lost
}

// Err returns nil while the Lease is held. Otherwise the error wraps
// [ErrExpired], [ErrTaken] or [ErrDeregistered].
func (r *Registration) Err() error {
	r.expire() // A process that was paused can get here before its timer fires.
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// WaitHeld blocks until the Lease is held. It fails if ctx or the registration ends first.
func (r *Registration) WaitHeld(ctx context.Context) error {
	r.mu.Lock()
	held := r.held
	r.mu.Unlock()
	select {
	case <-held:
		return nil
	case <-r.done:
		return ErrDeregistered
	case <-ctx.Done():
		return ctx.Err()
	}
}

// DeRegister stops the renewals and deletes the Lease, unless it has passed to
// a successor. It waits for at most 10 s. After an error the Lease is left to
// expire. Further calls return the same result.
func (r *Registration) DeRegister() error {
	r.cancel()
	<-r.done
	return r.releaseErr
}

func (r *Registration) run(ctx context.Context) {
	defer close(r.done)
	var err error
	for sleep(ctx, r.claim.untilRenewal(err)) == nil {
		err = r.claim.try(ctx, never)
		r.record(err)
		for errors.Is(err, ErrTaken) && ctx.Err() == nil {
			if r.claim.standBy(ctx) == nil {
				err = nil
				r.record(nil)
			} else {
				_ = sleep(ctx, wait.Jitter(maxPause, 0.2)) // The loop's condition checks ctx.
			}
		}
	}
	// Lost is closed before the Lease is released, so the caller learns of the loss before a
	// successor can take over.
	r.mu.Lock()
	r.timer.Stop()
	r.lose(ErrDeregistered)
	r.mu.Unlock()
	r.releaseErr = r.claim.release(ctx)
}

// record updates the registration with the outcome of an attempt to write the Lease.
func (r *Registration) record(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.renewErr = err
	if errors.Is(err, ErrTaken) {
		r.lose(err)
	}
	if err != nil {
		return
	}
	// Others count the TTL from when they see the write, which is after it was sent.
	r.deadline = r.claim.sent.Add(r.claim.ttl - r.claim.ttl/5)
	if r.timer != nil {
		r.timer.Stop()
	}
	r.timer = time.AfterFunc(time.Until(r.deadline), r.expire)
	if r.err != nil && time.Now().Before(r.deadline) {
		r.err, r.lost = nil, make(chan struct{})
		close(r.held)
	}
}

func (r *Registration) expire() {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.err != nil || time.Now().Before(r.deadline):
	case r.renewErr != nil:
		r.lose(fmt.Errorf("%w: %w", ErrExpired, r.renewErr))
	default:
		r.lose(ErrExpired)
	}
}

// lose marks the registration as not held. The caller must hold r.mu.
func (r *Registration) lose(reason error) {
	if r.err == nil {
		close(r.lost)
		r.held = make(chan struct{})
	}
	r.err = reason
}
