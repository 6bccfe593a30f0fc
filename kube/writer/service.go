package writer

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// ensureService returns the wanted Service as it stands afterwards, or nil if
// there is none of ours. It may return a Service and an error.
func (p *reconciliation) ensureService(ctx context.Context, want meta.DesiredService) (*corev1.Service, error) {
	name := cache.MetaObjectToName(want.Service)
	current, owner := p.services.withOrigin(name)
	if owner == nil || *owner != p.origin {
		p.waiting.Add(p.origin, name)
		current, owner = p.services.withOrigin(name)
	}
	switch {
	case current == nil:
		return p.writeService(ctx, nil, want)
	case owner != nil && *owner == p.origin, owner == nil && meta.IsOwnedBy(current, p.Instance):
		return p.updateService(ctx, current, want)
	case p.Adopt && isAdoptable(current, want):
		return p.adopt(ctx, want)
	}

	cure := "delete or rename one of them"
	if isAdoptable(current, want) {
		cure = "stop the tool that made it, and run with --adopt"
	}
	holder := "was not made by this installation"
	if owner != nil {
		holder = fmt.Sprintf("belongs to %s (%s)", owner, owner.Controller)
	}
	p.report(meta.ReasonNameConflict, "Service %s already exists and %s; %s", name, holder, cure)
	// Slices left from when the name was ours would feed the incumbent.
	for _, slice := range p.slices.of(p.origin) {
		if parentOf(slice) == name && p.isTrusted(Routine) {
			if err := p.slices.Delete(ctx, p.origin, slice); err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}

func isAdoptable(svc *corev1.Service, want meta.DesiredService) bool {
	return len(want.AdoptLabels) > 0 && !meta.IsGenerated(svc) &&
		labels.SelectorFromValidatedSet(want.AdoptLabels).Matches(labels.Set(svc.Labels))
}

func (p *reconciliation) adopt(ctx context.Context, want meta.DesiredService) (*corev1.Service, error) {
	if !p.isTrusted(Routine) {
		return nil, nil
	}
	// The cache has only part of a foreign Service.
	svc, err := p.services.Read(ctx, cache.MetaObjectToName(want.Service))
	if err == nil && !isAdoptable(svc, want) {
		err = kube.ErrCacheBehind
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

func (p *reconciliation) updateService(ctx context.Context, current *corev1.Service, want meta.DesiredService) (*corev1.Service, error) {
	if current.DeletionTimestamp != nil {
		p.report(meta.ReasonTerminating, "Service %s is being deleted and waits for the finalizers %v; it is made again once they let it go",
			cache.MetaObjectToName(current), current.Finalizers)
		return current, nil
	}
	if !needsRecreation(current, want.Service) {
		return p.writeService(ctx, current, want)
	}
	if !p.isTrusted(Confirmed) {
		return current, nil
	}
	return p.recreate(ctx, current, want)
}

// writeService creates the wanted Service, or updates current if it differs.
func (p *reconciliation) writeService(ctx context.Context, current *corev1.Service, want meta.DesiredService) (*corev1.Service, error) {
	next := p.mergeService(current, want)
	if current != nil && (sameService(current, next) || losesTraffic(current, next) && !p.isTrusted(Routine)) {
		return current, nil
	}
	subject := objectKey{"services", cache.MetaObjectToName(next)}
	fresh := next
	if current != nil {
		fresh = p.mergeService(nil, want)
	}
	content := fingerprint(fresh)
	if !p.mayWrite(subject, content) {
		return current, nil
	}
	next.Labels = labels.Merge(next.Labels, want.PassiveLabels)
	saved, err := p.services.Save(ctx, p.origin, next)
	if lacksNamespace(err) {
		return current, p.awaitNamespace(ctx, subject.name, err)
	}
	if err != nil {
		return current, p.unlessRejected(err)
	}
	if current != nil && !p.DryRun {
		p.result.Updates = append(p.result.Updates, informers.Change[*corev1.Service]{Name: cache.MetaObjectToName(saved), Old: current, New: saved})
	}
	p.noteWrite(subject, content, p.DryRun || sameService(saved, p.mergeService(saved, want)))
	return saved, nil
}
