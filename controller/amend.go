package controller

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/queue"
)

// This file makes a change in a large Service cost what its slice does. While a key is in
// order and only its source slices are updated, the loop amends the last plan.

// amendable has the keys whose last plan still holds but for some slices, and those that are
// being planned.
type amendable struct {
	mu    sync.Mutex
	byKey map[plan.Key]amendment
}

type amendment struct {
	// amend is nil while the key is with a worker.
	amend   plan.Amend
	changed sets.Set[plan.SliceName]
}

// begin returns what is known of a key, and records its changes from now on.
func (a *amendable) begin(key plan.Key) amendment {
	a.mu.Lock()
	defer a.mu.Unlock()
	last := a.byKey[key]
	a.byKey[key] = amendment{}
	return last
}

// end keeps a plan's amend, which may be nil, unless the key was forgotten since begin.
func (a *amendable) end(key plan.Key, amend plan.Amend) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if next, valid := a.byKey[key]; valid && amend != nil {
		a.byKey[key] = amendment{amend, next.changed}
	} else {
		delete(a.byKey, key)
	}
}

// forget has a key planned whole the next time.
func (a *amendable) forget(key plan.Key) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.byKey, key)
}

func (a *amendable) record(key plan.Key, slice plan.SliceName) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if next, valid := a.byKey[key]; valid {
		if next.changed == nil {
			next.changed = sets.New[plan.SliceName]()
		}
		next.changed.Insert(slice)
		a.byKey[key] = next
	}
}

// SliceUpdated queues a key after one of its source slices was updated in place.
func (l *Loop) SliceUpdated(key plan.Key, slice plan.SliceName, lane queue.Lane) {
	if l.active.Load() {
		l.amendable.record(key, slice)
		l.queue.AddFrom(slice.Cluster, key, lane)
	}
}

// tryAmend writes the changed slices alone. If it returns false, the key must be planned whole.
func (l *Loop) tryAmend(ctx context.Context, key plan.Key, last amendment) (_ outcome, done bool, _ error) {
	if last.amend == nil || !l.source.Health.State().Healthy {
		return outcome{}, false, nil
	}
	planned, possible := last.amend(last.changed.UnsortedList())
	if !possible || len(planned.Problems) > 0 || !l.manager.endpoints.reserveAll(l.Origin(key), planned.Services) {
		return outcome{}, false, nil
	}
	done, err := l.writer.Amend(ctx, l.Origin(key), planned.Services)
	return outcome{Report: report.Report{Note: planned.Note, Members: planned.Members}, amend: last.amend}, done, err
}

// amendIfInOrder returns the outcome's amend if there is nothing else to do for its key.
func (o outcome) amendIfInOrder(err error) plan.Amend {
	if err != nil || o.unknown || o.withheld || o.State != "" || len(o.Problems) > 0 || !o.wakeAt.IsZero() {
		return nil
	}
	return o.amend
}
