package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/pager"
)

const (
	readTimeout = 10 * time.Second
	// slowAnswer is how long a list may take before we assume that the server had an outage.
	slowAnswer = time.Second
	// The pause between lists doubles while lists fail or watches break.
	minPause = 100 * time.Millisecond
	maxPause = 2 * time.Second
)

// A view follows some Leases. Only one goroutine may use it.
//
// It is not an informer because it must tell a dead registrant from a dead connection. A
// Lease counts as expired only once a list that began after its expiry has shown no
// renewal.
type view struct {
	client   *Client
	selector metav1.ListOptions
	wanted   func(*coordinationv1.Lease, Instance) bool
	// keepDeleted keeps a Lease that someone other than its holder deleted, until it
	// expires.
	keepDeleted bool

	tracker Tracker
	// entries is keyed by the Lease's name.
	entries map[string]entry
	// asOf is when the last successful list began.
	asOf time.Time
	// failed and slow describe the last list.
	failed bool
	slow   bool

	// stream is nil if the next step is to list.
	stream watch.Interface
	cancel context.CancelFunc
	pause  time.Duration
	// due is no later than the first expiry of a live entry. It is zero if none is live.
	due time.Time
}

type entry struct {
	lease    *coordinationv1.Lease
	instance Instance
	expiry   time.Time
}

func (c *Client) serviceView(name string, tags []string) (*view, error) {
	if err := errors.Join(checkText("name", name), checkTags(tags)); err != nil {
		return nil, err
	}
	return &view{
		client:   c,
		selector: metav1.ListOptions{LabelSelector: labelName + "=" + labelValue(name)},
		wanted:   filter{name, slices.Clone(tags)}.matches,
	}, nil
}

// instances returns the live instances in order.
func (v *view) instances() []Instance {
	live := []Instance{}
	for _, e := range v.entries {
		if v.live(e) {
			live = append(live, e.instance.clone())
		}
	}
	slices.SortFunc(live, Instance.compare)
	return live
}

func (v *view) live(e entry) bool { return e.expiry.After(v.asOf) && holder(e.lease) != "" }

// vacant reports whether the Lease, which may be newer than the view, is released or expired.
func (v *view) vacant(lease *coordinationv1.Lease) bool {
	return !v.live(entry{lease: lease, expiry: v.tracker.Observe(lease, time.Now())})
}

// next blocks until the instances may have changed. After an error they are
// the last known ones, and next may be called again.
func (v *view) next(ctx context.Context) error {
	for v.stream != nil {
		var due <-chan time.Time
		if !v.due.IsZero() {
			due = time.After(time.Until(v.due))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-due:
			v.schedule()
			if !v.due.IsZero() && !v.due.After(time.Now()) {
				v.pause = minPause
				v.stop()
			}
		case event := <-v.stream.ResultChan():
			lease, ok := event.Object.(*coordinationv1.Lease)
			if !ok { // The watch was closed, or ended with an error such as 410 Gone.
				v.stop()
				break
			}
			v.pause = minPause
			if v.apply(event.Type, lease) {
				return nil
			}
		}
	}
	return v.connect(ctx)
}

// stop ends the watch. A later call of next starts over with a list.
func (v *view) stop() {
	if v.stream != nil {
		v.stream.Stop()
		v.cancel()
		v.stream = nil
	}
}

func (v *view) connect(ctx context.Context) (err error) {
	if v.pause > 0 {
		if err := sleep(ctx, wait.Jitter(v.pause, 0.2)); err != nil {
			return err
		}
	}
	v.pause = min(max(2*v.pause, minPause), maxPause)
	options := v.selector
	if options.ResourceVersion, err = v.list(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer time.AfterFunc(readTimeout, cancel).Stop() // The timeout covers only the opening of the watch.
	stream, err := v.client.leases.Watch(ctx, options)
	if err != nil {
		cancel()
		return fmt.Errorf("watch Leases in namespace %s: %w", v.client.namespace, err)
	}
	v.stream, v.cancel = stream, cancel
	return nil
}

// list replaces the entries and returns the resourceVersion to watch from.
func (v *view) list(ctx context.Context) (string, error) {
	began := time.Now()
	all, err := v.fetch(ctx)
	if err != nil {
		v.failed = true
		return "", fmt.Errorf("list Leases in namespace %s: %w", v.client.namespace, err)
	}
	// Only the first of several slow lists counts as an outage. Otherwise no instance would
	// ever expire on a server that is always slow.
	slow := time.Since(began) > slowAnswer
	if v.failed || slow && !v.slow {
		v.tracker.Outage(v.asOf, time.Now())
	}
	v.asOf, v.failed, v.slow = began, false, slow

	listed := make(map[string]bool, len(all.Items))
	for i := range all.Items {
		listed[all.Items[i].Name] = true
		v.apply(watch.Modified, &all.Items[i])
	}
	for name, e := range v.entries {
		if !listed[name] {
			v.apply(watch.Deleted, e.lease)
		}
	}
	v.schedule()
	return all.ResourceVersion, nil
}

// fetch reads all pages of one consistent list.
func (v *view) fetch(ctx context.Context) (*coordinationv1.LeaseList, error) {
	list, _, err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		var date time.Time
		ctx, cancel := context.WithTimeout(context.WithValue(ctx, dateKey{}, &date), readTimeout)
		defer cancel()
		page, err := v.client.leases.List(ctx, options)
		if err == nil {
			v.tracker.SetServerTime(date, time.Now())
		}
		return page, err
	}).List(ctx, v.selector)
	if err != nil {
		return nil, err
	}
	all := &coordinationv1.LeaseList{
		ListMeta: metav1.ListMeta{ResourceVersion: list.(metav1.ListInterface).GetResourceVersion()},
	}
	return all, apimeta.EachListItem(list, func(item runtime.Object) error {
		all.Items = append(all.Items, *item.(*coordinationv1.Lease))
		return nil
	})
}

// apply records one event. It reports false if the event was only a renewal.
func (v *view) apply(event watch.EventType, lease *coordinationv1.Lease) bool {
	old, known := v.entries[lease.Name]
	if known && old.lease.UID != lease.UID {
		v.tracker.Forget(old.lease)
	}
	instance, err := Decode(lease)
	e := entry{lease, instance, v.tracker.Observe(lease, time.Now())}
	// A client that writes only labels releases its Lease by deleting it.
	gone := event == watch.Deleted && (!v.keepDeleted || labelsOnly(lease) || !v.live(e))
	if gone || err != nil || !v.wanted(lease, instance) {
		v.tracker.Forget(lease)
		delete(v.entries, lease.Name)
		return known
	}
	if v.entries == nil {
		v.entries = map[string]entry{}
	}
	v.entries[lease.Name] = e
	v.expect(e)
	return v.live(old) != v.live(e) || !old.instance.equal(instance)
}

// schedule finds the next expiry by looking at every entry. It runs when the timer fires
// and not on each renewal, so a renewal's cost doesn't grow with the number of instances.
func (v *view) schedule() {
	v.due = time.Time{}
	for _, e := range v.entries {
		v.expect(e)
	}
}

func (v *view) expect(e entry) {
	if v.live(e) && (v.due.IsZero() || e.expiry.Before(v.due)) {
		v.due = e.expiry
	}
}
