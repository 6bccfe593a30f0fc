package writer

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// reclaimSlice deals with a slice whose name the server says is taken. The
// holder may be this very slice, hidden from the informer by a lost label. Or
// the Service's name has changed hands, and the last owner's slice is still there.
func (p *reconciliation) reclaimSlice(ctx context.Context, svc *corev1.Service, write sliceWrite) error {
	name := cache.MetaObjectToName(write.next)
	holder, err := p.slices.Read(ctx, name)
	if err != nil {
		return fmt.Errorf("read the EndpointSlice that holds the name %s: %w", name, err)
	}
	origin, marked := meta.OriginOf(holder)
	switch {
	case metav1.IsControlledBy(holder, svc):
		return p.repairSlice(ctx, svc, holder, write)
	case marked && origin != p.origin && meta.IsOwnedBy(holder, p.Instance):
		return p.replaceLeftover(ctx, svc, holder, write)
	case holder.Annotations[meta.AnnotationOrigin] == p.origin.String() && meta.IsPartlyLabelled(holder, p.Instance):
		return p.repairSlice(ctx, svc, holder, write)
	}
	p.report(meta.ReasonNameConflict, "EndpointSlice %s already exists and was not made by this installation; delete it", name)
	p.retrySoon(svc)
	return nil
}

func (p *reconciliation) repairSlice(ctx context.Context, svc *corev1.Service, holder *discoveryv1.EndpointSlice, write sliceWrite) error {
	if write.next = p.mergeSlice(holder, svc, holder.Name, write.want); sameSlice(holder, write.next) {
		p.slices.wrote(p.origin, holder)
		return nil
	}
	return p.writeSlice(ctx, svc, write)
}

// replaceLeftover doesn't wait for the slice's origin, whose source may be down
// or gone. Nor does it update the slice, which that origin would then delete.
func (p *reconciliation) replaceLeftover(ctx context.Context, svc *corev1.Service, leftover *discoveryv1.EndpointSlice, write sliceWrite) error {
	if leftover.DeletionTimestamp != nil {
		p.report(meta.ReasonTerminating, "EndpointSlice %s is being deleted and waits for the finalizers %v; it is made again once they let it go",
			cache.MetaObjectToName(leftover), leftover.Finalizers)
		p.retrySoon(svc)
		return nil
	}
	if !p.isTrusted(Routine) {
		return nil
	}
	// With an old view, it may be we who have lost the name.
	stored, err := p.services.Read(ctx, cache.MetaObjectToName(svc))
	if err == nil && stored.UID != svc.UID {
		err = kube.ErrCacheBehind
	}
	if err != nil {
		return fmt.Errorf("confirm Service %s: %w", cache.MetaObjectToName(svc), err)
	}
	if err := p.slices.Delete(ctx, p.origin, leftover); err != nil {
		return err
	}
	return p.writeSlice(ctx, svc, write)
}

// retrySoon polls for the end of a slice that no event of this origin will
// announce. That is likely soon while the Service is new, as the garbage
// collector is then at work on its forerunner's, so the wait is the Service's age.
func (p *reconciliation) retrySoon(svc *corev1.Service) {
	age := time.Since(svc.CreationTimestamp.Time)
	p.retryAt(time.Now().Add(min(max(age, time.Second), maxOverwriteWait)))
}
