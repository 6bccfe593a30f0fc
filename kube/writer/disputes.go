package writer

import (
	"hash/maphash"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/meta"
)

const (
	// freeWrites is how often the same content is written without delay.
	freeWrites     = 5
	maxDisputeWait = 30 * time.Second
	// disputeMemory is how long a write is remembered, at least.
	disputeMemory = 2 * maxDisputeWait
)

// disputes notices that we write the same content to an object again and
// again, which means that a webhook or another controller keeps undoing it.
type disputes struct {
	now func() time.Time

	mu sync.Mutex
	// Two generations take turns, so that forgetting needs no goroutine.
	recent, older map[subject]dispute
	rotated       time.Time
}

type subject struct {
	resource string
	name     cache.ObjectName
}

type dispute struct {
	content uint64
	writes  int
	last    time.Time
}

func newDisputes() *disputes {
	return &disputes{now: time.Now, recent: map[subject]dispute{}}
}

// get returns the history of writing content, which is empty if the last write
// was of something else.
func (d *disputes) get(s subject, content uint64) dispute {
	d.mu.Lock()
	defer d.mu.Unlock()
	history, ok := d.recent[s]
	if !ok {
		history = d.older[s]
	}
	if history.content != content || d.now().Sub(history.last) > disputeMemory {
		return dispute{content: content}
	}
	return history
}

func (d *disputes) set(s subject, history dispute) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if history.last.Sub(d.rotated) > disputeMemory {
		d.recent, d.older, d.rotated = map[subject]dispute{}, d.recent, history.last
	}
	d.recent[s] = history
}

// forget is for when we undo a write ourselves.
func (d *disputes) forget(s subject) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.recent, s)
	delete(d.older, s)
}

// nextWrite returns when the same content may be written again.
func (d dispute) nextWrite() time.Time {
	if d.writes < freeWrites {
		return time.Time{}
	}
	return d.last.Add(min(time.Second<<min(d.writes-freeWrites, 5), maxDisputeWait))
}

// mayWrite reports whether content may be written now.
func (p *pass) mayWrite(s subject, content uint64) bool {
	next := p.disputes.get(s, content).nextWrite()
	if next.After(p.disputes.now()) {
		p.reportDispute(s, next)
		return false
	}
	return true
}

// noteWrite records a write, and whether the server stored what was sent.
func (p *pass) noteWrite(s subject, content uint64, stored bool) {
	if p.DryRun {
		return
	}
	history := p.disputes.get(s, content)
	history.writes++
	history.last = p.disputes.now()
	if !stored {
		history.writes = max(history.writes, freeWrites)
	}
	p.disputes.set(s, history)
	if !stored || history.writes > freeWrites {
		p.reportDispute(s, history.nextWrite())
	}
}

func (p *pass) reportDispute(s subject, next time.Time) {
	p.report(meta.ReasonOverridden, "%s %s keeps being changed back, so it is written less often; exempt it from the webhook or controller that does this", strings.TrimSuffix(s.resource, "s"), s.name)
	p.retryAt(next)
}

var fingerprintSeed = maphash.MakeSeed()

// fingerprint hashes an object's protobuf form, in which maps are sorted.
func fingerprint(obj interface{ Marshal() ([]byte, error) }) uint64 {
	data, _ := obj.Marshal() // generated marshalling fails only on types that these lack
	return maphash.Bytes(fingerprintSeed, data)
}
