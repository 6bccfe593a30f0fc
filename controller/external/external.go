package external

import (
	"net/netip"
	"time"

	"github.com/svcbridge/svcbridge/controller/core/endpoints"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
)

const (
	name            = "external"
	annotationHosts = meta.Prefix + "hosts"
)

func setup(m *controller.Manager, allowed []netip.Prefix) {
	p := planner{allowed}
	services := m.Local.Services(labels.Everything())
	var reconciler *controller.ServiceReconciler
	reconciler = m.NewServiceReconciler(m.Local, controller.Source{
		Producer: meta.Producer{Controller: name, Source: kube.LocalName},
		Health:   m.Local.Health,
		Keys: func() (keys []plan.Key) {
			for _, svc := range services.List() {
				if isAnnotated(svc) {
					keys = append(keys, cache.MetaObjectToName(svc))
				}
			}
			return keys
		},
		Plan: func(key plan.Key, pipeline *endpoints.Pipeline, _ time.Time) plan.Plan {
			return p.plan(pipeline, services.Get(key), m.Writer.Slices(reconciler.Origin(key)))
		},
		Confirm: services.Confirm,
	})
	services.OnChange(func(change informers.Change[*corev1.Service]) {
		if isAnnotated(change.Old) || isAnnotated(change.New) {
			reconciler.Changed(change.Name, change.Listed)
		}
	})
}

func isAnnotated(svc *corev1.Service) bool {
	return svc != nil && labels.Set(svc.Annotations).Has(annotationHosts)
}
