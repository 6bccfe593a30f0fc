package clusterset

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/queue"
)

// This file reads a cluster's drains.

// drains finds the Services of one cluster that ask for a drain.
type drains struct {
	services *informers.Informer[*corev1.Service]
	// cluster has meta.ClusterDrainMarker.
	cluster   *informers.Informer[*corev1.Service]
	annotated func(string) []*corev1.Service
}

func (s *set) watchDrains(c *cluster, from *informers.Cluster) {
	c.drains = drains{services: c.services, cluster: c.services, annotated: c.services.Index(func(svc *corev1.Service) []string {
		if drained, _ := meta.IsDrained(svc); drained {
			return []string{meta.AnnotationDrain}
		}
		return nil
	})}
	markerChanged := func(change informers.Change[*corev1.Service]) {
		if change.Name.Name != meta.DrainMarker || !c.health.State().Loaded {
			return
		}
		for _, key := range sets.New(c.keys()...).Insert(s.inPlaceKeys()...).UnsortedList() {
			if change.Name == meta.ClusterDrainMarker || change.Name.Namespace == key.Namespace {
				s.loop.AddFrom(c.name, key, queue.Live)
			}
		}
	}
	c.services.OnChange(markerChanged)
	// A daemon that is confined to another namespace may have no right to read the marker.
	if marker := meta.ClusterDrainMarker; from.Namespace != "" && from.Namespace != marker.Namespace {
		c.drains.cluster = informers.Inform(from, "services", from.Client.CoreV1().Services,
			informers.Options[*corev1.Service]{Namespace: marker.Namespace, Name: marker.Name, IfAllowed: true})
		c.drains.cluster.OnChange(markerChanged)
	}
}

// of returns the Services whose annotation can drain a key. Some may be nil.
// offered is preferred to the cache of all Services, since it is its events that queue the key.
func (d drains) of(key plan.Key, offered *corev1.Service) []*corev1.Service {
	return []*corev1.Service{cmp.Or(offered, d.services.Get(key)), d.services.Get(plan.Key{Namespace: key.Namespace, Name: meta.DrainMarker}), d.cluster.Get(meta.ClusterDrainMarker)}
}

func (d drains) list() []report.Drain {
	found := sets.New[report.Drain]()
	for _, svc := range append(d.annotated(meta.AnnotationDrain), d.cluster.Get(meta.ClusterDrainMarker)) {
		if drained, _ := meta.IsDrained(svc); drained {
			found.Insert(report.DrainOf(cache.MetaObjectToName(svc)))
		}
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b report.Drain) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

func (s *set) listDrains() map[string]report.Drains {
	bySource := map[string]report.Drains{}
	for _, c := range s.snapshot() {
		if c == s.local {
			bySource[kube.LocalName] = report.Drains{List: c.drains.list()}
		} else {
			bySource[c.name] = report.Drains{List: c.drains.list(), Incomplete: !c.drains.cluster.Installed()}
		}
	}
	return bySource
}
