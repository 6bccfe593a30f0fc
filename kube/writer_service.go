package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
)

// ensureNamespace reports whether a Service's namespace can take writes.
func (p *pass) ensureNamespace(ctx context.Context, service cache.ObjectName) (bool, error) {
	if p.namespaces == nil {
		if service.Namespace != p.local.Namespace {
			p.report(ReasonNamespaceMissing, "Service %s would be outside --watch-namespace=%s; write to that namespace instead", service, p.local.Namespace)
		}
		return service.Namespace == p.local.Namespace, nil
	}
	name := cache.ObjectName{Name: service.Namespace}
	if ns := p.namespaces.Get(name); ns != nil && ns.DeletionTimestamp == nil {
		return true, nil
	}
	// Wait first and look again, or the awaited event could fall in between.
	p.waiting.add(p.origin, name)
	ns := p.namespaces.Get(name)
	switch {
	case ns != nil && ns.DeletionTimestamp == nil:
		return true, nil
	case ns == nil && p.CreateNamespaces:
		err := p.Do(ctx, Write{p.origin.Controller, "create", "namespaces", name}, func(ctx context.Context) error {
			marks := map[string]string{LabelManagedBy: ManagedBy, LabelInstance: p.Instance}
			ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name.Name, Labels: marks}}
			_, err := p.local.Client.CoreV1().Namespaces().Create(ctx, ns, metav1.CreateOptions{})
			return err
		})
		if apierrors.IsAlreadyExists(err) {
			err = nil
		}
		return err == nil, err
	}
	p.report(ReasonNamespaceMissing, "Service %s waits for the namespace %q, which is missing or being deleted; create it, or run with --create-namespaces", service, name.Name)
	return false, nil
}

// ensureService returns the wanted Service as it stands afterwards, or nil if
// there is none of ours. It may return a Service and an error.
func (p *pass) ensureService(ctx context.Context, want Wanted) (*corev1.Service, error) {
	name := cache.MetaObjectToName(want.Service)
	current, owner := p.services.get(name)
	if owner == nil || *owner != p.origin {
		p.waiting.add(p.origin, name)
		current, owner = p.services.get(name)
	}
	switch {
	case current == nil:
		return p.writeService(ctx, nil, want)
	case owner != nil && *owner == p.origin, owner == nil && isOurs(current, p.Instance):
		return p.updateService(ctx, current, want)
	case p.Adopt && isPredecessor(current, want):
		return p.adopt(ctx, want)
	}

	cure := "delete or rename one of them"
	if isPredecessor(current, want) {
		cure = "stop the tool that made it, and run with --adopt"
	}
	holder := "was not made by this installation"
	if owner != nil {
		holder = fmt.Sprintf("belongs to %s (%s)", owner, owner.Controller)
	}
	p.report(ReasonNameConflict, "Service %s already exists and %s; %s", name, holder, cure)
	// Slices left from when the name was ours would feed the incumbent.
	for _, slice := range p.slices.of(p.origin) {
		if parentOf(slice) == name && p.may(Routine) {
			if err := p.deleteSlice(ctx, slice); err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}

func isPredecessor(svc *corev1.Service, want Wanted) bool {
	return len(want.Predecessor) > 0 && !IsGenerated(svc) &&
		labels.SelectorFromValidatedSet(want.Predecessor).Matches(labels.Set(svc.Labels))
}

func (p *pass) adopt(ctx context.Context, want Wanted) (*corev1.Service, error) {
	if !p.may(Routine) {
		return nil, nil
	}
	// The cache has only part of a foreign Service.
	svc, err := p.services.informer.get(ctx, cache.MetaObjectToName(want.Service))
	if err == nil && !isPredecessor(svc, want) {
		err = ErrCacheBehind
	}
	if err != nil {
		return nil, fmt.Errorf("adopt Service %s: %w", cache.MetaObjectToName(want.Service), err)
	}
	adopted, err := p.updateService(ctx, svc, want)
	if adopted == svc {
		return nil, err // it is not ours until that write has been made
	}
	return adopted, err
}

func (p *pass) updateService(ctx context.Context, current *corev1.Service, want Wanted) (*corev1.Service, error) {
	if current.DeletionTimestamp != nil {
		p.report(ReasonTerminating, "Service %s is being deleted and waits for the finalizers %v; it is made again once they let it go",
			cache.MetaObjectToName(current), current.Finalizers)
		return current, nil
	}
	if !needsRecreation(current, want.Service) {
		return p.writeService(ctx, current, want)
	}
	if !p.may(Confirmed) {
		return current, nil
	}
	// A working Service is not given up for one that the server would refuse.
	if err := p.tryCreate(ctx, p.mergeService(nil, want)); err != nil {
		return current, p.unlessRejected(err)
	}
	if err := p.deleteService(ctx, current); err != nil {
		return current, err
	}
	return p.writeService(ctx, nil, want)
}

// tryCreate asks the server whether it would take a Service, were its name free.
func (p *pass) tryCreate(ctx context.Context, svc *corev1.Service) error {
	if p.DryRun {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := p.local.Client.CoreV1().Services(svc.Namespace).Create(ctx, svc, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	// The name is looked at last, after validation and admission.
	if err == nil || apierrors.IsAlreadyExists(err) {
		return nil
	}
	return fmt.Errorf("try the replacement of Service %s: %w", cache.MetaObjectToName(svc), err)
}

// writeService creates the wanted Service, or updates current if it differs.
func (p *pass) writeService(ctx context.Context, current *corev1.Service, want Wanted) (*corev1.Service, error) {
	next := p.mergeService(current, want)
	if current != nil && (sameService(current, next) || losesTraffic(current, next) && !p.may(Routine)) {
		return current, nil
	}
	subject := subject{"services", cache.MetaObjectToName(next)}
	fresh := next
	if current != nil {
		fresh = p.mergeService(nil, want)
	}
	content := fingerprint(fresh)
	if !p.mayWrite(subject, content) {
		return current, nil
	}
	next.Labels = labels.Merge(next.Labels, want.Stamps)
	saved, err := p.saveService(ctx, next)
	if err != nil {
		return current, p.unlessRejected(err)
	}
	if current != nil && !p.DryRun {
		p.result.Updates = append(p.result.Updates, Change[*corev1.Service]{Name: cache.MetaObjectToName(saved), Old: current, New: saved})
	}
	p.noteWrite(subject, content, p.DryRun || sameService(saved, p.mergeService(saved, want)))
	return saved, nil
}
