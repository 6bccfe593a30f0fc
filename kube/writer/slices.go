package writer

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// sliceWrite is a slice to create, if current is nil, or to update.
type sliceWrite struct {
	current, next *discoveryv1.EndpointSlice
	want          meta.DesiredSlice
	skipRequeue   bool
}

// ensureSlices makes the wanted slices all that a Service has.
func (r *reconciliation) ensureSlices(ctx context.Context, svc *corev1.Service, want meta.DesiredService) error {
	existing := map[string]*discoveryv1.EndpointSlice{}
	for _, slice := range r.slicesOf(svc) {
		existing[slice.Name] = slice
	}
	return r.writeSlices(ctx, svc, want, existing)
}

// slicesOf returns the origin's slices of one Service, as of our latest write.
func (r *reconciliation) slicesOf(svc *corev1.Service) []*discoveryv1.EndpointSlice {
	return slices.DeleteFunc(r.slices.of(r.origin), func(slice *discoveryv1.EndpointSlice) bool {
		return parentOf(slice) != cache.MetaObjectToName(svc)
	})
}

// writeSlices turns the slices that are in surplus at first into the wanted ones. It writes in an
// order that never leaves a gap: first what adds endpoints, then what removes some, and
// deletions last. A write that fails holds up only the removals that depend on it.
func (r *reconciliation) writeSlices(
	ctx context.Context, svc *corev1.Service, want meta.DesiredService, surplus map[string]*discoveryv1.EndpointSlice,
) error {
	// serving has the clusters that keep a ready endpoint when the surplus slices are gone.
	serving := map[string]bool{}
	var creates, grows, shrinks, empties []sliceWrite
	for _, slice := range normalized(svc, want.Slices) {
		name := sliceName(svc.Name, slice)
		current := surplus[name]
		delete(surplus, name)
		write := sliceWrite{current, r.mergeSlice(current, svc, name, slice), slice, want.SkipRequeueOnOwnWrite}
		hasReady := meta.HasReady(write.next)
		if hasReady {
			serving[slice.Labels[want.ClusterLabel]] = true
		}
		switch {
		case current == nil:
			creates = append(creates, write)
		case sameSlice(current, write.next):
		case !losesEndpoints(current, write.next):
			grows = append(grows, write)
		case !r.isTrusted(Routine):
		case hasReady:
			shrinks = append(shrinks, write)
		default:
			empties = append(empties, write)
		}
	}

	var errs []error
	var failed []sliceWrite
	try := func(write sliceWrite) {
		problems := len(r.result.Problems)
		err := r.writeSlice(ctx, svc, write)
		if err != nil || len(r.result.Problems) > problems {
			failed = append(failed, write)
		}
		errs = append(errs, err)
	}
	for _, write := range slices.Concat(creates, grows) {
		try(write)
	}
	tryRemovals := func(writes []sliceWrite, gap gap) {
		for _, write := range writes {
			if !gap.isBridgedBy(write.current) {
				try(write)
			}
		}
	}
	// A slice that shrinks may also gain the endpoints that replace those of one that is emptied.
	tryRemovals(shrinks, r.gapAfter(svc, failed, slices.Concat(shrinks, empties), surplus))
	tryRemovals(empties, r.gapAfter(svc, failed, empties, surplus))
	gap := r.gapAfter(svc, failed, nil, surplus)
	for _, slice := range surplus {
		if gap.isBridgedBy(slice) || gap.hasAddressIn(slice) {
			continue
		}
		// When a source Service is deleted, the deletion of its slices may arrive first. So
		// the last ready slices need the same confirmation as the Service does.
		needed := Routine
		if !serving[slice.Labels[want.ClusterLabel]] && meta.HasReady(slice) {
			needed = Confirmed
		}
		if r.isTrusted(needed) {
			errs = append(errs, r.slices.Delete(ctx, r.origin, slice))
		}
	}
	return errors.Join(errs...)
}

func (r *reconciliation) writeSlice(ctx context.Context, svc *corev1.Service, write sliceWrite) error {
	name := write.next.Name
	key := objectKey{"endpointslices", cache.MetaObjectToName(write.next)}
	content := fingerprint(r.mergeSlice(nil, svc, name, write.want))
	if !r.mayWrite(key, content) {
		return nil
	}
	if write.skipRequeue {
		defer r.slices.withoutEcho(r.origin, key.name)()
	}
	saved, err := r.slices.Save(ctx, r.origin, write.next)
	if apierrors.IsAlreadyExists(err) {
		return r.reclaimSlice(ctx, svc, write)
	}
	if err != nil {
		return r.unlessRejected(err)
	}
	r.noteWrite(key, content, sameSlice(saved, r.mergeSlice(saved, svc, name, write.want)))
	return nil
}

// mergeSlice returns current, which may be nil, as it is wanted.
func (r *reconciliation) mergeSlice(
	current *discoveryv1.EndpointSlice, svc *corev1.Service, name string, want meta.DesiredSlice,
) *discoveryv1.EndpointSlice {
	next := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Namespace: svc.Namespace, Name: name},
		AddressType: want.AddressType,
		Ports:       want.Ports,
		Endpoints:   want.Endpoints,
	}
	if current != nil {
		next.ObjectMeta = current.ObjectMeta
	}
	r.mergeMeta(&next.ObjectMeta, want.Labels, want.Annotations)
	setClusterID(&next.ObjectMeta, want.ClusterID)
	next.Labels[discoveryv1.LabelServiceName] = svc.Name
	next.Labels[discoveryv1.LabelManagedBy] = meta.SliceManager
	if meta.IsHeadless(svc) {
		next.Labels[corev1.IsHeadlessService] = "" // kube-proxy skips slices with this label.
	} else {
		delete(next.Labels, corev1.IsHeadlessService)
	}
	next.OwnerReferences = mergeOwners(next.OwnerReferences, meta.OwnerReference(svc))
	return next
}

// parentOf returns the Service that we made a slice for, even if its label has
// been changed since.
func parentOf(slice *discoveryv1.EndpointSlice) cache.ObjectName {
	if ref := metav1.GetControllerOfNoCopy(slice); ref != nil && ref.Kind == "Service" {
		return cache.NewObjectName(slice.Namespace, ref.Name)
	}
	return meta.ServiceOf(slice)
}

// sliceName includes the family, which can't change, so that a source slice
// that comes back with another gets a new copy. It starts with the Service's whole
// name, as ingress-nginx finds slices by that. A slice's name may have 253 characters.
func sliceName(service string, slice meta.DesiredSlice) string {
	return service + "-" + meta.Hash(service+"/"+string(slice.AddressType)+"/"+slice.ID)
}
