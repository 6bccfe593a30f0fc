package clusterset

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	c.drains = drains{services: c.services, cluster: c.services, annotated: c.services.Index(func(svc *corev1.Service) (annotations []string) {
		if drained, _ := meta.IsDrained(svc); drained {
			annotations = append(annotations, meta.AnnotationDrain)
		}
		if svc.Name == meta.DrainMarker && metav1.HasAnnotation(svc.ObjectMeta, meta.AnnotationDrainSources) {
			annotations = append(annotations, meta.AnnotationDrainSources)
		}
		return annotations
	})}
	markerChanged := func(change informers.Change[*corev1.Service]) {
		if change.Name.Name != meta.DrainMarker || !c.health.State().Loaded {
			return
		}
		keys := sets.New(c.keys()...).Insert(s.inPlaceKeys()...)
		if from.Name == kube.LocalName {
			// A local marker can drain any source, also one that is dead or unlinked.
			keys = keys.Union(s.manager.Writer.Keys(producer))
		}
		for key := range keys {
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

// ofSources returns the drains of sources that are stored for a key's namespace, or for all.
func (d drains) ofSources(key plan.Key) []report.Drain {
	inNamespace, _ := report.SourceDrainsOf(d.services.Get(plan.Key{Namespace: key.Namespace, Name: meta.DrainMarker}))
	inCluster, _ := report.SourceDrainsOf(d.cluster.Get(meta.ClusterDrainMarker))
	return append(inNamespace, inCluster...)
}

// with returns the Services that have an annotation, and the cluster's marker, which may be nil.
func (d drains) with(annotation string) []*corev1.Service {
	return append(d.annotated(annotation), d.cluster.Get(meta.ClusterDrainMarker))
}

// listDrains also has the sources that are drained here and are no longer linked.
func (s *set) listDrains() map[string]report.Drains {
	bySource := map[string]report.Drains{}
	add := func(cluster string, drain report.Drain) {
		if cluster == s.local.name {
			cluster = kube.LocalName
		}
		found := bySource[cluster]
		found.List = append(found.List, drain)
		bySource[cluster] = found
	}
	for _, c := range s.snapshot() {
		if c != s.local {
			bySource[c.name] = report.Drains{Incomplete: !c.drains.cluster.Installed()}
		}
		for _, svc := range c.drains.with(meta.AnnotationDrain) {
			if drained, _ := meta.IsDrained(svc); drained {
				add(c.name, report.DrainOf(cache.MetaObjectToName(svc)))
			}
		}
	}
	var invalid []string
	for _, marker := range s.local.drains.with(meta.AnnotationDrainSources) {
		stored, unreadable := report.SourceDrainsOf(marker)
		invalid = append(invalid, unreadable...)
		for _, drain := range stored {
			add(drain.Source, drain)
		}
	}
	bySource[kube.LocalName] = report.Drains{List: bySource[kube.LocalName].List, Invalid: invalid}
	for name, found := range bySource {
		slices.SortFunc(found.List, report.CompareDrains)
		found.List = slices.Compact(found.List)
		bySource[name] = found
	}
	return bySource
}
