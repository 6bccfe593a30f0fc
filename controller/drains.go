package controller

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
)

// DrainReader finds the Services of one cluster that ask for a drain.
type DrainReader struct {
	services *informers.Informer[*corev1.Service]
	// cluster has meta.ClusterDrainMarker.
	cluster   *informers.Informer[*corev1.Service]
	annotated func(string) []*corev1.Service
}

// WatchDrains reads the drains of a cluster that has not started yet. changed is called for each change
// of a Service that may store one.
func WatchDrains(
	from *informers.Cluster, services *informers.Informer[*corev1.Service],
	changed func(informers.Change[*corev1.Service]),
) DrainReader {
	d := DrainReader{
		services: services, cluster: services,
		annotated: services.Index(func(svc *corev1.Service) (annotations []string) {
			if drained, _ := meta.IsDrained(svc); drained {
				annotations = append(annotations, meta.AnnotationDrain)
			}
			if svc.Name == meta.DrainMarker && metav1.HasAnnotation(svc.ObjectMeta, meta.AnnotationDrainSources) {
				annotations = append(annotations, meta.AnnotationDrainSources)
			}
			return annotations
		}),
	}
	ifDrainChanged := func(change informers.Change[*corev1.Service]) {
		was, _ := meta.IsDrained(change.Old)
		is, _ := meta.IsDrained(change.New)
		if from.Health.State().Loaded && (is != was || change.Name.Name == meta.DrainMarker) {
			changed(change)
		}
	}
	services.OnChange(ifDrainChanged)
	// A daemon that is confined to another namespace may have no permission to read the marker.
	if marker := meta.ClusterDrainMarker; from.Namespace != "" && from.Namespace != marker.Namespace {
		d.cluster = informers.Inform(from, "services", from.Client.CoreV1().Services,
			informers.Options[*corev1.Service]{Namespace: marker.Namespace, Name: marker.Name, IfAllowed: true})
		d.cluster.OnChange(ifDrainChanged)
	}
	return d
}

// Drainers returns the Services whose annotation can drain a key. offered may be nil. It is preferred
// to the cache of all Services, since it is its events that queue the key.
func (d DrainReader) Drainers(key plan.Key, offered *corev1.Service) []*corev1.Service {
	found := []*corev1.Service{
		cmp.Or(offered, d.services.Get(key)),
		d.services.Get(plan.Key{Namespace: key.Namespace, Name: meta.DrainMarker}),
		d.cluster.Get(meta.ClusterDrainMarker),
	}
	return slices.DeleteFunc(found, func(svc *corev1.Service) bool { return svc == nil })
}

// OfSources returns the drains of sources that are stored for a key's namespace, or for all.
func (d DrainReader) OfSources(key plan.Key) []report.Drain {
	inNamespace, _ := report.SourceDrainsOf(d.services.Get(plan.Key{Namespace: key.Namespace, Name: meta.DrainMarker}))
	inCluster, _ := report.SourceDrainsOf(d.cluster.Get(meta.ClusterDrainMarker))
	return append(inNamespace, inCluster...)
}

// with returns the Services that have an annotation, and the cluster's marker, which may be nil.
func (d DrainReader) with(annotation string) []*corev1.Service {
	return append(d.annotated(annotation), d.cluster.Get(meta.ClusterDrainMarker))
}

// Own returns the drains that the cluster stores for itself.
func (d DrainReader) Own() report.Drains {
	own := report.Drains{Incomplete: !d.cluster.Installed()}
	for _, svc := range d.with(meta.AnnotationDrain) {
		if drained, _ := meta.IsDrained(svc); drained {
			own.List = append(own.List, report.DrainOf(cache.MetaObjectToName(svc)))
		}
	}
	return own
}

// ListDrains adds the drains that the local cluster and the hubs store to the remotes' own, for the status.
// The result also has the sources that are drained and are no longer linked.
func (m *Manager) ListDrains(local DrainReader, bySource map[string]report.Drains) map[string]report.Drains {
	here, ofSources := report.Drains{List: local.Own().List}, m.HubDrains(nil)
	for _, marker := range local.with(meta.AnnotationDrainSources) {
		stored, unreadable := report.SourceDrainsOf(marker)
		ofSources, here.Invalid = append(ofSources, stored...), append(here.Invalid, unreadable...)
	}
	for _, drain := range ofSources {
		if drain.Source == m.config.ClusterName || drain.Source == kube.LocalName {
			here.List = append(here.List, drain)
			continue
		}
		found := bySource[drain.Source]
		found.List = append(found.List, drain)
		bySource[drain.Source] = found
	}
	bySource[kube.LocalName] = here
	for name, found := range bySource {
		slices.SortFunc(found.List, report.CompareDrains)
		found.List = slices.Compact(found.List)
		bySource[name] = found
	}
	return bySource
}
