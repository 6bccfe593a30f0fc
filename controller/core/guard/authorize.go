package guard

import (
	"context"
	"time"
)

// Removal is a request to delete a key's output, or its last ready endpoints.
type Removal struct {
	Key Key
	// BypassHold is true if the removal doesn't follow from a missing key, which is all that a
	// wrong selector or an empty backup can cause.
	BypassHold bool
	// Confirm makes a consistent read at the source. It fails unless the source is healthy, and
	// agrees with the cache that the removal was planned from. notFound is true if a Kubernetes
	// source has no such object at all.
	Confirm func(context.Context) (notFound bool, err error)
}

// Authorize decides whether a source's key may lose its output. The removal may be made if there is
// no error and the hold is the zero value.
func (g *Guard) Authorize(ctx context.Context, removal Removal, now time.Time) (Hold, error) {
	var hold Hold
	if !removal.BypassHold {
		hold = g.Decide(removal.Key, now)
	}
	if hold.Active(now) && !hold.EndsOnNotFound {
		return hold, nil
	}
	notFound, err := removal.Confirm(ctx)
	if err != nil || !hold.Active(now) {
		return Hold{}, err
	}
	hold.Tentative = false
	if notFound {
		hold = Hold{}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	// A watch event during the read has made the guard forget the key, and is the newer evidence.
	if _, decided := g.decisions[removal.Key]; decided {
		g.decisions[removal.Key] = hold
	}
	return hold, nil
}
