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
	// final is DesiredService.Final.
	final bool
}

// ensureSlices makes the wanted slices all that a Service has.
func (r *reconciliation) ensureSlices(ctx context.Context, svc *corev1.Service, want meta.DesiredService) error {
	existing := map[string]*discoveryv1.EndpointSlice{}
	for _, slice := range r.slices.of(r.origin) {
		if parentOf(slice) == cache.MetaObjectToName(svc) {
			existing[slice.Name] = slice
		}
	}
	return r.writeSlices(ctx, svc, want, existing)
}

// writeSlices turns the slices that are in surplus at first into the wanted ones. It writes in an
// order that never leaves a gap: first what adds endpoints, then what removes some, and
// deletions last.
func (r *reconciliation) writeSlices(ctx context.Context, svc *corev1.Service, want meta.DesiredService, surplus map[string]*discoveryv1.EndpointSlice) error {
	// serving has the clusters that keep a ready endpoint when the surplus slices are gone.
	serving := map[string]bool{}
	var creates, grows, shrinks []sliceWrite
	for _, wanted := range r.usableSlices(svc, want.Slices) {
		name := sliceName(svc.Name, wanted)
		current := surplus[name]
		delete(surplus, name)
		if slices.ContainsFunc(wanted.Endpoints, meta.IsReady) {
			serving[wanted.Labels[want.ClusterLabel]] = true
		}
		write := sliceWrite{current, r.mergeSlice(current, svc, name, wanted), wanted, want.Final}
		switch {
		case current == nil:
			creates = append(creates, write)
		case sameSlice(current, write.next):
		case !losesEndpoints(current, write.next):
			grows = append(grows, write)
		case r.isTrusted(Routine):
			shrinks = append(shrinks, write)
		}
	}

	var errs []error
	problems := len(r.result.Problems)
	for _, write := range slices.Concat(creates, grows) {
		errs = append(errs, r.writeSlice(ctx, svc, write))
	}
	failed := errors.Join(errs...) != nil || len(r.result.Problems) > problems
	if failed && len(serving) > 0 && !r.staysReady(svc, shrinks, surplus) {
		return errors.Join(errs...) // The old endpoints stay until the new ones can be written.
	}
	for _, write := range shrinks {
		errs = append(errs, r.writeSlice(ctx, svc, write))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, slice := range surplus {
		// When a source Service is deleted, the deletion of its slices may arrive first. So
		// the last ready slices need the same confirmation as the Service does.
		needed := Routine
		if !serving[slice.Labels[want.ClusterLabel]] && slices.ContainsFunc(slice.Endpoints, meta.IsReady) {
			needed = Confirmed
		}
		if r.isTrusted(needed) {
			errs = append(errs, r.slices.Delete(ctx, r.origin, slice))
		}
	}
	return errors.Join(errs...)
}

// staysReady reports whether a Service, as it is stored now, would have a ready
// endpoint after the given removals.
func (r *reconciliation) staysReady(svc *corev1.Service, shrinks []sliceWrite, surplus map[string]*discoveryv1.EndpointSlice) bool {
	return slices.ContainsFunc(r.slices.of(r.origin), func(slice *discoveryv1.EndpointSlice) bool {
		if i := slices.IndexFunc(shrinks, func(write sliceWrite) bool { return write.next.Name == slice.Name }); i >= 0 {
			slice = shrinks[i].next
		}
		return parentOf(slice) == cache.MetaObjectToName(svc) && surplus[slice.Name] == nil && slices.ContainsFunc(slice.Endpoints, meta.IsReady)
	})
}

func (r *reconciliation) writeSlice(ctx context.Context, svc *corev1.Service, write sliceWrite) error {
	name := write.next.Name
	key := objectKey{"endpointslices", cache.MetaObjectToName(write.next)}
	content := fingerprint(r.mergeSlice(nil, svc, name, write.want))
	if !r.mayWrite(key, content) {
		return nil
	}
	if write.final {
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
func (r *reconciliation) mergeSlice(current *discoveryv1.EndpointSlice, svc *corev1.Service, name string, want meta.DesiredSlice) *discoveryv1.EndpointSlice {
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
