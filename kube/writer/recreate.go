package writer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// interimAlias is where a Service points between the two updates of convert.
// The top-level domain is reserved, and never resolves.
const interimAlias = "svcbridge.invalid"

// recreate makes a change that no single update can make. It deletes the working Service
// only after the server has shown that it would accept the replacement.
func (r *reconciliation) recreate(
	ctx context.Context, current *corev1.Service, want meta.DesiredService,
) (*corev1.Service, error) {
	next := r.mergeService(nil, want)
	err := r.tryCreate(ctx, next)
	quotaFull := exceedsQuota(err)
	if err == nil || quotaFull {
		err = r.tryAllocate(ctx, current, next)
	}
	if err != nil {
		return current, r.unlessRejected(fmt.Errorf("try the replacement of Service %s: %w",
			cache.MetaObjectToName(next), err))
	}
	if quotaFull {
		return r.convert(ctx, current, want)
	}
	if err := r.services.Delete(ctx, r.origin, current); err != nil {
		return current, err
	}
	return r.writeService(ctx, nil, want)
}

// exceedsQuota reports whether a ResourceQuota refused a write. Quotas are the
// last step of admission, so the object has passed all the others.
func exceedsQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}

// tryCreate asks the server whether it would accept a Service if its name were free.
func (r *reconciliation) tryCreate(ctx context.Context, svc *corev1.Service) error {
	if r.DryRun {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	_, err := r.client.CoreV1().Services(svc.Namespace).
		Create(ctx, svc, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	// The server checks the name last, so AlreadyExists means that validation and admission
	// have passed.
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// tryAllocate asks the server whether it has the ClusterIPs that next needs. A
// dry run allocates nothing, and so passes when the range is full. A real create
// allocates before it validates, so this sends one that is invalid for lack of
// ports: it is never stored or charged to a quota, and its addresses are released.
func (r *reconciliation) tryAllocate(ctx context.Context, current, next *corev1.Service) error {
	freedByCurrent := !meta.IsHeadless(current) && len(next.Spec.IPFamilies) == 1 &&
		slices.Contains(current.Spec.IPFamilies, next.Spec.IPFamilies[0])
	if r.DryRun || meta.IsHeadless(next) || freedByCurrent {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	invalid := next.DeepCopy()
	invalid.Spec.Ports = nil
	_, err := r.client.CoreV1().Services(next.Namespace).Create(ctx, invalid, metav1.CreateOptions{})
	switch {
	case err == nil, apierrors.IsInvalid(err), apierrors.IsAlreadyExists(err):
		return nil
	case apierrors.IsInternalError(err):
		return fmt.Errorf("%w; if the ClusterIP range is full, delete a Service or add a ServiceCIDR", err)
	}
	return err
}

// convert replaces a Service's spec by way of the type ExternalName, which has
// no ClusterIP and can change to and from any other. It is for a full quota,
// under which a deleted Service might not be admitted again.
func (r *reconciliation) convert(
	ctx context.Context, current *corev1.Service, want meta.DesiredService,
) (*corev1.Service, error) {
	interim := current.DeepCopy()
	interim.Spec = corev1.ServiceSpec{
		Type: corev1.ServiceTypeExternalName, ExternalName: interimAlias, Selector: current.Spec.Selector,
		Ports: current.Spec.Ports,
	}
	interim, err := r.services.Save(ctx, r.origin, interim)
	if err != nil {
		return current, r.unlessRejected(err)
	}
	converted, err := r.writeService(ctx, interim, want)
	if converted != interim {
		return converted, err
	}
	previous := interim.DeepCopy()
	previous.Spec = current.Spec
	restored, restoreErr := r.services.Save(ctx, r.origin, previous)
	if restoreErr != nil {
		return interim, errors.Join(err, restoreErr)
	}
	return restored, err
}
