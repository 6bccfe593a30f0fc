package mirror

import (
	"cmp"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/kube"
)

// planner decides what the mirrors of one remote look like.
type planner struct {
	remote string
	prefix string
	// namespace takes all mirrors, if set.
	namespace string
	allowed   []netip.Prefix

	excluded, copyLabels, copyAnnotations func(string) bool
}

// takes reports whether a selected Service, which may be nil, is mirrored.
func (p planner) takes(source *corev1.Service) bool {
	return source != nil && !p.excluded(source.Namespace)
}

func (p planner) plan(source *corev1.Service, sourceSlices []*discoveryv1.EndpointSlice, loaded bool) controller.Plan {
	if source == nil {
		return controller.Plan{Verdict: controller.Gone}
	}
	if !p.takes(source) {
		return controller.Plan{Verdict: controller.Gone, Problems: []kube.Problem{kube.Problemf("NamespaceExcluded",
			"the namespace %q is never mirrored; take it out of --mirror-exclude-namespaces, or stop exporting the Service", source.Namespace)}}
	}
	if !loaded {
		return controller.Plan{Verdict: controller.Hold}
	}
	name := cmp.Or(source.Annotations[kube.AnnotationExportAs], source.Name)
	if len(validation.IsDNS1123Label(name)) > 0 {
		return controller.Plan{Verdict: controller.Hold, Problems: []kube.Problem{kube.Problemf(controller.ReasonInvalid,
			"the annotation %s is %.80q, which can't name a Service; use at most 63 of a-z, 0-9 and inner dashes", kube.AnnotationExportAs, name)}}
	}

	marks := map[string]string{kube.LabelMirrored: "true", kube.LabelMirrorPrefix: p.prefix}
	mirror := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   source.Namespace,
			Name:        kube.FitName(name + "-" + p.remote),
			Labels:      labels.Merge(controller.CopyKeys(source.Labels, p.copyLabels), marks),
			Annotations: controller.CopyKeys(source.Annotations, p.copyAnnotations),
		},
		Spec: controller.ImportSpec(source),
	}
	if p.namespace != "" {
		mirror.Namespace, mirror.Name = p.namespace, kube.FlatName(p.prefix, source.Namespace, name)
	}
	copies, problems := controller.CopySlices(p.remote, sourceSlices, p.allowed)
	return controller.Plan{
		Verdict:  controller.Want,
		Services: []kube.Wanted{{Service: mirror, Slices: copies, Predecessor: marks}},
		Problems: problems,
	}
}
