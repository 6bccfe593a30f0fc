package mirror

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// planner decides what the mirrors of one remote look like.
type planner struct {
	remote string
	prefix string
	// namespace, if set, is the one namespace for all mirrors.
	namespace string
	allowed   []netip.Prefix

	excluded, copyLabels, copyAnnotations func(string) bool

	// remoteDomains are the cluster domains that the remote's Services may be named under.
	// If domainDeclared is true, it holds only the one from --mirror-remote-domain.
	// Otherwise it holds guesses.
	remoteDomains  []string
	domainDeclared bool
	localDomain    string
	// mirrorOf returns the name of a remote Service's mirror, if it has one.
	mirrorOf func(plan.Key) (plan.Key, bool)
}

// takes reports whether a selected Service, which may be nil, is mirrored.
func (p planner) takes(source *corev1.Service) bool {
	return source != nil && !p.excluded(source.Namespace)
}

func exportedName(source *corev1.Service) string {
	return cmp.Or(source.Annotations[meta.AnnotationExportAs], source.Name)
}

func (p planner) mirrorName(source *corev1.Service) plan.Key {
	if p.namespace != "" {
		return plan.Key{Namespace: p.namespace, Name: meta.FlatName(p.prefix, source.Namespace, exportedName(source))}
	}
	return plan.Key{Namespace: source.Namespace, Name: meta.FitName(exportedName(source) + "-" + p.remote)}
}

func (p planner) plan(source *corev1.Service, sourceSlices []*discoveryv1.EndpointSlice, loaded bool) plan.Plan {
	if source == nil {
		return plan.Plan{Verdict: plan.Gone}
	}
	if !p.takes(source) {
		return plan.Plan{Verdict: plan.Gone, Problems: []meta.Problem{meta.Problemf("NamespaceExcluded",
			"the namespace %q is never mirrored; take it out of --mirror-exclude-namespaces, or stop exporting the Service", source.Namespace)}}
	}
	if !loaded {
		return plan.Plan{Verdict: plan.Skip}
	}
	spec, possible := plan.ImportSpec(source), true
	if spec.Type == corev1.ServiceTypeExternalName {
		spec.ExternalName, possible = p.externalName(source)
	}
	if !possible {
		return p.planWithoutTarget(source)
	}
	if name := exportedName(source); len(validation.IsDNS1123Label(name)) > 0 {
		return plan.Plan{Verdict: plan.Skip, Problems: []meta.Problem{meta.Problemf(plan.ReasonInvalid,
			"the annotation %s is %.80q, which can't name a Service; use at most 63 of a-z, 0-9 and inner dashes", meta.AnnotationExportAs, name)}}
	}

	mirrorLabels := map[string]string{meta.LabelMirrored: "true", meta.LabelMirrorPrefix: p.prefix}
	name := p.mirrorName(source)
	mirror := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   name.Namespace,
			Name:        name.Name,
			Labels:      labels.Merge(plan.CopyKeys(source.Labels, p.copyLabels), mirrorLabels),
			Annotations: plan.CopyKeys(source.Annotations, p.copyAnnotations),
		},
		Spec: spec,
	}
	own, others := meta.OwnSlices(p.remote, sourceSlices)
	copies, problems := plan.CopySlices(p.remote, own, p.allowed)
	planned := plan.Plan{
		Verdict:  plan.Want,
		Services: []meta.DesiredService{{Service: mirror, Slices: copies, AdoptLabels: mirrorLabels}},
		Problems: problems,
		Note:     p.domainNote(source),
	}
	if len(others) > 0 {
		// We can't know what a remote calls itself, so these may be its own after all.
		message := fmt.Sprintf("left out the slices whose label %s is %s; if that is the own name of %s, call the remote so",
			meta.LabelSourceCluster, kube.Sample(others), p.remote)
		if slices.ContainsFunc(own, func(slice *discoveryv1.EndpointSlice) bool { return len(slice.Endpoints) > 0 }) {
			planned.Note = message
		} else {
			planned.Problems = append(planned.Problems, meta.Problem{Reason: meta.ReasonAddressDropped, Message: message})
		}
	}
	return planned
}
