package guard

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Quota bounds the output of a source that offers too much. It refuses only keys
// that have no output yet, so the others keep updating.
type Quota struct {
	output Inventory
	limit  int

	mu sync.Mutex
	// admitted counts the objects that workers are about to create.
	admitted map[Key]int
	refused  sets.Set[Key]
}

// NewQuota returns a quota of limit objects.
func NewQuota(output Inventory, limit int) *Quota {
	return &Quota{output: output, limit: limit, admitted: map[Key]int{}, refused: sets.New[Key]()}
}

// Admit reports whether a key may have that many objects. Release must follow.
func (q *Quota) Admit(key Key, count int) bool {
	if q.output.Of(key).Count > 0 {
		return true
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.admitted, key)
	if count > q.room() {
		q.refused.Insert(key)
		return false
	}
	q.refused.Delete(key)
	q.admitted[key] = count
	return true
}

// room returns how many more objects fit. A new object counts twice until its worker is
// done. That may refuse a key which would fit, and Release then returns that key.
func (q *Quota) room() int {
	room := q.limit - q.output.Total()
	for _, count := range q.admitted {
		room -= count
	}
	return room
}

// Release ends the work on a key, and returns refused keys that may fit now.
func (q *Quota) Release(key Key) (retry []Key) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.admitted, key)
	if q.refused.Len() == 0 || q.refused.Has(key) {
		return nil
	}
	for room := q.room(); room > 0 && q.refused.Len() > 0; room-- {
		next, _ := q.refused.PopAny()
		retry = append(retry, next)
	}
	return retry
}

// Withdraw forgets a refused key that no longer waits for room.
func (q *Quota) Withdraw(key Key) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.refused.Delete(key)
}
