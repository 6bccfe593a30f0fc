package meta

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// A drain is stored in Services, because every reader of a cluster may already watch those.
const (
	// AnnotationDrain takes a Service out of the merged and in-place Services of all readers.
	AnnotationDrain = Prefix + "drain"
	// AnnotationDrainSources is on a reader's DrainMarker, and applies to that reader alone. It lists
	// sources, as in "east", and single Services of the marker's namespace, as in "east/web".
	AnnotationDrainSources = Prefix + "drain-sources"
	// DrainMarker names a Service whose annotations apply to its whole namespace.
	DrainMarker = "svcbridge-drain"
	// AnnotationDrained is on a reader's slices of a drained Service.
	AnnotationDrained = Prefix + "drained"
	// AnnotationDrainedBy is beside it, and has the drains that apply, in JSON.
	AnnotationDrainedBy = Prefix + "drained-by"
)

// These are the values of AnnotationDrained.
const (
	DrainDone = "done"
	// DrainKept means that the slice still takes traffic, as no other cluster could.
	DrainKept = "kept"
)

// ClusterDrainMarker is the DrainMarker that applies to its whole cluster. Its namespace
// exists everywhere, and only administrators may write to it.
var ClusterDrainMarker = cache.NewObjectName(metav1.NamespacePublic, DrainMarker)

// IsDrained reads the AnnotationDrain of a Service, which may be nil. valid is false for a
// value that is neither true nor false, which drains nothing.
func IsDrained(svc *corev1.Service) (drained, valid bool) {
	if svc == nil || !metav1.HasAnnotation(svc.ObjectMeta, AnnotationDrain) {
		return false, true
	}
	drained, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(svc.Annotations[AnnotationDrain])))
	return drained, err == nil
}
