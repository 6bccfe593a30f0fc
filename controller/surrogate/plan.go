package surrogate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

const twinSuffix = "-fb"

// These are the labels of the surrogatesvc controller, on which its users select.
const (
	labelPrefix        = "surrogatesvc.nect.com/"
	labelOrigin        = labelPrefix + "origin"
	labelLabel         = labelPrefix + "label"
	labelValue         = labelPrefix + "value"
	labelFallbackFor   = labelPrefix + "fallback-for"
	labelOriginVersion = labelPrefix + "origin-resource-version"
)

// These annotations store our state on a surrogate.
const (
	// annotationState records a twin's state. The selector shows the state too, but someone
	// else may have changed it.
	annotationState = meta.Prefix + "surrogate-state"
	// annotationTag is the --surrogate-tag under which the origin was chosen.
	annotationTag = meta.Prefix + "surrogate-tag"
)

// state is which Pods a twin selects.
type state string

const (
	stateSubset   state = "subset"
	stateFallback state = "fallback"
)

// planner decides what the surrogates of an origin look like.
type planner struct {
	label        string
	suffixes     []suffix
	tag          string
	minReady     int
	recoverAfter time.Duration
}

// input is what is cached about one origin and its namespace.
type input struct {
	// origin is nil if there is no such Service.
	origin *corev1.Service
	// owned are its surrogates, as of our latest write.
	owned []*corev1.Service
	// service returns the Service of a name, whoever made it, or nil.
	service   func(name string) *corev1.Service
	readiness func(name string) readiness
}

func (p planner) plan(in input, now time.Time) plan.Plan {
	if !p.chooses(in.origin) || in.origin.DeletionTimestamp != nil || whyIneligible(in.origin) != nil {
		return p.gone(in)
	}
	subsets, problems := p.subsets(in.origin, in.owned)
	minReady, invalid := p.minReadyOf(in.origin)
	planned := plan.Plan{Verdict: plan.Want, Problems: append(problems, invalid...)}
	planned.RecordEventsOn(in.origin)
	for _, s := range subsets {
		next, returnAt := p.decide(in, s, minReady, now)
		planned.Services = append(planned.Services, p.surrogate(in.origin, s, s.strict), p.twin(in.origin, s, next))
		planned.WakeAt = kube.Earliest(planned.WakeAt, returnAt)
		if next == stateFallback && !p.contradicts(in.origin, s) {
			planned.AddNote(fmt.Sprintf("%s selects all Pods until %s has had %d ready for %s",
				s.twin(), s.strict, minReady, p.recoverAfter))
		}
	}
	if len(planned.Services) > 0 {
		first := &planned.Services[0]
		for _, s := range p.replaced(in, subsets) {
			next, returnAt := p.decide(in, s, minReady, now)
			first.Replaces = append(first.Replaces, p.surrogate(in.origin, s, s.strict), p.twin(in.origin, s, next))
			planned.WakeAt = kube.Earliest(planned.WakeAt, returnAt)
		}
	}
	return planned
}

// gone removes an origin's surrogates. The guard may hold that only if a mistyped
// --surrogate-tag could be the cause. The surrogates of a deleted origin go at once, since
// the garbage collector would delete them anyway.
func (p planner) gone(in input) plan.Plan {
	planned := plan.Plan{Verdict: plan.Gone, BypassRemovalGuard: true}
	switch {
	case in.origin == nil || in.origin.DeletionTimestamp != nil:
	case !p.chooses(in.origin):
		planned.BypassRemovalGuard = !slices.ContainsFunc(in.owned, func(svc *corev1.Service) bool {
			return svc.Annotations[annotationTag] != p.tag
		})
	case p.tag != "":
		problem := meta.ProblemOf(reasonIneligible, whyIneligible(in.origin)).
			Prefixf("the Service has the tag %s but gets no surrogates", p.tag)
		planned.AddProblems(problem)
		planned.RecordEventsOn(in.origin)
	}
	return planned
}

