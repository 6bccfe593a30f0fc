package meta

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"
)

// The writer puts these ownership labels and this annotation on everything that it
// creates.
const (
	LabelManagedBy   = "app.kubernetes.io/managed-by"
	LabelInstance    = Prefix + "instance"
	LabelController  = Prefix + "controller"
	LabelSource      = Prefix + "source"
	AnnotationOrigin = Prefix + "origin"

	// ManagedBy is the value of LabelManagedBy.
	ManagedBy = "svcbridge"
	// SliceManager is the value of Kubernetes' own managed-by label on slices.
	SliceManager = "svcbridge.io"
	// Prefix starts every label and annotation that svcbridge defines.
	Prefix = "svcbridge.io/"
)

// The writer stores its state in these annotations, so that it survives a restart.
const (
	// AnnotationHeldSince is when the Service's removal was first held back.
	AnnotationHeldSince = Prefix + "held-since"
	// AnnotationClusterID is the ID of the remote cluster that last had the
	// object's source. If another cluster lacks that source, its removal is held.
	AnnotationClusterID = Prefix + "cluster-id"
	// AnnotationEndpoints is on a Service for which we keep a v1 Endpoints object. If that is a user's
	// Service, it is on our slices.
	AnnotationEndpoints = Prefix + "v1-endpoints"
	// AnnotationOwnedLabels and AnnotationOwnedAnnotations list the further keys that we
	// set, so that we never remove keys which others added.
	AnnotationOwnedLabels      = Prefix + "owned-labels"
	AnnotationOwnedAnnotations = Prefix + "owned-annotations"
	// AnnotationCleanup marks a Service that may still have the endpoints of an
	// earlier manager.
	AnnotationCleanup = Prefix + "sweep"
	// AnnotationEmptiedSince is when a Service whose removal is delayed lost its source.
	AnnotationEmptiedSince = Prefix + "emptied-since"
	// AnnotationPath is on a remote's slices once its addresses have answered a path check.
	AnnotationPath = Prefix + "path"
	// AnnotationSelectorless is on the copies of slices that no selector has made, for the path checks.
	AnnotationSelectorless = Prefix + "selectorless"
	// AnnotationUnlisted has a few of the addresses that a slice may not list, for the path checks.
	AnnotationUnlisted = Prefix + "unlisted"
	// AnnotationUnlistedCount is how many endpoints a slice leaves out while they are not ready.
	AnnotationUnlistedCount = Prefix + "unlisted-count"
	// AnnotationBackendOrigin is on a slice that was copied from a backend's. If svcbridge has written that
	// one, this is its AnnotationOrigin.
	AnnotationBackendOrigin = Prefix + "backend-origin"
	// AnnotationSpare lists the addresses in such a slice that are not ready only because other clusters
	// have their share. Whoever imports or exports the Service takes them for ready.
	AnnotationSpare = Prefix + "spare"
	// LabelBackend names the backend that a slice was copied from.
	LabelBackend = Prefix + "backend"
	// LabelAttached marks a slice of ours that belongs to a user's Service.
	LabelAttached = Prefix + "attached"
	// LabelImport marks a slice of ours that belongs to a ServiceImport, and to no Service.
	LabelImport = Prefix + "import"
)

// Users put these on a source Service.
const (
	LabelExport        = Prefix + "export"
	LabelJoin          = Prefix + "global"
	AnnotationExportAs = Prefix + "export-as"
)

// These are the labels of semaphore-service-mirror, which our Services carry as well.
const (
	LabelMirrored     = "mirrored-svc"
	LabelMirrorPrefix = "mirror-svc-prefix-sync"
	LabelGlobal       = "global-svc"
)

// Producer identifies one controller's work for one source.
type Producer struct{ Controller, Source string }

// Origin names the thing that owns some of the writer's output.
type Origin struct {
	Producer
	Key cache.ObjectName
}

// String returns the value of AnnotationOrigin, source/[namespace/]name. The
// name is escaped, since names from outside Kubernetes may hold a slash.
func (o Origin) String() string {
	return o.Source + "/" + cache.NewObjectName(o.Key.Namespace, url.PathEscape(o.Key.Name)).String()
}

// OriginOf reads an object's origin from its ownership labels and annotation.
func OriginOf(obj metav1.Object) (Origin, bool) {
	source, key, valid := ParseOrigin(obj.GetAnnotations()[AnnotationOrigin])
	origin := Origin{Producer{obj.GetLabels()[LabelController], source}, key}
	return origin, valid && origin.Controller != "" && source == obj.GetLabels()[LabelSource]
}

