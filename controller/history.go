package controller

import (
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/endpoints"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/resolve"
)

// keyHistory is what a key's next plan and its status need to know of the earlier ones.
type keyHistory struct {
	// answers has what DNS said for the last plan.
	answers  resolve.Answers
	failures endpoints.Failures
	// hadEndpoints is true once a ready endpoint was seen. A Service that never had one is new or
	// unused, and must not page anybody.
	hadEndpoints bool
}

// histories has a keyHistory for each key. The guards read it while they hold their own locks, so
// nothing else may be called under this one.
type histories struct {
	mu    sync.RWMutex
	byKey map[plan.Key]keyHistory
}

func (h *histories) get(key plan.Key) keyHistory {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.byKey[key]
}

// set is only called by the worker that has the key.
func (h *histories) set(key plan.Key, history keyHistory) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(history.answers) == 0 && len(history.failures) == 0 && !history.hadEndpoints {
		delete(h.byKey, key)
	} else {
		h.byKey[key] = history
	}
}

// setFailures reports whether the failures differ from the last ones.
func (h *histories) setFailures(key plan.Key, failures endpoints.Failures) (changed bool) {
	history := h.get(key)
	if maps.EqualFunc(history.failures, failures, sets.Set[string].Equal) {
		return false
	}
	history.failures = failures
	h.set(key, history)
	return true
}
