package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/endpoints"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// Source connects a planner and its inputs to a ServiceReconciler. The functions are called
// concurrently. Keys and Plan do no I/O, change nothing, and are called only
// once Health is loaded. Plan may be called any number of times for a key.
type Source struct {
	meta.Producer
	Health *informers.Health

	// Keys lists what the source has now.
	Keys func() []plan.Key
	// Plan passes all endpoints that it wants through the pipeline.
	Plan func(key plan.Key, pipeline *endpoints.Pipeline, now time.Time) plan.Plan
	// Confirm checks the cached inputs of a key against one consistent read, before a
	// Service is deleted. It returns kube.ErrCacheBehind if they differ. notFound is true
	// only if a Kubernetes source has no such object at all.
	Confirm func(ctx context.Context, key plan.Key) (notFound bool, err error)

	// The rest is optional.

	// ReadyEndpoints counts the endpoints of a Service whose slices are not ours.
	ReadyEndpoints func(*corev1.Service) int
	// AlwaysPresent marks keys that are always there, and so don't count when the
	// guard asks whether a listing removes everything.
	AlwaysPresent func(plan.Key) bool
	// ClusterOverLimit is for a source that merges several clusters. It returns the cluster
	// that is over --max-services-per-source and offers key, or "" to admit key.
	ClusterOverLimit func(plan.Key) (cluster string)
	// Warnings returns what the status should say about the source, apart from its health.
	Warnings func() []string
	// GoesStale makes --stale-after apply.
	GoesStale bool
	// DelaysRemoval makes --removal-delay apply.
	DelaysRemoval bool
	// Drains returns, for each source, the parts that it has taken out of service.
	Drains func() map[string]report.Drains
}
