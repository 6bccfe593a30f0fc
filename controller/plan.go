// Package controller is what all controllers share: the Plan that a planner
// returns, the worker loop that applies it, the removal guard, and the status.
// Each controller is a sub-package that offers a Definition.
package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
)

// Key names the thing that owns some output, such as a remote Service. It never
// names a single slice.
type Key = cache.ObjectName

// Verdict is what a planner has concluded about a key.
type Verdict int

const (
	// Hold changes nothing: the input is not loaded, not reachable or not valid.
	Hold Verdict = iota
	// Want makes Plan.Services the key's whole output.
	Want
	// Gone removes the key's output, once the guard and the source agree.
	Gone
)

// Plan is a planner's answer for one key.
type Plan struct {
	Verdict  Verdict
	Services []meta.Wanted
	// Problems are reported once each, whatever the verdict.
	Problems []meta.Problem
	// WakeAt, if set, is when the key must be planned again without any event.
	WakeAt time.Time
	// Note is shown in the status, for what is worth knowing and not a problem.
	Note string
	// State, if set, replaces the state that follows from the problems.
	State State
	// Certain marks a Gone that rests on something seen, such as an expired
	// timer, and not on something missing. The guard lets it through.
	Certain bool
	// Provisional, if set, says which wait must end before `verify` can judge by the plan.
	Provisional string
	// AfterWrite, if set, is called each time that the loop has acted on the
	// plan, whatever came of it. It makes the controller's further writes.
	AfterWrite func(ctx context.Context, result writer.Result, err error) error
}

// Source connects a planner and its inputs to a Loop. The functions are called
// concurrently. Keys and Plan do no I/O, change nothing, and are called only
// once Health is loaded. Plan may be called any number of times for a key.
type Source struct {
	meta.Producer
	Health *informers.Health

	// Keys lists what the source has now.
	Keys func() []Key
	Plan func(key Key, now time.Time) Plan
	// Confirm checks the cached inputs of a key against one consistent read,
	// before a Service is deleted. It returns kube.ErrCacheBehind if they differ.
	// notFound is true only if a Kubernetes source has no such object at all.
	Confirm func(ctx context.Context, key Key) (notFound bool, err error)

	// The rest is optional.

	// ClusterID returns the ID of the remote cluster that the source is, or "".
	ClusterID func() string
	// ReadyEndpoints counts the endpoints of a Service whose slices are not ours.
	ReadyEndpoints func(*corev1.Service) int
	// Incidental marks keys that are always there, and so don't count when the
	// guard asks whether a listing removes everything.
	Incidental func(Key) bool
	// Runaway is for a source that several clusters feed. It names the one whose
	// excess a key is, and --max-services-per-source refuses no key without one.
	Runaway func(Key) (cluster string)
	// GoesStale makes --stale-after apply.
	GoesStale bool
}

func (p Plan) afterWrite(ctx context.Context, result writer.Result, err error) error {
	if p.AfterWrite == nil {
		return nil
	}
	return p.AfterWrite(ctx, result, err)
}

func (s Source) clusterID() string {
	if s.ClusterID == nil {
		return ""
	}
	return s.ClusterID()
}
