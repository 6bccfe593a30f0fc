package queue

import "sync"

// Serve calls work for each key, on at most workers goroutines. A goroutine exists only while
// it has a key, so an idle queue has none. The returned function shuts the queue down, and
// waits for the work that is under way.
func (q *Queue[K]) Serve(workers int, work func(Item[K])) (stop func()) {
	var running sync.WaitGroup
	busy := 0
	// proceed ends the work on an item, and takes the worker's next one.
	proceed := func(done Item[K]) (item Item[K], ok bool) {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.finish(done)
		e := q.next()
		if e == nil || q.closed {
			busy--
			return item, false
		}
		item = q.take(e)
		q.dispatch()
		return item, true
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.dispatch = func() {
		for e := q.next(); e != nil && busy < workers && !q.closed; e = q.next() {
			busy++
			item := q.take(e)
			running.Go(func() {
				for ok := true; ok; item, ok = proceed(item) {
					work(item)
				}
			})
		}
	}
	q.dispatch()
	return func() {
		q.ShutDown()
		running.Wait()
	}
}
