package clusterset

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

func (s *set) watchDrains(c *cluster) {
	from := c.from
	c.drains = drains{
		services: c.services, cluster: c.services,
		annotated: c.services.Index(func(svc *corev1.Service) (annotations []string) {
			if drained, _ := meta.IsDrained(svc); drained {
				annotations = append(annotations, meta.AnnotationDrain)
			}
			if svc.Name == meta.DrainMarker && metav1.HasAnnotation(svc.ObjectMeta, meta.AnnotationDrainSources) {
				annotations = append(annotations, meta.AnnotationDrainSources)
			}
			return annotations
		}),
	}
	changed := func(change informers.Change[*corev1.Service]) { s.drainChanged(c, change) }
	c.services.OnChange(changed)
	// A daemon that is confined to another namespace may have no permission to read the marker.
	if marker := meta.ClusterDrainMarker; from.Namespace != "" && from.Namespace != marker.Namespace {
		c.drains.cluster = informers.Inform(from, "services", from.Client.CoreV1().Services,
			informers.Options[*corev1.Service]{Namespace: marker.Namespace, Name: marker.Name, IfAllowed: true})
		c.drains.cluster.OnChange(changed)
	}
}

// drainChanged requeues the keys that a changed Service may drain.
func (s *set) drainChanged(c *cluster, change informers.Change[*corev1.Service]) {
	if !c.health().Loaded {
		return
	}
	if change.Name.Name != meta.DrainMarker {
		// No other event tells of a Service that has lost its label, and whose slices are held.
		was, _ := meta.IsDrained(change.Old)
		if is, _ := meta.IsDrained(change.New); is != was {
			s.changed(c.name, change.Name)
		}
		return
	}
	// The written keys count too, since a member may be held, and a local marker can drain one that
	// is dead or unlinked.
	keys := s.manager.Writer.Keys(producer).Insert(s.inPlaceKeys()...).Insert(c.labelled.Names()...).
		Insert(c.exports.Names()...)
	for key := range keys {
		if change.Name == meta.ClusterDrainMarker || change.Name.Namespace == key.Namespace {
			s.reconciler.AddFrom(c.name, key, queue.Live)
		}
	}
}

// of returns the Services whose annotation can drain a key.
// offered is preferred to the cache of all Services, since it is its events that queue the key.
func (d drains) of(key plan.Key, offered *corev1.Service) []*corev1.Service {
	found := []*corev1.Service{
		cmp.Or(offered, d.services.Get(key)),
		d.services.Get(plan.Key{Namespace: key.Namespace, Name: meta.DrainMarker}),
		d.cluster.Get(meta.ClusterDrainMarker),
	}
	return slices.DeleteFunc(found, func(svc *corev1.Service) bool { return svc == nil })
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

func (c *cluster) ownDrains() report.Drains {
	own := report.Drains{Incomplete: !c.drains.cluster.Installed()}
	for _, svc := range c.drains.with(meta.AnnotationDrain) {
		if drained, _ := meta.IsDrained(svc); drained {
			own.List = append(own.List, report.DrainOf(cache.MetaObjectToName(svc)))
		}
	}
	return own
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
	for name, m := range s.members.all() {
		own := m.ownDrains()
		if name != s.local.name {
			bySource[name] = report.Drains{Incomplete: own.Incomplete}
		}
		for _, drain := range own.List {
			add(name, drain)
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
