package expose

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
)

const name = "expose"

var producer = meta.Producer{Controller: name, Source: kube.LocalName}

// caches holds the informers that the definer and the exporter share.
type caches struct {
	manager       *controller.Manager
	opts          *options
	configMapName string
	configMaps    *informers.Informer[*corev1.ConfigMap]
	services      *informers.Informer[*corev1.Service]
	objects       *objects
	byTarget      func(string) []*corev1.Service
}

func follow(m *controller.Manager, opts *options) {
	c := &caches{
		manager:       m,
		opts:          opts,
		configMapName: opts.configMap(),
		configMaps: informers.Inform(m.Local, "configmaps", m.Local.Client.CoreV1().ConfigMaps,
			informers.Options[*corev1.ConfigMap]{Name: opts.configMap()}),
		services: m.Local.Services(labels.Everything()),
	}
	c.byTarget = c.services.Index(func(svc *corev1.Service) (targets []string) {
		if m.Writer.IsOutputOf(name, svc) {
			for _, t := range storedDefinition(svc).Targets {
				targets = append(targets, svc.Namespace+"/"+t.Name)
			}
		}
		return targets
	})
	definer, exporter := newDefiner(c), newExporter(c)
	c.objects = newObjects(m.Local, opts.keySets(), func(o *object) {
		definer.objectChanged(o)
		exporter.objectChanged(o)
	})
}

func (c *caches) configMapIn(namespace string) plan.Key {
	return plan.Key{Namespace: namespace, Name: c.configMapName}
}

// configMapOrStub returns a namespace's ConfigMap. If there is none, it returns one that has only
// a name.
func (c *caches) configMapOrStub(namespace string) *corev1.ConfigMap {
	if configMap := c.configMaps.Get(c.configMapIn(namespace)); configMap != nil {
		return configMap
	}
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: c.configMapName}}
}

// servicesTargeting returns the generated Services whose stored definition has a target with the
// object's name.
func (c *caches) servicesTargeting(o *object) []*corev1.Service {
	return c.byTarget(o.ref.Namespace + "/" + o.ref.Name)
}
