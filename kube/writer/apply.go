package writer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// Apply makes wanted the whole output of an origin, as far as trust allows. Each Service
// succeeds or fails by itself.
func (w *Writer) Apply(
	ctx context.Context, origin meta.Origin, wanted []meta.DesiredService, trust Trust,
) (Result, error) {
	r := &reconciliation{Writer: w, origin: origin, trust: trust}
	w.waiting.Set(origin, nil)
	var errs []error
	for _, want := range wanted {
		errs = append(errs, r.applyAndRecord(ctx, want))
	}
	if len(r.result.Services) == len(wanted) {
		w.waiting.Set(origin, nil)
	}
	if r.replacementsWork(wanted) {
		errs = append(errs, r.removeUnwanted(ctx, wanted))
	} else {
		// After a rename, the old name stays and is kept current until the new one works.
		errs = append(errs, r.updateReplaced(ctx, wanted), r.updateUnwantedSlices(ctx, wanted), r.detach(ctx, wanted))
	}
	return r.result, errors.Join(errs...)
}

// reconciliation is one call of Apply.
type reconciliation struct {
	*Writer
	origin meta.Origin
	trust  Trust
	result Result
	// unusable is true if a failure has left a generated Service missing, or without a ready endpoint.
	unusable bool
	// rejection is the server's latest Invalid error for the Service that is being written.
	rejection error
	// failedClusters are those whose slices of that Service could not be written.
	failedClusters []string
}

// applyAndRecord writes one Service, and puts what went wrong with it into the result.
func (r *reconciliation) applyAndRecord(ctx context.Context, want meta.DesiredService) error {
	earlier := len(r.result.Problems)
	r.rejection, r.failedClusters = nil, nil
	err := r.apply(ctx, want)
	problems := slices.Clone(r.result.Problems[earlier:])
	if err == nil && len(problems) == 0 {
		return nil
	}
	if r.result.Failures == nil {
		r.result.Failures = map[cache.ObjectName]Failure{}
	}
	r.result.Failures[cache.MetaObjectToName(want.Service)] = Failure{
		Err: cmp.Or(err, r.rejection), Problems: problems, Clusters: sets.New(r.failedClusters...),
	}
	return err
}

func (r *reconciliation) apply(ctx context.Context, want meta.DesiredService) error {
	if want.Unchanged {
		r.result.Services = append(r.result.Services, want.Service)
		return nil
	}
	if want.Attach {
		return r.attach(ctx, want)
	}
	before := r.services.Get(cache.MetaObjectToName(want.Service))
	svc, err := r.ensureServiceInNamespace(ctx, want)
	if svc == nil {
		r.unusable = r.unusable || err != nil
		return err
	}
	r.result.Services = append(r.result.Services, svc)
	if before == nil || before.UID != svc.UID {
		// The stored slices go with the Service that this one replaces, and must be made again.
		want.Slices = slices.Clone(want.Slices)
		for i := range want.Slices {
			want.Slices[i].StoredAs = ""
		}
	}
	// The slices are written even if the update of the Service failed, so that endpoints
	// stay current.
	problems := len(r.result.Problems)
	err = errors.Join(err, r.ensureSlices(ctx, svc, want))
	// An old tool's endpoints are replaced only once all of ours are in place.
	complete := err == nil && len(r.result.Problems) == problems
	if complete || r.ownEndpoints(svc) != nil {
		err = errors.Join(err, r.ensureEndpoints(ctx, svc))
	}
	if err != nil || !complete {
		r.unusable = r.unusable || !slices.ContainsFunc(r.slicesOf(svc), meta.HasReady)
		return err
	}
	return r.removeOldEndpoints(ctx, svc)
}

// ensureServiceInNamespace is ensureService for a Service that may have to wait for another one,
// or for its namespace.
func (r *reconciliation) ensureServiceInNamespace(
	ctx context.Context, want meta.DesiredService,
) (*corev1.Service, error) {
	name := cache.MetaObjectToName(want.Service)
	required := cache.NewObjectName(name.Namespace, want.Requires)
	waits := want.Requires != "" && meta.FindService(r.result.Services, required) == nil
	if waits && meta.FindService(r.Services(r.origin), name) == nil {
		return nil, nil
	}
	if ready, err := r.ensureNamespace(ctx, name); !ready {
		return nil, err
	}
	return r.ensureService(ctx, want)
}

