package queue

import "github.com/prometheus/client_golang/prometheus"

// lane is a FIFO linked through its entries, so that promoting a key takes it
// out of the middle in constant time.
type lane[K comparable] struct {
	head, tail *entry[K]
	depth      prometheus.Gauge
	wait       prometheus.Observer
}

func (l *lane[K]) push(e *entry[K]) {
	e.prev, e.next = l.tail, nil
	if l.tail == nil {
		l.head = e
	} else {
		l.tail.next = e
	}
	l.tail = e
	l.depth.Inc()
}

func (l *lane[K]) remove(e *entry[K]) {
	if e.prev == nil {
		l.head = e.next
	} else {
		e.prev.next = e.next
	}
	if e.next == nil {
		l.tail = e.prev
	} else {
		e.next.prev = e.prev
	}
	l.depth.Dec()
}
