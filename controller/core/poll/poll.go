package poll

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/client-go/util/workqueue"

	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/queue"
)

// jitter spreads the checks that began together.
const jitter = 0.1

// Config says what to check, and how fast.
type Config[Target, Result comparable] struct {
	// Check returns a target's next result and the pause before the next check. last is
	// the zero Result the first time.
	Check func(ctx context.Context, target Target, last Result) (Result, time.Duration)
	// Changed is called for each origin whose target has a new result.
	Changed func(meta.Origin)
	// PerSecond limits how many checks start, and AtOnce how many are under way.
	PerSecond, AtOnce int
}

// Cache has the latest result of each target that is in use. A target is checked once,
// however many origins use it.
type Cache[Target, Result comparable] struct {
	config Config[Target, Result]
	due    workqueue.TypedDelayingInterface[Target]
	users  queue.Dependencies[meta.Origin, Target]

	mu sync.RWMutex
	// results has an entry for each target that is queued or being checked.
	results map[Target]Result
}

// New returns a cache that checks nothing until Run is called.
func New[Target, Result comparable](config Config[Target, Result]) *Cache[Target, Result] {
	return &Cache[Target, Result]{
		config: config, due: workqueue.NewTypedDelayingQueue[Target](), results: map[Target]Result{},
	}
}

// Get returns a target's latest result, or the zero Result if it has none yet.
func (c *Cache[Target, Result]) Get(target Target) Result {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.results[target]
}

// Len returns how many targets are being checked.
func (c *Cache[Target, Result]) Len() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.results)
}

// Use replaces the targets of an origin. If a target that is new to the origin has a
// result, Changed is called, since that result may have come after the plan was made.
func (c *Cache[Target, Result]) Use(origin meta.Origin, targets []Target) {
	before := c.users.Set(origin, targets)
	if len(targets) == 0 || slices.Equal(before, targets) {
		return
	}
	var none Result
	missed := false
	c.mu.Lock()
	for target := range sets.New(targets...).Delete(before...) {
		result, known := c.results[target]
		missed = missed || result != none
		if !known {
			c.results[target] = none
			c.due.Add(target)
		}
	}
	c.mu.Unlock()
	if missed {
		c.config.Changed(origin)
	}
}

// Forget drops the targets of a producer that has stopped.
func (c *Cache[Target, Result]) Forget(producer meta.Producer) {
	for _, origin := range c.users.Keys() {
		if origin.Producer == producer {
			c.users.Set(origin, nil)
		}
	}
}

// Close frees a cache, whether it has run or not.
func (c *Cache[Target, Result]) Close() { c.due.ShutDown() }

// Run makes the checks until ctx ends. It may be called only once.
func (c *Cache[Target, Result]) Run(ctx context.Context) {
	context.AfterFunc(ctx, c.Close)
	limiter := flowcontrol.NewTokenBucketRateLimiter(float32(c.config.PerSecond), max(1, c.config.PerSecond/10))
	slots := make(chan struct{}, c.config.AtOnce)
	var running sync.WaitGroup
	defer running.Wait()
	for {
		target, stopped := c.due.Get()
		if stopped || limiter.Wait(ctx) != nil {
			return
		}
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			defer c.due.Done(target)
			if !c.dropIfUnused(target) {
				c.check(ctx, target)
			}
		})
	}
}

func (c *Cache[Target, Result]) dropIfUnused(target Target) bool {
	// Use records the user before it takes this lock, so either the user is seen here, or
	// Use finds no entry and queues the target again.
	c.mu.Lock()
	defer c.mu.Unlock()
	unused := len(c.users.Dependents(target)) == 0
	if unused {
		delete(c.results, target)
	}
	return unused
}

func (c *Cache[Target, Result]) check(ctx context.Context, target Target) {
	last := c.Get(target)
	result, pause := c.config.Check(ctx, target, last)
	if ctx.Err() != nil {
		return
	}
	c.due.AddAfter(target, wait.Jitter(pause, jitter))
	if result == last {
		return
	}
	c.mu.Lock()
	c.results[target] = result
	c.mu.Unlock()
	for _, origin := range c.users.Dependents(target) {
		c.config.Changed(origin)
	}
}
