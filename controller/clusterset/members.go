package clusterset

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/clusterset/planner"
	"github.com/svcbridge/svcbridge/controller/core/guard"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/informers"
)

// member is one cluster that can offer Services to the set, however it is read. Its methods make no
// request, apart from confirm.
type member interface {
	health() informers.HealthState
	// joins reports whether it takes part in a key's merged Service.
	joins(plan.Key) bool
	// offered counts the keys whose endpoints it follows.
	offered() int
	view(plan.Key) planner.View
	// slice returns one of its slices for a key, or nil.
	slice(key plan.Key, name string) *discoveryv1.EndpointSlice
	// ownDrains returns the drains that it stores for itself.
	ownDrains() report.Drains
	// confirm checks what is cached of a key with a consistent read. notFound is true if the Service
	// doesn't exist, or if the cluster had joined by an export that doesn't exist.
	confirm(ctx context.Context, key plan.Key, hadExport bool) (notFound bool, _ error)
}

// guardedMember is a member with the guard of its slices.
type guardedMember struct {
	member
	guard *guard.Guard
}

// members has the linked clusters, and finds those that matter to a key. A plan thus costs no more
// with hundreds of remotes than with the few that have its Service.
type members struct {
	mu     sync.RWMutex
	byName map[string]guardedMember
	// names is replaced on each change, so that a plan can keep it.
	names sets.Set[string]
	// offering has the clusters that have a label or an export for each key.
	offering  map[plan.Key][]string
	unhealthy sets.Set[string]
	// unlinked has the time at which each cluster left the configuration, if that was after started.
	unlinked map[string]time.Time
	started  time.Time
}

func newMembers() *members {
	return &members{
		byName: map[string]guardedMember{}, offering: map[plan.Key][]string{}, unhealthy: sets.New[string](),
		unlinked: map[string]time.Time{}, started: time.Now(),
	}
}

// add links a cluster that has not started yet.
func (ms *members) add(name string, m guardedMember) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ms.byName[name] = m
	ms.names = sets.KeySet(ms.byName)
	ms.unhealthy.Insert(name)
	delete(ms.unlinked, name)
}

func (ms *members) remove(name string) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	delete(ms.byName, name)
	ms.names = sets.KeySet(ms.byName)
	ms.unhealthy.Delete(name)
	ms.unlinked[name] = time.Now()
	for key := range ms.offering {
		ms.withdrawOffer(name, key)
	}
}

// setOffer records whether a cluster has a label or an export for a key.
func (ms *members) setOffer(name string, key plan.Key, offers bool) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if !offers {
		ms.withdrawOffer(name, key)
	} else if !slices.Contains(ms.offering[key], name) {
		ms.offering[key] = append(ms.offering[key], name)
	}
}

func (ms *members) withdrawOffer(name string, key plan.Key) {
	ms.offering[key] = slices.DeleteFunc(ms.offering[key], func(other string) bool { return other == name })
	if len(ms.offering[key]) == 0 {
		delete(ms.offering, key)
	}
}

// refreshHealth is called when a cluster's health has changed.
func (ms *members) refreshHealth(name string) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if m, linked := ms.byName[name]; linked && !m.health().Healthy {
		ms.unhealthy.Insert(name)
	} else {
		ms.unhealthy.Delete(name)
	}
}

// of returns the linked clusters that offer a key, that may do so unseen, or that are named. It
// also returns the names of all linked clusters.
func (ms *members) of(key plan.Key, named ...string) (found map[string]guardedMember, all sets.Set[string]) {
	ms.mu.RLock()
	defer ms.mu.RUnlock()
	found = map[string]guardedMember{}
	for _, name := range slices.Concat(ms.offering[key], ms.unhealthy.UnsortedList(), named) {
		if m, linked := ms.byName[name]; linked {
			found[name] = m
		}
	}
	return found, ms.names
}

func (ms *members) get(name string) (_ guardedMember, linked bool) {
	ms.mu.RLock()
	defer ms.mu.RUnlock()
	m, linked := ms.byName[name]
	return m, linked
}

func (ms *members) all() map[string]guardedMember {
	ms.mu.RLock()
	defer ms.mu.RUnlock()
	return maps.Clone(ms.byName)
}

// offeredKeys lists the keys that some cluster has a label or an export for.
func (ms *members) offeredKeys() []plan.Key {
	ms.mu.RLock()
	defer ms.mu.RUnlock()
	return slices.Collect(maps.Keys(ms.offering))
}

func (ms *members) unlinkedSince(name string) time.Time {
	ms.mu.RLock()
	defer ms.mu.RUnlock()
	return cmp.Or(ms.unlinked[name], ms.started)
}
