package controller

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// quota bounds the Services of a runaway source. It refuses only keys that have
// no Service yet, so the others keep updating.
type quota struct {
	producer meta.Producer
	output   inventory
	limit    int

	mu sync.Mutex
	// admitted holds the Services that workers are about to create.
	admitted map[plan.Key]int
	refused  sets.Set[plan.Key]
}

func newQuota(producer meta.Producer, output inventory, limit int) *quota {
	return &quota{producer: producer, output: output, limit: limit, admitted: map[plan.Key]int{}, refused: sets.New[plan.Key]()}
}

// admit reports whether a key may have its Services. Each call is followed by
// release.
func (q *quota) admit(key plan.Key, services int) bool {
	if len(q.output.Services(meta.Origin{Producer: q.producer, Key: key})) > 0 {
		return true
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.admitted, key)
	if services > q.room() {
		q.refused.Insert(key)
		return false
	}
	q.refused.Delete(key)
	q.admitted[key] = services
	return true
}

// room may count a new Service twice until its worker is done, which errs on
// the safe side; release then offers the place again.
func (q *quota) room() int {
	room := q.limit - q.output.Count(q.producer)
	for _, services := range q.admitted {
		room -= services
	}
	return room
}

// release ends the work on a key, and returns refused keys that may fit now.
func (q *quota) release(key plan.Key) []plan.Key {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.admitted, key)
	if q.refused.Len() == 0 || q.refused.Has(key) {
		return nil
	}
	var retry []plan.Key
	for room := q.room(); room > 0 && q.refused.Len() > 0; room-- {
		next, _ := q.refused.PopAny()
		retry = append(retry, next)
	}
	return retry
}

// withdraw forgets a refused key that no longer waits for room.
func (q *quota) withdraw(key plan.Key) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.refused.Delete(key)
}
