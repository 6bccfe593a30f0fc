package queue

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// lane has a line for each sender whose keys wait, and serves them in turn.
type lane[K comparable] struct {
	// lines holds no empty line. The first has its turn.
	lines []*line[K]
	depth prometheus.Gauge
	wait  prometheus.Observer
}

// line is a FIFO linked through its entries, so that a key leaves its middle in
// constant time.
type line[K comparable] struct {
	sender     string
	head, tail *entry[K]
}

func (l *lane[K]) find(sender string) int {
	return slices.IndexFunc(l.lines, func(ln *line[K]) bool { return ln.sender == sender })
}

// first returns the entry whose turn it is, or nil.
func (l *lane[K]) first() *entry[K] {
	if len(l.lines) == 0 {
		return nil
	}
	return l.lines[0].head
}

// length bounds the keys in a sender's line. Those that left its middle count.
func (l *lane[K]) length(sender string) int {
	i := l.find(sender)
	if i < 0 {
		return 0
	}
	return l.lines[i].tail.ticket - l.lines[i].head.ticket + 1
}

// ahead bounds, as length does, the keys before a waiting one in its line.
func (l *lane[K]) ahead(e *entry[K]) int {
	if e.working { // it joins the line when its worker is done
		return l.length(e.sender)
	}
	return e.ticket - l.lines[l.find(e.sender)].head.ticket
}

func (l *lane[K]) push(e *entry[K]) {
	e.prev, e.next, e.ticket = nil, nil, 0
	if i := l.find(e.sender); i < 0 {
		l.lines = append(l.lines, &line[K]{e.sender, e, e})
	} else {
		ln := l.lines[i]
		e.prev, e.ticket = ln.tail, ln.tail.ticket+1
		ln.tail.next, ln.tail = e, e
	}
	l.depth.Inc()
}

// pop removes the first entry, and ends its line's turn.
func (l *lane[K]) pop() {
	ln := l.lines[0]
	l.lines = append(slices.Delete(l.lines, 0, 1), ln)
	l.remove(ln.head)
}

func (l *lane[K]) remove(e *entry[K]) {
	i := l.find(e.sender)
	ln := l.lines[i]
	if e.prev == nil {
		ln.head = e.next
	} else {
		e.prev.next = e.next
	}
	if e.next == nil {
		ln.tail = e.prev
	} else {
		e.next.prev = e.prev
	}
	if ln.head == nil {
		l.lines = slices.Delete(l.lines, i, i+1)
	}
	l.depth.Dec()
}
