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
	freeWrites       = 5
	maxOverwriteWait = 30 * time.Second
	// historyLifetime is how long a write is remembered, at least.
	historyLifetime = 2 * maxOverwriteWait
)

// overwriteBackoff notices that we write the same content to an object again and
// again, which means that a webhook or another controller keeps undoing it.
type overwriteBackoff struct {
	now func() time.Time

	mu sync.Mutex
	// Two generations take turns, so that forgetting needs no goroutine.
	recent, older map[objectKey]writeHistory
	rotated       time.Time
}

type objectKey struct {
	resource string
	name     cache.ObjectName
}

type writeHistory struct {
	content uint64
	writes  int
	last    time.Time
}

func newOverwriteBackoff() *overwriteBackoff {
	return &overwriteBackoff{now: time.Now, recent: map[objectKey]writeHistory{}}
}

// get returns the history of writing content, which is empty if the last write
// was of something else.
func (d *overwriteBackoff) get(s objectKey, content uint64) writeHistory {
	d.mu.Lock()
	defer d.mu.Unlock()
	history, ok := d.recent[s]
	if !ok {
		history = d.older[s]
	}
	if history.content != content || d.now().Sub(history.last) > historyLifetime {
		return writeHistory{content: content}
	}
	return history
}

func (d *overwriteBackoff) set(s objectKey, history writeHistory) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if history.last.Sub(d.rotated) > historyLifetime {
		d.recent, d.older, d.rotated = map[objectKey]writeHistory{}, d.recent, history.last
	}
	d.recent[s] = history
}

// forget is for when we undo a write ourselves.
func (d *overwriteBackoff) forget(s objectKey) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.recent, s)
	delete(d.older, s)
}

// nextWrite returns when the same content may be written again.
func (d writeHistory) nextWrite() time.Time {
	if d.writes < freeWrites {
		return time.Time{}
	}
	return d.last.Add(min(time.Second<<min(d.writes-freeWrites, 5), maxOverwriteWait))
}

// mayWrite reports whether content may be written now.
func (p *reconciliation) mayWrite(s objectKey, content uint64) bool {
	next := p.backoff.get(s, content).nextWrite()
	if next.After(p.backoff.now()) {
		p.reportOverwritten(s, next)
		return false
	}
	return true
}

// noteWrite records a write, and whether the server stored what was sent.
func (p *reconciliation) noteWrite(s objectKey, content uint64, stored bool) {
	if p.DryRun {
		return
	}
	history := p.backoff.get(s, content)
	history.writes++
	history.last = p.backoff.now()
	if !stored {
		history.writes = max(history.writes, freeWrites)
	}
	p.backoff.set(s, history)
	if !stored || history.writes > freeWrites {
		p.reportOverwritten(s, history.nextWrite())
	}
}

func (p *reconciliation) reportOverwritten(s objectKey, next time.Time) {
	p.report(meta.ReasonOverridden, "%s %s keeps being changed back, so it is written less often; exempt it from the webhook or controller that does this", strings.TrimSuffix(s.resource, "s"), s.name)
	p.retryAt(next)
}

var fingerprintSeed = maphash.MakeSeed()

// fingerprint hashes an object's protobuf form, in which maps are sorted.
func fingerprint(obj interface{ Marshal() ([]byte, error) }) uint64 {
	data, _ := obj.Marshal() // generated marshalling fails only on types that these lack
	return maphash.Bytes(fingerprintSeed, data)
}
