package guard

import (
	"maps"
	"sync"
)

// Limit bounds how much of something, such as Services or endpoints, each source may have in the
// output. It refuses only growth, so what exists keeps updating. An Owner is what one worker
// writes, and may have output from several sources.
type Limit[Owner, Source comparable] struct {
	// Max is the limit for each source.
	Max  int
	used func(Source) int

	mu sync.Mutex
	// reserved has the growth that workers are about to write. It counts twice until they are done.
	reserved map[Owner]map[Source]int
	// refused has what each owner's latest plan had to leave out.
	refused map[Source]map[Owner]int
}

// NewLimit returns a limit on what used counts.
func NewLimit[Owner, Source comparable](limit int, used func(Source) int) *Limit[Owner, Source] {
	return &Limit[Owner, Source]{
		Max: limit, used: used,
		reserved: map[Owner]map[Source]int{}, refused: map[Source]map[Owner]int{},
	}
}

// Fits reports whether an owner's output from a source may grow by some amount. It may then pass
// the limit by slack.
func (l *Limit[Owner, Source]) Fits(owner Owner, source Source, growth, slack int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fits(owner, source, growth, slack)
}

func (l *Limit[Owner, Source]) fits(owner Owner, source Source, growth, slack int) bool {
	// Slack is taken from the growth, since adding it to the largest limit would overflow.
	return growth <= 0 || growth-slack <= l.room(source)+l.reserved[owner][source]
}

func (l *Limit[Owner, Source]) room(source Source) int {
	room := l.Max - l.used(source)
	for _, reserved := range l.reserved {
		room -= reserved[source]
	}
	return room
}

// Reserve keeps room for an owner's growth, and returns false if some of it doesn't fit. It
// replaces the owner's earlier reservation. Release must follow.
func (l *Limit[Owner, Source]) Reserve(owner Owner, growth map[Source]int, slack int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.reserved, owner)
	for source, amount := range growth {
		if !l.fits(owner, source, amount, slack) {
			return false
		}
	}
	if len(growth) > 0 {
		l.reserved[owner] = growth
	}
	return true
}

// Admit is Reserve for one source, and records a refusal.
func (l *Limit[Owner, Source]) Admit(owner Owner, source Source, growth int) bool {
	var wanted map[Source]int
	if growth > 0 {
		wanted = map[Source]int{source: growth}
	}
	if !l.Reserve(owner, wanted, 0) {
		l.SetRefused(owner, wanted)
		return false
	}
	l.SetRefused(owner, nil)
	return true
}

// Release ends the work on an owner.
func (l *Limit[Owner, Source]) Release(owner Owner) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.reserved, owner)
}

// SetRefused records the growth that an owner waits for, which may be none.
func (l *Limit[Owner, Source]) SetRefused(owner Owner, growth map[Source]int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for source, owners := range l.refused {
		delete(owners, owner)
		if len(owners) == 0 {
			delete(l.refused, source)
		}
	}
	for source, amount := range growth {
		if l.refused[source] == nil {
			l.refused[source] = map[Owner]int{}
		}
		l.refused[source][owner] = amount
	}
}

// Refused returns how much of each source is left out.
func (l *Limit[Owner, Source]) Refused() map[Source]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	total := map[Source]int{}
	for source, owners := range l.refused {
		for _, amount := range owners {
			total[source] += amount
		}
	}
	return total
}

// TakeRefused returns refused owners that may fit now, at most one for each free place, and
// forgets them. It returns none after the work on an owner that is itself refused, or two that
// don't fit would requeue each other for ever.
func (l *Limit[Owner, Source]) TakeRefused(source Source, finished Owner) (retry []Owner) {
	l.mu.Lock()
	defer l.mu.Unlock()
	owners := l.refused[source]
	if _, refused := owners[finished]; refused || len(owners) == 0 {
		return nil
	}
	room := l.room(source)
	for owner := range owners {
		if len(retry) >= room {
			break
		}
		retry = append(retry, owner)
		delete(owners, owner)
	}
	return retry
}

// Forget drops the refusals of the owners that have stopped.
func (l *Limit[Owner, Source]) Forget(stopped func(Owner) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, owners := range l.refused {
		maps.DeleteFunc(owners, func(owner Owner, _ int) bool { return stopped(owner) })
	}
}
