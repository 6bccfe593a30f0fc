package probe

import (
	"context"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/svcbridge/svcbridge/controller/core/poll"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/metrics"
)

// dialOutcome is what came of one dial.
type dialOutcome int

const (
	// noAnswer covers silence and the error of a router or a firewall.
	noAnswer dialOutcome = iota
	// answer means that the address has accepted or refused the connection.
	answer
	// notSent means that the daemon lacked memory or a file. It says nothing about the path.
	notSent
)

// PathChecker finds out whether each remote's published addresses answer. It takes them from
// the slices that were written, so it needs nothing of a remote's API server.
type PathChecker struct {
	// Outputs and FailbackAfter may be set only before Run.
	Outputs []Output
	// FailbackAfter is how long a lost path must answer before it counts again.
	FailbackAfter time.Duration

	results *poll.Cache[string, pathResult]
	dial    func(context.Context, netip.AddrPort) dialOutcome
}

// NewPathChecker returns a checker that calls changed when a remote's path has a new state, or
// when it has taken over a stored one.
func NewPathChecker(changed func(remote string, path Path)) *PathChecker {
	c := &PathChecker{dial: dialHalfOpen}
	c.results = poll.New(poll.Config[string, pathResult]{
		Check: c.check, PerSecond: probesPerSecond, AtOnce: probesAtOnce,
		Changed: func(origin meta.Origin) {
			if result := c.results.Get(origin.Source); result.changed {
				changed(origin.Source, result.Path)
			}
		},
	})
	return c
}

// Run makes the checks until ctx ends. It may be called only once.
func (c *PathChecker) Run(ctx context.Context) { c.results.Run(ctx) }

// Start begins the checks of a remote.
func (c *PathChecker) Start(remote string) {
	c.results.Use(meta.Origin{Producer: meta.Producer{Source: remote}}, []string{remote})
}

// Stop ends them.
func (c *PathChecker) Stop(remote string) {
	c.results.Use(meta.Origin{Producer: meta.Producer{Source: remote}}, nil)
}

// State implements Paths. Until this process has a result, it is the one that the slices store.
func (c *PathChecker) State(remote string) PathState {
	if state := c.results.Get(remote).State; state != "" {
		return state
	}
	return c.stored(remote, wideSample)
}

// Path returns what there is to report about a remote, or nil if none of its addresses is
// being checked.
func (c *PathChecker) Path(remote string) *Path {
	result := c.results.Get(remote)
	switch {
	case result.State == "" || result.noAddresses:
		return nil
	case result.State == PathAnswers && result.Since.IsZero():
		// An earlier leader's answer is no evidence for the present.
		return &Path{State: PathUnknown}
	}
	return &result.Path
}

// stored reads up to limit slices of each output. They all have the same state, unless a leader
// was stopped while it wrote a new one.
func (c *PathChecker) stored(remote string, limit int) PathState {
	state := PathUnknown
	for _, output := range c.Outputs {
		read := 0
		for slice := range output.Slices(remote) {
			switch StoredState(slice) {
			case PathLost:
				return PathLost
			case PathAnswers:
				state = PathAnswers
			}
			read++
			if read == limit {
				break
			}
		}
	}
	return state
}

// check makes one round.
func (c *PathChecker) check(ctx context.Context, remote string, last pathResult) (pathResult, time.Duration) {
	if last.State == "" {
		// The plans so far have each read a few slices, and may disagree, so this counts as a change.
		state := c.stored(remote, math.MaxInt)
		return pathResult{Path: Path{State: state}, changed: state != PathUnknown}, 0
	}
	next, began := last, time.Now()
	targets := chooseTargets(c.Outputs, remote, last)
	switch from, outcome := c.dialAll(ctx, targets); {
	case len(targets) == 0:
		next.failures, next.answeringSince = 0, time.Time{}
	case outcome == answer:
		next = last.answered(from, time.Now(), c.FailbackAfter)
	case outcome == noAnswer:
		next = last.failed(time.Now())
	}
	next.noAddresses, next.changed = len(targets) == 0, next.State != last.State
	return next, next.pause(time.Since(began), c.canFailOver(remote))
}

func (c *PathChecker) canFailOver(remote string) bool {
	return slices.ContainsFunc(c.Outputs, func(output Output) bool {
		for range output.Slices(remote) {
			return output.KeepsOut != nil
		}
		return false
	})
}

// dialAll dials the targets at once. Of those that answer, it prefers a closed port.
func (c *PathChecker) dialAll(ctx context.Context, targets []target) (from target, outcome dialOutcome) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type dialled struct {
		target
		outcome dialOutcome
	}
	results := make(chan dialled, len(targets))
	for _, t := range targets {
		metrics.PathDials.WithLabelValues(t.portKind()).Inc()
		go func() { results <- dialled{t, c.dial(ctx, t.address)} }()
	}
	for range targets {
		switch result := <-results; {
		case result.outcome == answer && !result.servicePort:
			return result.target, answer
		case result.outcome == answer:
			from, outcome = result.target, answer
		case result.outcome == notSent && outcome != answer:
			outcome = notSent
		}
	}
	return from, outcome
}

func (t target) portKind() string {
	if t.servicePort {
		return "service"
	}
	return "closed"
}

// Close frees a checker, whether it has run or not.
func (c *PathChecker) Close() { c.results.Close() }
