package informers

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// minCutLength is the shortest time limit of a proxy to which watches adapt.
	minCutLength = 5 * time.Second
	// cutMemory is how long watches stay short after one was cut. A cut may have been an accident,
	// and short watches cost more. If it was not, trying the full length again costs one audit.
	cutMemory = 10 * time.Minute
)

// watchTiming fits the watches of one resource to the proxies on their way. Otherwise a proxy
// that accepts watches late, or that limits how long a response may last, would interrupt each
// of them, and each interruption costs a full list.
type watchTiming struct {
	// latency is about the longest that a recent watch took to be accepted.
	latency time.Duration
	// cutAfter is how long the last watch that was cut had lasted, and cutAt is when that was.
	cutAfter time.Duration
	cutAt    time.Time
}

// length returns the timeout for the next watch.
func (t *watchTiming) length() time.Duration {
	shortest := watchLength
	if time.Since(t.cutAt) < cutMemory {
		shortest = min(shortest, t.cutAfter*2/3)
	}
	return wait.Jitter(shortest, 0.25).Truncate(time.Second)
}

// overlap returns how long before the end of a watch the next must be asked for, so that there
// is no gap between them. It is 0 where asking afterwards is soon enough.
func (t *watchTiming) overlap() time.Duration {
	if t.latency < maxGap/2 {
		return 0
	}
	return min(2*t.latency, watchLength/2)
}

func (t *watchTiming) observeLatency(latency time.Duration) { t.latency = max(latency, t.latency*3/4) }

func (t *watchTiming) observeCut(lasted time.Duration) {
	t.cutAfter, t.cutAt = lasted, time.Now()
}

// forgetCut is for a cut that turns out to have been the start of an outage.
func (t *watchTiming) forgetCut() { t.cutAt = time.Time{} }
