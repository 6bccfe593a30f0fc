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
}

// ensureSlices writes in an order that never leaves a gap: first what adds
// endpoints, then what removes some, and deletions last.
func (p *reconciliation) ensureSlices(ctx context.Context, svc *corev1.Service, want meta.DesiredService) error {
	surplus := map[string]*discoveryv1.EndpointSlice{}
	serving := map[string]bool{} // the shares that have a ready endpoint without the surplus
	for _, slice := range p.slices.of(p.origin) {
		if parentOf(slice) == cache.MetaObjectToName(svc) {
			surplus[slice.Name] = slice
		}
	}

	var creates, grows, shrinks []sliceWrite
	for _, wanted := range p.usableSlices(svc, want.Slices) {
		name := sliceName(svc.Name, wanted)
		current := surplus[name]
		delete(surplus, name)
		if slices.ContainsFunc(wanted.Endpoints, meta.IsReady) {
			serving[wanted.Labels[want.ClusterLabel]] = true
		}
		write := sliceWrite{current, p.mergeSlice(current, svc, name, wanted), wanted}
		switch {
		case current == nil:
			creates = append(creates, write)
		case sameSlice(current, write.next):
		case !losesEndpoints(current, write.next):
			grows = append(grows, write)
		case p.isTrusted(Routine):
			shrinks = append(shrinks, write)
		}
	}

	var errs []error
	problems := len(p.result.Problems)
	for _, write := range slices.Concat(creates, grows) {
		errs = append(errs, p.writeSlice(ctx, svc, write))
	}
	failed := errors.Join(errs...) != nil || len(p.result.Problems) > problems
	if failed && len(serving) > 0 && !p.staysReady(svc, shrinks, surplus) {
		return errors.Join(errs...) // the old endpoints serve until their successors do
	}
	for _, write := range shrinks {
		errs = append(errs, p.writeSlice(ctx, svc, write))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, slice := range surplus {
		// A source's last slices vanish with their Service, and their watch may
		// be the first to show it. The Service's fate then decides theirs.
		needed := Routine
		if !serving[slice.Labels[want.ClusterLabel]] && slices.ContainsFunc(slice.Endpoints, meta.IsReady) {
			needed = Confirmed
		}
		if p.isTrusted(needed) {
			errs = append(errs, p.slices.Delete(ctx, p.origin, slice))
		}
	}
	return errors.Join(errs...)
}

// staysReady reports whether a Service, as it is stored now, would have a ready
// endpoint after the given removals.
func (p *reconciliation) staysReady(svc *corev1.Service, shrinks []sliceWrite, surplus map[string]*discoveryv1.EndpointSlice) bool {
	return slices.ContainsFunc(p.slices.of(p.origin), func(slice *discoveryv1.EndpointSlice) bool {
		if i := slices.IndexFunc(shrinks, func(write sliceWrite) bool { return write.next.Name == slice.Name }); i >= 0 {
			slice = shrinks[i].next
		}
		return parentOf(slice) == cache.MetaObjectToName(svc) && surplus[slice.Name] == nil && slices.ContainsFunc(slice.Endpoints, meta.IsReady)
	})
}

func (p *reconciliation) writeSlice(ctx context.Context, svc *corev1.Service, write sliceWrite) error {
	name := write.next.Name
	subject := objectKey{"endpointslices", cache.MetaObjectToName(write.next)}
	fresh := write.next
	if fresh.ResourceVersion != "" {
		fresh = p.mergeSlice(nil, svc, name, write.want)
	}
	content := fingerprint(fresh)
	if !p.mayWrite(subject, content) {
		return nil
	}
	saved, err := p.slices.Save(ctx, p.origin, write.next)
	if apierrors.IsAlreadyExists(err) {
		return p.reclaimSlice(ctx, svc, write)
	}
	if err != nil {
		return p.unlessRejected(err)
	}
	p.noteWrite(subject, content, sameSlice(saved, p.mergeSlice(saved, svc, name, write.want)))
	return nil
}

// mergeSlice returns current, which may be nil, as it is wanted.
func (p *reconciliation) mergeSlice(current *discoveryv1.EndpointSlice, svc *corev1.Service, name string, want meta.DesiredSlice) *discoveryv1.EndpointSlice {
	next := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Namespace: svc.Namespace, Name: name},
		AddressType: want.AddressType,
		Ports:       want.Ports,
		Endpoints:   want.Endpoints,
	}
	if current != nil {
		next.ObjectMeta = current.ObjectMeta
	}
	p.mergeMeta(&next.ObjectMeta, want.Labels, want.Annotations)
	setClusterID(&next.ObjectMeta, want.ClusterID)
	next.Labels[discoveryv1.LabelServiceName] = svc.Name
	next.Labels[discoveryv1.LabelManagedBy] = meta.SliceManager
	if meta.IsHeadless(svc) {
		next.Labels[corev1.IsHeadlessService] = "" // kube-proxy skips such slices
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
// that comes back with another gets a new copy.
func sliceName(service string, slice meta.DesiredSlice) string {
	return meta.WithHash(service, service+"/"+string(slice.AddressType)+"/"+slice.ID)
}
