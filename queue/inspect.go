package queue

import "time"

// PendingBefore returns the keys that were added before cutoff and are still waiting or
// still being processed.
func (q *Queue[K]) PendingBefore(cutoff time.Time) (keys []K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for key, e := range q.entries {
		if e.since.Before(cutoff) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Failures returns how often a key was retried since Forget.
func (q *Queue[K]) Failures(key K) int { return q.backoff.NumRequeues(key) }
