package consul

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/plan"
)

// fold returns the name under which a service is cached. Consul lists "Web" and "web" apart, but
// ignores case everywhere else, so they are one service.
func fold(registered string) string { return strings.ToLower(registered) }

// listing is one answer to the query for all services.
type listing struct {
	// services is keyed by folded name.
	services map[string]listed
	// aclFiltered is true if Consul says that the token's ACLs hide some services.
	aclFiltered bool
}

// listed is one service of a listing. Both of its lists are sorted.
type listed struct{ spellings, tags []string }

func newListing(answer map[string][]string, aclFiltered bool) listing {
	l := listing{make(map[string]listed, len(answer)), aclFiltered}
	for _, spelling := range slices.Sorted(maps.Keys(answer)) {
		known := l.services[fold(spelling)]
		l.services[fold(spelling)] = listed{
			append(known.spellings, spelling), sets.List(sets.New(known.tags...).Insert(answer[spelling]...)),
		}
	}
	return l
}

// mayHide reports whether a service is missing from a listing that ACLs have filtered, so that it
// may still exist.
func (l listing) mayHide(registered string) bool {
	_, visible := l.services[fold(registered)]
	return l.aclFiltered && !visible
}

// catalog caches the services that the flags select. Its methods take a name in any case.
type catalog struct {
	mu       sync.RWMutex
	latest   listing
	services map[string]*service
	// loaded is true once every service has been read at least once. It stays true.
	loaded bool
	// readsInstances is false in externalname mode.
	readsInstances bool
	// awaited has the services that Consul had before it lost its data, until each is back.
	awaited sets.Set[string]
}

// awaitAll is called when Consul has lost its data.
func (c *catalog) awaitAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.awaited = c.awaited.Union(sets.KeySet(c.services))
}

func (c *catalog) awaits(name string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.awaited.Has(fold(name))
}

// get returns nil for a service that is not listed or not selected.
func (c *catalog) get(name string) *service {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.services[fold(name)]
}

// state returns the planner's input for a service.
//
// Until the catalog is loaded, a service that --consul-filter excludes counts as not yet read. A
// wrong filter then makes all Services go missing in one step, which the removal guard holds.
func (c *catalog) state(name string) (svc *service, mayBeHidden bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	svc = c.services[fold(name)]
	if svc != nil && svc.excluded && !c.loaded {
		return &service{}, false
	}
	return svc, c.latest.mayHide(name)
}

func (c *catalog) listing() listing {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.latest
}

// spellings returns the names under which Consul lists a service, sorted.
func (c *catalog) spellings(name string) []string { return c.listing().services[fold(name)].spellings }

// spelling returns one name under which Consul lists a service, or name if there is none.
func (c *catalog) spelling(name string) string {
	if spellings := c.spellings(name); len(spellings) > 0 {
		return spellings[0]
	}
	return name
}

func (c *catalog) snapshot() map[string]*service {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return maps.Clone(c.services)
}

func (c *catalog) size() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.services)
}

func (c *catalog) keys() (keys []plan.Key) {
	for name := range c.snapshot() {
		keys = append(keys, plan.Key{Name: c.spelling(name)})
	}
	return keys
}

// list replaces the set of names in one step, so that the removal guard never counts a half-applied
// answer. The keys of selected are folded names.
func (c *catalog) list(answer listing, selected map[string]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := make(map[string]*service, len(selected))
	for name := range selected {
		next[name] = c.services[name]
		if next[name] == nil {
			next[name] = &service{}
		}
		if !c.readsInstances {
			c.awaited.Delete(name)
		}
	}
	c.latest, c.services = answer, next
}

// put stores the result of reading a service, unless the service has left the list meanwhile. It
// reports whether the service must be requeued.
func (c *catalog) put(name string, svc *service) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.services[fold(name)]
	if old != nil {
		c.services[fold(name)] = svc
		// A listed service is not back yet if it has only proxies, or instances that the filter excludes.
		if len(svc.instances) > 0 && svc.failure == "" {
			c.awaited.Delete(fold(name))
		}
	}
	return old != nil && !old.equal(svc)
}

// finishLoading returns true once: when it first finds that every service has been read.
func (c *catalog) finishLoading() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loaded {
		return false
	}
	for _, svc := range c.services {
		if !svc.read && svc.failure == "" {
			return false
		}
	}
	c.loaded = true
	return true
}
