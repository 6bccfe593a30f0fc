package expose

import (
	"fmt"
	"hash/crc32"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/expose/definition"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file plans the second step: from one entry to its Services.

const (
	exposedSuffix = "-exposed"
	// annotationDefinition holds the derived definition that a Service was made
	// from. It is the last good one if the ConfigMap is lost.
	annotationDefinition = meta.Prefix + "definition"
	reasonTarget         = "TargetUnusable"
)

// entry is one value in a ConfigMap.
type entry struct {
	text string
	definition.Definition
	// err says why the entry can't be served.
	err error
}

func newEntry(key plan.Key, text string) *entry {
	def, err := definition.Decode(text)
	if err == nil && def.IsLocal() {
		err = def.Check(key)
	}
	return &entry{text, def, err}
}

// planner holds what is cached about one address.
type planner struct {
	key plan.Key
	// entry is nil if the ConfigMap has none for the address.
	entry     *entry
	configMap corev1.ObjectReference
	// owned are the address's Services, as of our latest write.
	owned []*corev1.Service
	// claimants returns the annotated objects that name the address.
	claimants func() []*object
	object    objectLookup
	service   serviceLookup
	slices    func(service plan.Key) (_ []*discoveryv1.EndpointSlice, loaded bool)
}

func (p planner) plan() plan.Plan {
	switch {
	case p.entry == nil && p.isAwaited():
		return plan.Plan{Verdict: plan.Skip, Note: "waiting for its entry in the ConfigMap " + p.configMap.Name}
	case p.entry == nil || !p.entry.IsLocal():
		return plan.Plan{Verdict: plan.Gone}
	case p.entry.err != nil:
		problem := meta.Problemf(plan.ReasonInvalid, "the entry %q can't be used: %v", p.key.Name, p.entry.err)
		return plan.Plan{Verdict: plan.Skip, Problems: []meta.Problem{problem.On(p.configMap)}}
	}

	b := &builder{planner: p, main: p.exported()}
	switch targets := p.entry.Targets; {
	case p.entry.Headless != nil:
		b.main.Spec.ClusterIP = corev1.ClusterIPNone
		for _, t := range p.entry.statefulSets() {
			b.copyStatefulSet(t)
		}
	case len(targets) == 1 && targets[0].Selector != "":
		b.selectPods(targets[0])
	default:
		for _, t := range targets {
			b.copyTarget(t)
		}
	}
	return b.finish()
}

// isAwaited reports whether the first step is going to put a missing entry
// back. Deleting its Service meanwhile would change the ClusterIP.
func (p planner) isAwaited() bool {
	isValid := func(o *object) bool {
		_, err := o.claim(p.service)
		return err == nil
	}
	for _, svc := range p.owned {
		for _, t := range servedBy(svc).Targets {
			if o := p.object(t.Kind, p.named(t.Name)); o.isAnnotated() && !isValid(o) {
				return true
			}
		}
	}
	return len(p.owned) > 0 && slices.ContainsFunc(p.claimants(), isValid)
}

// servedBy returns the derived definition of a generated Service, or an empty one.
func servedBy(svc *corev1.Service) definition.Definition {
	if text := svc.Annotations[annotationDefinition]; text != "" {
		if def, err := definition.Decode(text); err == nil && def.Origin == definition.OriginAnnotation {
			return def
		}
	}
	return definition.Definition{}
}

func (p planner) named(name string) plan.Key {
	return plan.Key{Namespace: p.key.Namespace, Name: name}
}

func (p planner) ownedService(name string) *corev1.Service {
	return meta.FindService(p.owned, p.named(name))
}

// exported returns the definition's Service, as yet without endpoints.
func (p planner) exported() *corev1.Service {
	svc := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.key.Namespace, Name: p.key.Name, Labels: map[string]string{meta.LabelExport: "true"}},
		Spec:       corev1.ServiceSpec{Ports: p.entry.ServicePorts(definition.PortMap{}), IPFamilies: p.families()},
	}
	if p.stepsAside() {
		svc.Name = asideName(p.key.Name)
		metav1.SetMetaDataAnnotation(&svc.ObjectMeta, meta.AnnotationExportAs, p.key.Name)
	}
	if def := p.entry.Definition; def.Origin == definition.OriginAnnotation {
		if def.Headless != nil {
			def.Headless = &definition.Headless{Name: def.Headless.Name} // or scaling would write the Service
		}
		metav1.SetMetaDataAnnotation(&svc.ObjectMeta, annotationDefinition, def.Encode())
	}
	return svc
}

