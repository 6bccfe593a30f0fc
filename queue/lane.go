package queue

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// lane is one priority level of a queue. It has a FIFO for each sender with waiting keys,
// and serves the senders round-robin.
type lane[K comparable] struct {
	// fifos never holds an empty FIFO. The first one is served next.
	fifos []*fifo[K]
	depth prometheus.Gauge
	wait  prometheus.Observer
}

// fifo is a FIFO linked through its entries, so that a key leaves its middle in
// constant time.
type fifo[K comparable] struct {
	sender     string
	head, tail *entry[K]
}

func (l *lane[K]) find(sender string) int {
	return slices.IndexFunc(l.fifos, func(f *fifo[K]) bool { return f.sender == sender })
}

// first returns the entry that is served next, or nil.
func (l *lane[K]) first() *entry[K] {
	if len(l.fifos) == 0 {
		return nil
	}
	return l.fifos[0].head
}

// length returns an upper bound on the number of keys in a sender's FIFO. Keys that were
// removed from its middle still count.
func (l *lane[K]) length(sender string) int {
	i := l.find(sender)
	if i < 0 {
		return 0
	}
	return l.fifos[i].tail.position - l.fifos[i].head.position + 1
}

// ahead returns an upper bound on the number of keys before a waiting entry in its FIFO.
func (l *lane[K]) ahead(e *entry[K]) int {
	if e.working { // The key goes to the back when its worker is done.
		return l.length(e.sender)
	}
	return e.position - l.fifos[l.find(e.sender)].head.position
}

func (l *lane[K]) push(e *entry[K]) {
	e.prev, e.next, e.position = nil, nil, 0
	if i := l.find(e.sender); i < 0 {
		l.fifos = append(l.fifos, &fifo[K]{e.sender, e, e})
	} else {
		f := l.fifos[i]
		e.prev, e.position = f.tail, f.tail.position+1
		f.tail.next, f.tail = e, e
	}
	l.depth.Inc()
}

// pop removes the first entry, and moves its sender to the back of the round.
func (l *lane[K]) pop() {
	f := l.fifos[0]
	l.fifos = append(slices.Delete(l.fifos, 0, 1), f)
	l.remove(f.head)
}

func (l *lane[K]) remove(e *entry[K]) {
	i := l.find(e.sender)
	f := l.fifos[i]
	if e.prev == nil {
		f.head = e.next
	} else {
		e.prev.next = e.next
	}
	if e.next == nil {
		f.tail = e.prev
	} else {
		e.next.prev = e.prev
	}
	if f.head == nil {
		l.fifos = slices.Delete(l.fifos, i, i+1)
	}
	l.depth.Dec()
}
