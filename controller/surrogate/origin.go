package surrogate

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file decides which Services are origins, and what each one asks for.

// Users put these annotations on an origin.
const (
	annotationSuffixes = meta.Prefix + "surrogate-suffixes"
	annotationMinReady = meta.Prefix + "surrogate-min-ready"
)

const (
	reasonIneligible    = "Ineligible"
	reasonContradiction = "SelectorContradicted"
)

// subset is the Pods of an origin that have one value of the label.
type subset struct {
	value string
	// strict is the name of the Service that selects only them.
	strict string
}

func (s subset) twin() string { return meta.FitName(s.strict + twinSuffix) }

// chooses reports whether the flags pick a Service, which may be nil. It can
// still be ineligible.
func (p planner) chooses(svc *corev1.Service) bool {
	if svc == nil || meta.IsGenerated(svc) || metav1.HasLabel(svc.ObjectMeta, labelOrigin) {
		return false
	}
	if p.tag == "" {
		return !strings.HasPrefix(svc.Namespace, "kube-")
	}
	return metav1.HasLabel(svc.ObjectMeta, p.tag) || metav1.HasAnnotation(svc.ObjectMeta, p.tag)
}

// whyIneligible says why a Service can't be an origin, or is nil if it can.
func whyIneligible(svc *corev1.Service) error {
	switch {
	case svc.Spec.Type != corev1.ServiceTypeClusterIP:
		return kube.Errorf("its type is %s", svc.Spec.Type).
			WithFix("tag a ClusterIP Service with the same selector instead")
	case len(svc.Spec.Selector) == 0:
		return kube.Errorf("it has no selector to narrow").WithFix("give it one, or remove the tag")
	}
	return nil
}

// subsets returns the subsets that an origin asks for and can have.
func (p planner) subsets(origin *corev1.Service, owned []*corev1.Service) (subsets []subset, problems []meta.Problem) {
	suffixes := p.suffixes
	if text, set := origin.Annotations[annotationSuffixes]; set {
		var err error
		if suffixes, err = parseSuffixes(text); err != nil {
			// Holding the plan instead would stop the twins from falling back.
			subsets = subsetsOf(owned)
			problems = append(problems, meta.ProblemOf(meta.ReasonInvalid, err).
				Prefixf("the annotation %s is ignored, and the present surrogates stay", annotationSuffixes))
		}
	}
	for _, s := range suffixes {
		subsets = append(subsets, subset{s.value, meta.FitName(origin.Name + "-" + s.text)})
	}
	return slices.DeleteFunc(subsets, func(s subset) bool {
		if !p.contradicts(origin, s) {
			return false
		}
		// A pair that exists has clients, whom a change of selector must not cut off.
		exists := slices.ContainsFunc(owned, func(svc *corev1.Service) bool {
			return svc.Name == s.strict || svc.Name == s.twin()
		})
		outcome := s.strict + " is not made"
		if exists {
			outcome = s.twin() + " stays in fallback"
		}
		problems = append(problems, meta.Problemf(reasonContradiction,
			"%s, as the Service selects %s=%s and so has no Pod with %[2]s=%[4]s",
			outcome, p.label, origin.Spec.Selector[p.label], s.value).
			WithFix("widen the selector, or leave the value out with the annotation %s", annotationSuffixes))
		return !exists
	}), problems
}

func (p planner) contradicts(origin *corev1.Service, s subset) bool {
	selected, pinned := origin.Spec.Selector[p.label]
	return pinned && selected != s.value
}

// replaced returns the subsets that still have surrogates and are no longer
// wanted. Those of an earlier --surrogate-label can't be planned, and are left out.
func (p planner) replaced(in input, wanted []subset) []subset {
	label := p.ownerLabels(in.origin)[labelLabel]
	owned := slices.DeleteFunc(slices.Clone(in.owned), func(svc *corev1.Service) bool {
		return svc.Labels[labelLabel] != label
	})
	return slices.DeleteFunc(subsetsOf(owned), func(old subset) bool {
		return slices.ContainsFunc(wanted, func(s subset) bool { return s.strict == old.strict })
	})
}

// subsetsOf returns the subsets that some surrogates stand for.
func subsetsOf(surrogates []*corev1.Service) []subset {
	var subsets []subset
	for _, svc := range surrogates {
		s := subset{svc.Labels[labelValue], svc.Name}
		if strict, isTwin := svc.Labels[labelFallbackFor]; isTwin {
			s.strict = strict
		}
		if s.value != "" {
			subsets = append(subsets, s)
		}
	}
	slices.SortFunc(subsets, func(a, b subset) int { return strings.Compare(a.strict, b.strict) })
	return slices.CompactFunc(subsets, func(a, b subset) bool { return a.strict == b.strict })
}

func (p planner) minReadyOf(origin *corev1.Service) (int, []meta.Problem) {
	text, set := origin.Annotations[annotationMinReady]
	if !set {
		return p.minReady, nil
	}
	if n, err := strconv.Atoi(strings.TrimSpace(text)); err == nil && n > 0 {
		return n, nil
	}
	return p.minReady, []meta.Problem{
		meta.Invalidf("the annotation %s is %.80q, so %d is used", annotationMinReady, text, p.minReady).
			WithFix("write a whole number from 1"),
	}
}