func asideName(address string) string { return meta.FitName(address + exposedSuffix) }

// stepsAside reports whether the address is the name of a user's Service that
// the definition stands for.
func (p planner) stepsAside() bool {
	// The reason may go before the user's Service does, as with a deleted StatefulSet.
	if p.ownedService(asideName(p.key.Name)) != nil && p.isNameTaken() {
		return true
	}
	return slices.ContainsFunc(p.entry.Targets, func(t definition.Target) bool {
		return t.Kind == kindService && t.Name == p.key.Name || t.Service != "" && t.ServiceKey(p.key.Namespace) == p.key
	}) || slices.ContainsFunc(p.entry.statefulSets(), func(t definition.Target) bool {
		set := p.object(kindStatefulSet, p.named(t.Name))
		if set == nil { // it may come with a governing Service of this name, which must be free then
			return p.entry.Headless != nil && p.ownedService(p.key.Name) == nil
		}
		return set.governing == p.key.Name
	})
}

func (p planner) isNameTaken() bool {
	svc := p.service(p.key)
	return svc != nil && !meta.IsGenerated(svc)
}

// families returns those of the one Service that a definition stands for. For
// any other it returns nil, which takes the cluster's default.
func (p planner) families() []corev1.IPFamily {
	if len(p.entry.Targets) != 1 {
		return nil
	}
	var svc *corev1.Service
	if t := p.entry.Targets[0]; t.Service != "" {
		svc, _ = targetService(t.ServiceKey(p.key.Namespace), p.key.Namespace, p.service)
	} else if t.Kind == kindService {
		svc = p.service(p.named(t.Name))
	}
	// One that is headless and has no selector claims both, whatever it has.
	if svc == nil || meta.IsHeadless(svc) && len(svc.Spec.Selector) == 0 {
		return nil
	}
	return svc.Spec.IPFamilies
}

// statefulSets returns a target for each StatefulSet behind a definition.
func (e *entry) statefulSets() []definition.Target {
	targets := slices.DeleteFunc(slices.Clone(e.Targets), func(t definition.Target) bool { return t.Kind != kindStatefulSet })
	if h := e.Headless; h != nil && !slices.ContainsFunc(targets, func(t definition.Target) bool { return t.Name == h.Name }) {
		targets = append(targets, definition.Target{Name: h.Name, Kind: kindStatefulSet, PortMap: h.PortMap})
	}
	return targets
}

// id tells a target from the definition's others, whatever their order.
func targetID(t definition.Target) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(fmt.Append(nil, t.Kind, "/", t.Name, "/", t.Selector, "/", t.Service, "/", t.Namespace)))
}

func (e *entry) helperName(t definition.Target) string {
	return meta.FitName(e.Address + "-pods-" + targetID(t))
}

// sources returns the Services that the plan for a usable entry may look at.
func (e *entry) sources(key plan.Key, object objectLookup) []plan.Key {
	named := func(name string) plan.Key { return plan.Key{Namespace: key.Namespace, Name: name} }
	sources := []plan.Key{key, named(asideName(key.Name))}
	for _, t := range e.statefulSets() {
		if set := object(kindStatefulSet, named(t.Name)); set != nil && e.Headless != nil {
			sources = append(sources, named(set.governing))
		}
	}
	for _, t := range e.Targets {
		if t.Service != "" {
			sources = append(sources, t.ServiceKey(key.Namespace))
			continue
		}
		sources = append(sources, named(e.helperName(t)))
		if t.Kind == kindService {
			sources = append(sources, named(t.Name))
		}
	}
	return sources
}

func sameSelector(svc *corev1.Service, t definition.Target) bool {
	return svc != nil && labels.Equals(svc.Spec.Selector, t.Pods())
}
