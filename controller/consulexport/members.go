package consulexport

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller/core/plan"
)

// members knows the Services of each key: those that are exported under its name, and those that
// ask for that in vain.
type members struct {
	mu       sync.RWMutex
	services map[plan.Key]map[cache.ObjectName]*corev1.Service
	keys     map[cache.ObjectName]plan.Key
	// former has the Services that have last left a key, until its instances are gone.
	former map[plan.Key][]cache.ObjectName
}

// maxFormer bounds the memory, and the reads that confirm a removal, for a name that short-lived
// namespaces share. The cache can be behind only on those that left last.
const maxFormer = 8

func newMembers() *members {
	return &members{
		services: map[plan.Key]map[cache.ObjectName]*corev1.Service{},
		keys:     map[cache.ObjectName]plan.Key{},
		former:   map[plan.Key][]cache.ObjectName{},
	}
}

// set puts a Service under a key, or under none if svc is nil. A Service whose name is not valid
// stays where it is. It returns the keys that have changed, the Service's new one first.
func (m *members) set(name cache.ObjectName, svc *corev1.Service, key plan.Key, valid bool) (changed []plan.Key) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old, known := m.keys[name]
	if known && !valid {
		key = old
	}
	if known {
		delete(m.keys, name)
		delete(m.services[old], name)
		if len(m.services[old]) == 0 {
			delete(m.services, old)
		}
	}
	if svc != nil {
		if m.services[key] == nil {
			m.services[key] = map[cache.ObjectName]*corev1.Service{}
		}
		m.services[key][name], m.keys[name], changed = svc, key, []plan.Key{key}
	}
	if known && (svc == nil || key != old) {
		kept := m.former[old][max(0, len(m.former[old])+1-maxFormer):]
		m.former[old] = append(slices.Clip(kept), name)
		changed = append(changed, old)
	}
	return changed
}

// of returns a key's Services, the oldest first, so that a new Service can't take over an instance.
func (m *members) of(key plan.Key) []*corev1.Service {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.SortedFunc(maps.Values(m.services[key]), func(a, b *corev1.Service) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Name, b.Name))
	})
}

func (m *members) keyOf(name cache.ObjectName) (plan.Key, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	key, known := m.keys[name]
	return key, known
}

func (m *members) allKeys() sets.Set[plan.Key] {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return sets.KeySet(m.services)
}

// lastSeen returns the names of the Services that a key has or had.
func (m *members) lastSeen(key plan.Key) sets.Set[cache.ObjectName] {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return sets.KeySet(m.services[key]).Insert(m.former[key]...)
}

func (m *members) forgetFormer(key plan.Key) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.former, key)
}
