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

// This file is the exporter's planner. It turns one entry into its Services.

const (
	exposedSuffix = "-exposed"
	// annotationDefinition stores on a Service the derived definition that it was made from. If
	// the ConfigMap is lost while the annotations are invalid, the entry is restored from it.
	annotationDefinition = meta.Prefix + "definition"
	reasonTarget         = "TargetUnusable"
	reasonTLS            = "TLSUnsupported"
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
	copiers   meta.Copiers
	// owned are the address's Services, as of our latest write.
	owned []*corev1.Service
	// annotated returns the annotated objects that name the address.
	annotated func() []*object
	object    objectLookup
	service   serviceLookup
	slices    func(service plan.Key) (_ []*discoveryv1.EndpointSlice, loaded bool)
}

func (p planner) plan() plan.Plan {
	switch {
	case p.entry == nil && p.entryWillReturn():
		return plan.Plan{
			Verdict: plan.Skip, Notes: []string{"waiting for its entry in the ConfigMap " + p.configMap.Name},
		}
	case p.entry == nil || !p.entry.IsLocal():
		return plan.Plan{Verdict: plan.Gone}
	case p.entry.err != nil:
		problem := meta.ProblemOf(meta.ReasonInvalid, p.entry.err).Prefixf("the entry %q can't be used", p.key.Name)
		return plan.Plan{Verdict: plan.Skip, Problems: []meta.Problem{problem.On(p.configMap)}}
	}

	b := &builder{planner: p, main: p.exported()}
	switch targets := p.entry.Backends(); {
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

// entryWillReturn reports whether the definer is going to restore a missing entry. Deleting the
// entry's Service meanwhile would change its ClusterIP.
func (p planner) entryWillReturn() bool {
	isValid := func(o *object) bool {
		_, err := o.toDefinition(p.service)
		return err == nil
	}
	for _, svc := range p.owned {
		for _, t := range storedDefinition(svc).Targets {
			if o := p.object(t.Kind, p.named(t.Name)); o.isAnnotated() && !isValid(o) {
				return true
			}
		}
	}
	return len(p.owned) > 0 && slices.ContainsFunc(p.annotated(), isValid)
}

// storedDefinition returns the definition in a Service's annotationDefinition, or an empty one.
func storedDefinition(svc *corev1.Service) definition.Definition {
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

// exported returns the definition's Service. The builder adds its selector or its slices.
func (p planner) exported() *corev1.Service {
	svc := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: p.key.Namespace, Name: p.key.Name, Labels: map[string]string{meta.LabelExport: "true"},
		},
		Spec: corev1.ServiceSpec{
			Ports: p.entry.ServicePorts(definition.PortMap{}), IPFamilies: p.families(),
			PublishNotReadyAddresses: p.entry.PublishNotReadyAddresses,
		},
	}
	if p.needsSuffix() {
		svc.Name = suffixedName(p.key.Name)
		metav1.SetMetaDataAnnotation(&svc.ObjectMeta, meta.AnnotationExportAs, p.key.Name)
	}
	if def := p.entry.Definition; def.Origin == definition.OriginAnnotation {
		if def.Headless != nil {
			def.Headless = &definition.Headless{Name: def.Headless.Name} // Without the size, scaling causes no write.
		}
		metav1.SetMetaDataAnnotation(&svc.ObjectMeta, annotationDefinition, def.Encode())
	}
	return svc
}

func suffixedName(address string) string { return meta.FitName(address + exposedSuffix) }

// needsSuffix reports whether the Service must be named <address>-exposed. That is so when the
// address is the name of the annotated Service, of a target Service or of a StatefulSet's
// governing Service.
func (p planner) needsSuffix() bool {
	// Keep the suffix while a user's Service has the name, even if the cause is gone, as when the
	// StatefulSet was deleted.
	if p.ownedService(suffixedName(p.key.Name)) != nil && p.isNameTaken() {
		return true
	}
	return slices.ContainsFunc(p.entry.Targets, func(t definition.Target) bool {
		return t.Kind == kindService && t.Name == p.key.Name ||
			t.Service != "" && t.ServiceKey(p.key.Namespace) == p.key
	}) || slices.ContainsFunc(p.entry.statefulSets(), func(t definition.Target) bool {
		set := p.object(kindStatefulSet, p.named(t.Name))
		if set == nil {
			// The StatefulSet may come later with a governing Service of this name, so leave the name free.
			return p.entry.Headless != nil && p.ownedService(p.key.Name) == nil
		}
		return set.serviceName == p.key.Name
	})
}

func (p planner) isNameTaken() bool {
	svc := p.service(p.key)
	return svc != nil && !meta.IsGenerated(svc)
}

// families returns the IP families of the user's Service, if that is the definition's only target.
// Otherwise it returns nil, which means the cluster's default.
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
	// A headless Service without a selector lists both families even in a single-stack cluster.
	if svc == nil || meta.IsHeadless(svc) && len(svc.Spec.Selector) == 0 {
		return nil
	}
	return svc.Spec.IPFamilies
}

// statefulSets returns a target for each StatefulSet behind a definition.
func (e *entry) statefulSets() []definition.Target {
	targets := slices.DeleteFunc(e.Backends(), func(t definition.Target) bool { return t.Kind != kindStatefulSet })
	if h := e.Headless; h != nil &&
		!slices.ContainsFunc(targets, func(t definition.Target) bool { return t.Name == h.Name }) {
		targets = append(targets, definition.Target{Name: h.Name, Kind: kindStatefulSet, PortMap: h.PortMap})
	}
	return targets
}

// targetID identifies a target within its definition, whatever the order of the targets.
func targetID(t definition.Target) string {
	return fmt.Sprintf("%08x",
		crc32.ChecksumIEEE(fmt.Append(nil, t.Kind, "/", t.Name, "/", t.Selector, "/", t.Service, "/", t.Namespace)))
}

func (e *entry) helperName(t definition.Target) string {
	return meta.FitName(e.Address + "-pods-" + targetID(t))
}

// sources returns the Services that the plan for a usable entry may look at.
func (e *entry) sources(key plan.Key, object objectLookup) []plan.Key {
	named := func(name string) plan.Key { return plan.Key{Namespace: key.Namespace, Name: name} }
	sources := []plan.Key{key, named(suffixedName(key.Name))}
	for _, t := range e.statefulSets() {
		if set := object(kindStatefulSet, named(t.Name)); set != nil && e.Headless != nil {
			sources = append(sources, named(set.serviceName))
		}
	}
	for _, t := range e.Targets {
		if t.Service != "" {
			sources = append(sources, t.ServiceKey(key.Namespace))
			continue
		}
		if !t.IngressOnly {
			sources = append(sources, named(e.helperName(t)))
		}
		if t.Kind == kindService {
			sources = append(sources, named(t.Name))
		}
	}
	return sources
}

func sameSelector(svc *corev1.Service, t definition.Target) bool {
	return svc != nil && labels.Equals(svc.Spec.Selector, t.Pods())
}
