package mirror

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
	"github.com/svcbridge/svcbridge/queue"
)

// targets ties the ExternalName Services of one remote to the mirrors of the
// Services that they point at.
type targets struct {
	planner  planner
	writer   *writer.Writer
	services *informers.Informer[*corev1.Service]
	// aliasesOf returns the ExternalName Services that point at a namespace/name.
	aliasesOf func(string) []*corev1.Service
}

// newTargets gives the planner its view of the mirrors.
func newTargets(p *planner, writer *writer.Writer, services *informers.Informer[*corev1.Service]) *targets {
	t := &targets{writer: writer, services: services}
	p.mirrorOf = t.mirrorOf
	p.mirrorsOf = func(source *corev1.Service) []*corev1.Service { return t.mirrors(cache.MetaObjectToName(source)) }
	t.planner = *p
	t.aliasesOf = services.Index(func(svc *corev1.Service) []string {
		if target, internal := t.planner.target(svc); internal {
			return []string{target.service.String()}
		}
		return nil
	})
	return t
}

func (t *targets) mirrors(key plan.Key) []*corev1.Service {
	return t.writer.Services(meta.Origin{Producer: meta.Producer{Controller: name, Source: t.planner.remote}, Key: key})
}

// mirrorOf returns the name of a remote Service's mirror. It looks at the Services that
// exist and are ours, since someone else may hold the wanted name. During a rename there
// are two mirrors, and it returns the new one.
func (t *targets) mirrorOf(key plan.Key) (plan.Key, bool) {
	mirrors := t.mirrors(key)
	if source := t.services.Get(key); t.planner.takes(source) {
		if wanted := t.planner.mirrorName(source); t.writer.DryRun || meta.FindService(mirrors, wanted) != nil {
			return wanted, true
		}
	}
	if len(mirrors) == 0 {
		return plan.Key{}, false
	}
	return cache.MetaObjectToName(mirrors[0]), true
}

// requeueAliases is called after a key was reconciled. It queues only the aliases that are
// out of date. Otherwise two aliases that point at each other would queue each other for
// ever.
func (t *targets) requeueAliases(reconciler *controller.ServiceReconciler, target plan.Key) {
	if t.writer.DryRun {
		return // A dry run writes no alias, so all would look out of date.
	}
	for _, alias := range t.aliasesOf(target.String()) {
		key := cache.MetaObjectToName(alias)
		wanted, possible := t.planner.externalName(alias)
		mirrors := t.mirrors(key)
		if possible != (len(mirrors) > 0) ||
			slices.ContainsFunc(mirrors, func(svc *corev1.Service) bool { return svc.Spec.ExternalName != wanted }) {
			reconciler.Add(key, queue.Live)
		}
	}
}
