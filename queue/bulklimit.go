package queue

import "sync/atomic"

// BulkLimit bounds the bulk workers of several queues together. Each queue may always have one,
// so none waits for another.
type BulkLimit struct {
	Workers int
	busy    atomic.Int64
}

func (l *BulkLimit) add(workers int64) {
	if l != nil {
		l.busy.Add(workers)
	}
}

// Share puts a queue that is not in use yet under a limit.
func (q *Queue[K]) Share(limit *BulkLimit) { q.shared = limit }

func (q *Queue[K]) hasBulkWorker() bool {
	return q.bulkBusy == 0 ||
		q.bulkBusy < q.bulkWorkers && (q.shared == nil || q.shared.busy.Load() < int64(q.shared.Workers))
}
