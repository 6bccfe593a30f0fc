package writer

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// waitlist holds the origins that wait for a Service's name to be free or for a
// namespace to exist. A name without a namespace is a namespace.
type waitlist struct {
	changed func(origin meta.Origin, echo bool)

	mu       sync.Mutex
	byName   map[cache.ObjectName]sets.Set[meta.Origin]
	byOrigin map[meta.Origin][]cache.ObjectName
}

func newWaitlist(changed func(meta.Origin, bool)) *waitlist {
	return &waitlist{changed: changed, byName: map[cache.ObjectName]sets.Set[meta.Origin]{}, byOrigin: map[meta.Origin][]cache.ObjectName{}}
}

func (w *waitlist) add(origin meta.Origin, name cache.ObjectName) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byName[name] == nil {
		w.byName[name] = sets.New[meta.Origin]()
	}
	w.byName[name].Insert(origin)
	w.byOrigin[origin] = append(w.byOrigin[origin], name)
}

// wake has those who wait for a name planned again.
func (w *waitlist) wake(name cache.ObjectName) {
	w.mu.Lock()
	origins := w.byName[name].UnsortedList()
	w.mu.Unlock()
	for _, origin := range origins {
		w.changed(origin, true)
	}
}

func (w *waitlist) clear(origin meta.Origin) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.remove(origin)
}

func (w *waitlist) forget(producer meta.Producer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for origin := range w.byOrigin {
		if origin.Producer == producer {
			w.remove(origin)
		}
	}
}

func (w *waitlist) remove(origin meta.Origin) {
	for _, name := range w.byOrigin[origin] {
		if w.byName[name].Delete(origin).Len() == 0 {
			delete(w.byName, name)
		}
	}
	delete(w.byOrigin, origin)
}
