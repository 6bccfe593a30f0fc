package plan

import (
	"time"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// The reasons that the loop reports.
const (
	ReasonRemovalHeld = "RemovalHeld"
	ReasonForbidden   = "Forbidden"
	// ReasonInvalid is for input that a planner can't use.
	ReasonInvalid = "Invalid"
)

// HeldProblem says why something that a source no longer has is kept, and what
// ends that. A zero until never comes.
func HeldProblem(source, kept string, replaced bool, until time.Time) meta.Problem {
	ends := "until `svcbridge prune --held`"
	if !until.IsZero() {
		ends = "until " + until.UTC().Format(time.RFC3339) + " or `svcbridge prune --held`"
	}
	if replaced {
		return meta.Problemf(ReasonRemovalHeld, "the identity of %s has changed: it is now another cluster, which lacks the source, so %s is kept %s; point its kubeconfig back, or accept the new cluster with `svcbridge prune --held --yes`", source, kept, ends)
	}
	return meta.Problemf(ReasonRemovalHeld, "most or all Services of %s went missing at once, so %s is kept %s; check the source and the selector", source, kept, ends)
}

// State sums up how a Service is doing.
type State string

// The states of a Service.
const (
	StateSynced   State = "synced"   // it matches its source
	StateDegraded State = "degraded" // it exists, but has a problem
	StateBlocked  State = "blocked"  // it could not be made
	StateWaiting  State = "waiting"  // its source is not loaded or not reachable
	StateStale    State = "stale"    // as waiting, and --stale-after has passed
	StateHeld     State = "held"     // its removal is held by the guard
	StateOrphaned State = "orphaned" // its source or controller is no longer configured
	StateRefused  State = "refused"  // its source has too many Services
)