// ParseOrigin reads a value of AnnotationOrigin.
func ParseOrigin(text string) (source string, key cache.ObjectName, valid bool) {
	source, rest, _ := strings.Cut(text, "/")
	key, err := cache.ParseObjectName(rest)
	if err == nil {
		key.Name, err = url.PathUnescape(key.Name)
	}
	return source, key, err == nil && key.Name != ""
}

// SourceServiceOf returns the name that the endpoints in one of our slices have in their own cluster.
func SourceServiceOf(slice *discoveryv1.EndpointSlice) cache.ObjectName {
	_, key, _ := ParseOrigin(cmp.Or(slice.Annotations[AnnotationBackendOrigin], slice.Annotations[AnnotationOrigin]))
	return key
}

// IsGenerated reports whether any installation of svcbridge made an object.
func IsGenerated(obj metav1.Object) bool { return obj.GetLabels()[LabelManagedBy] == ManagedBy }

// IsOwnedBy reports whether the installation named instance made an object.
func IsOwnedBy(obj metav1.Object, instance string) bool {
	return IsGenerated(obj) && obj.GetLabels()[LabelInstance] == instance
}

// IsPartlyLabelled reports whether an object still has some of an installation's ownership
// labels, and none that name another owner. If it was ours before, it still is, and its
// labels are repaired.
func IsPartlyLabelled(obj metav1.Object, instance string) bool {
	manager, managed := obj.GetLabels()[LabelManagedBy]
	owner, owned := obj.GetLabels()[LabelInstance]
	if managed && manager != ManagedBy || owned && owner != instance {
		return false
	}
	return managed || owned || obj.GetAnnotations()[AnnotationOrigin] != ""
}

// Copiers names the controllers, enabled here or not, whose Services are copies.
// Reading such a Service as a source could make a loop.
type Copiers struct {
	// Importers copy from other clusters.
	Importers []string
	// Inheritors copy a local Service with its labels.
	Inheritors []string
}

// NotImported narrows a selector to what did not itself come from another
// cluster, so that links in both directions don't loop.
func (c Copiers) NotImported(selector labels.Selector) labels.Selector {
	return without(without(without(selector, LabelController, c.Importers...), LabelMirrored, "true"),
		LabelGlobal, "true")
}

// OptedIn narrows a user's selector to the Services that the user meant. It leaves out
// imports, and copies that may only have inherited a matching label. Labels under
// svcbridge.io/ are never inherited, so a selector that requires one also matches copies.
func (c Copiers) OptedIn(selector labels.Selector) labels.Selector {
	requirements, _ := selector.Requirements()
	if !slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return strings.HasPrefix(r.Key(), Prefix) && !r.Matches(labels.Set{})
	}) {
		selector = without(selector, LabelController, c.Inheritors...)
	}
	return c.NotImported(selector)
}

func without(selector labels.Selector, key string, values ...string) labels.Selector {
	if len(values) == 0 {
		return selector
	}
	requirement, err := labels.NewRequirement(key, selection.NotIn, values)
	utilruntime.Must(err)
	return selector.Add(*requirement)
}

// OwnSliceSelector selects the slices that an installation wrote. It uses the slices' own
// managed-by label, because the slices that Kubernetes makes inherit all our other labels
// from their Service.
func OwnSliceSelector(instance string) labels.Selector {
	return labels.SelectorFromSet(labels.Set{discoveryv1.LabelManagedBy: SliceManager, LabelInstance: instance})
}

// ServiceSlices narrows a selector to the slices that are not a ServiceImport's.
func ServiceSlices(selector labels.Selector) labels.Selector {
	return without(selector, LabelImport, "true")
}

// Compare orders producers by controller and source.
func (p Producer) Compare(other Producer) int {
	return cmp.Or(cmp.Compare(p.Controller, other.Controller), cmp.Compare(p.Source, other.Source))
}

// SourceOf returns the producer with the source of one of its slices, given that slice's labels.
// It differs only in a Service with endpoints from several clusters.
func (p Producer) SourceOf(sliceLabels map[string]string) Producer {
	return Producer{Controller: p.Controller, Source: cmp.Or(sliceLabels[LabelSourceCluster], p.Source)}
}