// decide returns a twin's next state. If the twin waits to return to its subset, returnAt
// is when it will.
func (p planner) decide(in input, s subset, minReady int, now time.Time) (_ state, returnAt time.Time) {
	if p.contradicts(in.origin, s) {
		return stateFallback, time.Time{}
	}
	if _, taken := p.existingSurrogate(in, s.strict); taken {
		// Without our strict Service, we would never learn that the subset has failed.
		return stateFallback, time.Time{}
	}
	twin, _ := p.existingSurrogate(in, s.twin())
	present := p.stateOf(twin)
	switch ready := in.readiness(s.strict); {
	case !ready.known:
		return present, time.Time{}
	case len(ready.since) < minReady:
		return stateFallback, time.Time{}
	case twin != nil && present == stateFallback:
		if at := ready.since[minReady-1].Add(p.recoverAfter); now.Before(at) {
			return stateFallback, at
		}
	}
	return stateSubset, time.Time{}
}

// existingSurrogate returns the origin's surrogate of a name, be it ours or one to
// adopt. taken is true if some other Service has the name.
func (p planner) existingSurrogate(in input, name string) (_ *corev1.Service, taken bool) {
	if svc := meta.FindService(in.owned, plan.Key{Namespace: in.origin.Namespace, Name: name}); svc != nil {
		return svc, false
	}
	svc := in.service(name)
	if svc != nil && labels.SelectorFromValidatedSet(p.ownerLabels(in.origin)).Matches(labels.Set(svc.Labels)) {
		return svc, false
	}
	return nil, svc != nil
}

// stateOf returns a twin's state. A twin that doesn't exist yet starts by selecting all
// Pods, which never drops a request.
func (p planner) stateOf(twin *corev1.Service) state {
	if twin == nil {
		return stateFallback
	}
	if recorded := state(twin.Annotations[annotationState]); recorded == stateSubset || recorded == stateFallback {
		return recorded
	}
	if labels.Set(twin.Spec.Selector).Has(p.label) {
		return stateSubset
	}
	return stateFallback
}

var notAlphanumeric = regexp.MustCompile(`[^a-zA-Z0-9]+`)

// ownerLabels are the labels that say whose surrogate a Service is.
func (p planner) ownerLabels(origin *corev1.Service) labels.Set {
	return labels.Set{
		labelOrigin: origin.Name, labelLabel: meta.FitName(notAlphanumeric.ReplaceAllString(p.label, "_")),
	}
}

// surrogate returns a copy of the origin that selects only a subset.
func (p planner) surrogate(origin *corev1.Service, s subset, name string) meta.DesiredService {
	copyable := func(key string) bool { return !strings.HasPrefix(key, labelPrefix) }
	ownerLabels := p.ownerLabels(origin)
	svc := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       origin.Namespace,
			Name:            name,
			Labels:          labels.Merge(plan.CopyKeys(origin.Labels, copyable), ownerLabels),
			Annotations:     plan.CopyKeys(origin.Annotations, copyable),
			OwnerReferences: []metav1.OwnerReference{meta.OwnerReference(origin)},
		},
		Spec: plan.ImportSpec(origin),
	}
	svc.Labels[labelValue] = s.value
	if p.tag != "" {
		svc.Annotations[annotationTag] = p.tag
	}
	// Unlike an import, a surrogate has local Pods, so all policies carry over.
	svc.Spec.Selector = labels.Merge(origin.Spec.Selector, labels.Set{p.label: s.value})
	svc.Spec.IPFamilyPolicy = origin.Spec.IPFamilyPolicy
	svc.Spec.InternalTrafficPolicy = origin.Spec.InternalTrafficPolicy
	svc.Spec.TrafficDistribution = origin.Spec.TrafficDistribution
	svc.Spec.PublishNotReadyAddresses = origin.Spec.PublishNotReadyAddresses
	return meta.DesiredService{
		Service: svc, AdoptLabels: ownerLabels,
		PassiveLabels: map[string]string{labelOriginVersion: origin.ResourceVersion},
	}
}

func (p planner) twin(origin *corev1.Service, s subset, next state) meta.DesiredService {
	twin := p.surrogate(origin, s, s.twin())
	twin.Requires = s.strict
	twin.Service.Labels[labelFallbackFor] = s.strict
	twin.Service.Annotations[annotationState] = string(next)
	if next == stateFallback {
		twin.Service.Spec.Selector = origin.Spec.Selector
	}
	return twin
}
