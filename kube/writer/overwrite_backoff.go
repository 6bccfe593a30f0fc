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
	// Entries move from recent to older and are then dropped, so they expire without a
	// goroutine.
	recent, older map[uint64]writeHistory
	rotated       time.Time
}

type objectKey struct {
	resource string
	name     cache.ObjectName
}

// hash stands in for the key, since a cold sync leaves an entry for every object.
func (k objectKey) hash() uint64 { return maphash.Comparable(fingerprintSeed, k) }

type writeHistory struct {
	content uint64
	writes  int
	last    time.Time
}

func newOverwriteBackoff() *overwriteBackoff {
	return &overwriteBackoff{now: time.Now, recent: map[uint64]writeHistory{}}
}

// get returns the history of writing content, which is empty if the last write
// was of something else.
func (b *overwriteBackoff) get(key objectKey, content uint64) writeHistory {
	b.mu.Lock()
	defer b.mu.Unlock()
	history, ok := b.recent[key.hash()]
	if !ok {
		history = b.older[key.hash()]
	}
	if history.content != content || b.now().Sub(history.last) > historyLifetime {
		return writeHistory{content: content}
	}
	return history
}

func (b *overwriteBackoff) set(key objectKey, history writeHistory) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if history.last.Sub(b.rotated) > historyLifetime {
		b.recent, b.older, b.rotated = map[uint64]writeHistory{}, b.recent, history.last
	}
	b.recent[key.hash()] = history
}

// forget clears an object's history. It is called when we undo a write ourselves.
func (b *overwriteBackoff) forget(key objectKey) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.recent, key.hash())
	delete(b.older, key.hash())
}

// nextWrite returns when the same content may be written again.
func (h writeHistory) nextWrite() time.Time {
	if h.writes < freeWrites {
		return time.Time{}
	}
	return h.last.Add(min(time.Second<<min(h.writes-freeWrites, 5), maxOverwriteWait))
}

// mayWrite reports whether content may be written now.
func (r *reconciliation) mayWrite(key objectKey, content uint64) bool {
	next := r.backoff.get(key, content).nextWrite()
	if next.After(r.backoff.now()) {
		r.reportOverwritten(key, next)
		return false
	}
	return true
}

// noteWrite records a write, and whether the server stored what was sent.
func (r *reconciliation) noteWrite(key objectKey, content uint64, stored bool) {
	if r.DryRun {
		return
	}
	history := r.backoff.get(key, content)
	history.writes++
	history.last = r.backoff.now()
	if !stored {
		history.writes = max(history.writes, freeWrites)
	}
	r.backoff.set(key, history)
	if !stored || history.writes > freeWrites {
		r.reportOverwritten(key, history.nextWrite())
	}
}

func (r *reconciliation) reportOverwritten(key objectKey, next time.Time) {
	r.report(meta.Problemf(meta.ReasonOverridden, "%s %s keeps being changed back, so it is written less often",
		strings.TrimSuffix(key.resource, "s"), key.name).
		WithFix("exempt it from the webhook or controller that does this"))
	r.retryAt(next)
}

var fingerprintSeed = maphash.MakeSeed()

// fingerprint hashes an object's protobuf form, in which maps are sorted.
func fingerprint(obj interface{ Marshal() ([]byte, error) }) uint64 {
	data, _ := obj.Marshal() // Marshalling a Service or a slice can't fail.
	return maphash.Bytes(fingerprintSeed, data)
}
