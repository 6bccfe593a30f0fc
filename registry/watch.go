package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// A Result is the state of a watched service.
type Result struct {
	// Instances is the whole live set, ordered by ID. The reader may change it.
	Instances []Instance
	// Err says why the API server can't be followed; Instances is then the
	// last known set. The watch goes on, and a Result without Err marks recovery.
	Err error
}

func (r Result) equal(other Result) bool {
	return fmt.Sprint(r.Err) == fmt.Sprint(other.Err) && slices.EqualFunc(r.Instances, other.Instances, Instance.equal)
}

func (r Result) clone() Result {
	r.Instances = slices.Clone(r.Instances)
	for i, in := range r.Instances {
		r.Instances[i] = in.clone()
	}
	return r
}

// A Watcher is a running watch.
type Watcher struct {
	results <-chan Result
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Results returns the channel of a watch that [Client.Watch] started, which is
// closed when the watch ends. It is nil after [Client.WatchCh].
func (w *Watcher) Results() <-chan Result { return w.results }

// StopWatch ends the watch. Once it returns, nothing more is sent. It may be
// called more than once.
func (w *Watcher) StopWatch() {
	w.cancel()
	w.running.Wait()
}

// Watch follows the live instances of a service that have all the tags, until
// ctx ends or [Watcher.StopWatch] is called. It sends the current set at once
// and then on every change, expiry included, but not on renewals. A slow reader
// skips to the latest set.
//
// While the API server is away nothing expires, and afterwards instances have
// one more TTL to renew. The returned error is for invalid input only.
func (c *Client) Watch(ctx context.Context, name string, tags []string) (*Watcher, error) {
	results := make(chan Result)
	w, err := c.startWatch(ctx, name, tags, results, func() { close(results) })
	if err == nil {
		w.results = results
	}
	return w, err
}

// WatchCh is [Client.Watch] on the caller's channel, which it never closes.
// What is already in the channel's buffer can't be replaced by a later set.
func (c *Client) WatchCh(ctx context.Context, name string, tags []string, results chan<- Result) (*Watcher, error) {
	if results == nil {
		return nil, errors.New("invalid results channel: must not be nil")
	}
	return c.startWatch(ctx, name, tags, results, func() {})
}

func (c *Client) startWatch(
	ctx context.Context, name string, tags []string, results chan<- Result, ended func(),
) (*Watcher, error) {
	v, err := c.serviceView(name, tags)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	w := &Watcher{cancel: cancel}
	states := make(chan Result)
	w.running.Go(func() {
		defer close(states)
		defer v.stop()
		for err := v.next(ctx); ctx.Err() == nil; err = v.next(ctx) {
			states <- Result{Instances: v.instances(), Err: err}
		}
	})
	w.running.Go(func() {
		defer ended()
		offerLatest(states, results)
	})
	return w, nil
}

// offerLatest offers the latest state whenever it differs from what the reader
// last took. It never keeps the sender waiting.
func offerLatest(states <-chan Result, results chan<- Result) {
	var taken *Result
	var latest Result
	// out is nil while the reader already has the latest state.
	var out chan<- Result
	for {
		select {
		case state, open := <-states:
			if !open {
				return
			}
			latest, out = state, results
			if taken != nil && taken.equal(state) {
				out = nil
			}
		case out <- latest.clone():
			taken, out = new(latest), nil
		}
	}
}