// replacementsWork reports whether the origin's unwanted Services may go. A user's Service with
// our slices replaces none.
func (r *reconciliation) replacementsWork(wanted []meta.DesiredService) bool {
	wantsSome, hasSome := false, false
	for _, want := range wanted {
		if !want.Attach {
			wantsSome = true
			hasSome = hasSome || meta.FindService(r.result.Services, cache.MetaObjectToName(want.Service)) != nil
		}
	}
	return !r.unusable && hasSome == wantsSome
}

// updateReplaced keeps the Services current that stay only because their
// replacements can't be made. It never creates one.
func (r *reconciliation) updateReplaced(ctx context.Context, wanted []meta.DesiredService) error {
	var errs []error
	for _, want := range wanted {
		for _, old := range want.Replaces {
			current := meta.FindService(r.Services(r.origin), cache.MetaObjectToName(old.Service))
			if current != nil && current.DeletionTimestamp == nil && !needsRecreation(current, old.Service) {
				_, err := r.writeService(ctx, current, old)
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(errs...)
}

// updateUnwantedSlices gives each Service that waits for its replacement the endpoints that were
// planned for that one. It would otherwise keep endpoints that are long dead.
func (r *reconciliation) updateUnwantedSlices(ctx context.Context, wanted []meta.DesiredService) error {
	successor := wanted[0]
	if successor.Attach || successor.Unchanged || !hasOwnSlices(successor.Service) {
		return nil
	}
	successor.Slices = slices.Clone(successor.Slices)
	for i, slice := range successor.Slices {
		// Any other label ties a slice to the successor's name.
		successor.Slices[i].Labels = nil
		if cluster, labelled := slice.Labels[successor.ClusterLabel]; labelled {
			successor.Slices[i].Labels = map[string]string{successor.ClusterLabel: cluster}
		}
	}
	var errs []error
	for _, svc := range r.Services(r.origin) {
		if !isWanted(wanted, cache.MetaObjectToName(svc)) && svc.DeletionTimestamp == nil && hasOwnSlices(svc) {
			errs = append(errs, r.ensureSlices(ctx, svc, successor), r.ensureEndpoints(ctx, svc))
		}
	}
	return errors.Join(errs...)
}

// hasOwnSlices reports whether a Service's endpoints are ours to write.
func hasOwnSlices(svc *corev1.Service) bool {
	return len(svc.Spec.Selector) == 0 && svc.Spec.Type != corev1.ServiceTypeExternalName
}

func (r *reconciliation) removeUnwanted(ctx context.Context, wanted []meta.DesiredService) error {
	var errs []error
	for _, svc := range r.services.of(r.origin) {
		if !isWanted(wanted, cache.MetaObjectToName(svc)) && svc.DeletionTimestamp == nil && r.isTrusted(Confirmed) {
			errs = append(errs, r.services.Delete(ctx, r.origin, svc))
		}
	}
	// The slices go even if a policy protects their Service, since their endpoints are gone.
	errs = append(errs, r.removeSlices(ctx, wanted, func(*discoveryv1.EndpointSlice) bool { return true }))
	return errors.Join(errs...)
}

func isWanted(wanted []meta.DesiredService, name cache.ObjectName) bool {
	return slices.ContainsFunc(wanted, func(want meta.DesiredService) bool {
		return cache.MetaObjectToName(want.Service) == name
	})
}

// isTrusted reports whether the reconciliation has the trust that a step needs. If not, it
// sets Withheld in the result.
func (r *reconciliation) isTrusted(needed Trust) bool {
	r.result.Withheld = r.result.Withheld || r.trust < needed
	return r.trust >= needed
}

func (r *reconciliation) report(problem meta.Problem) {
	r.result.Problems = append(r.result.Problems, problem)
}

func (r *reconciliation) retryAt(t time.Time) { r.result.RetryAt = kube.Earliest(r.result.RetryAt, t) }

// rejectedRetry is the least time after which a rejected write is tried again.
// Jitter makes it up to twice as long.
const rejectedRetry = 15 * time.Second

// unlessRejected turns an Invalid error into a reported problem, and returns any other
// error. The write is still retried slowly, because an admission policy denies with the
// same code, and no event tells us when the policy is removed.
func (r *reconciliation) unlessRejected(err error) error {
	if apierrors.IsInvalid(err) {
		r.rejection = err
		r.report(meta.RejectedProblem(err))
		r.retryAt(time.Now().Add(wait.Jitter(rejectedRetry, 1)))
		return nil
	}
	return err
}
