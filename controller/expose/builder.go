package expose

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/expose/definition"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// builder collects the endpoints of a definition's Service from each target in turn.
type builder struct {
	planner
	main     *corev1.Service
	copies   []meta.DesiredSlice
	helpers  []meta.DesiredService
	problems []meta.Problem
	// slicesMissing is true if the slices of some target have not been fetched yet.
	slicesMissing bool
	done          []string
}

func (b *builder) finish() plan.Plan {
	if b.slicesMissing {
		return plan.Plan{Verdict: plan.Skip}
	}
	if b.entry.TLS != (definition.TLS{}) {
		b.problems = append(b.problems,
			meta.Problemf(reasonTLS,
				"%q asks for TLS, but svcbridge terminates none and traffic reaches the Pods as the client sent it",
				b.key.Name).
				WithFix(
					"let the Pods and clients handle TLS, then remove the TLS annotations or the entry's TLS fields").
				On(b.configMap))
	}
	main := meta.DesiredService{Service: b.main, Slices: b.copies}
	if b.main.Name == b.key.Name {
		main.ConflictFix = "choose another address, or put the annotation on that Service instead"
	}
	var notes []string
	for _, t := range b.entry.Targets {
		if svc := b.service(b.named(t.Name)); t.Kind == kindService && svc != nil && selectsRouter(svc.Spec.Selector) {
			notes = append(notes,
				fmt.Sprintf(
					"the Service %s still sends its own clients to Skupper's router; before you remove that, %s",
					t.Name, fixRouter))
		}
	}
	return plan.Plan{
		Verdict:  plan.Want,
		Services: append([]meta.DesiredService{main}, b.helpers...),
		Problems: b.problems,
		Notes:    notes,
	}
}

// selectPods gives the Service the target's selector, so that Kubernetes keeps its endpoints. If a
// helper Service is left from a time with several targets, its endpoints are still copied until
// Kubernetes has made a slice, so that traffic has no gap.
func (b *builder) selectPods(t definition.Target) {
	b.useSelector(t)
	if b.ownedService(b.entry.helperName(t)) == nil {
		return
	}
	hasNativeSlice := slices.ContainsFunc(b.slicesOf(b.named(b.main.Name)),
		func(slice *discoveryv1.EndpointSlice) bool {
			return slice.Labels[discoveryv1.LabelManagedBy] != meta.SliceManager
		})
	if !hasNativeSlice || !sameSelector(b.ownedService(b.main.Name), t) {
		b.copyPods(t)
	}
}

func (b *builder) useSelector(t definition.Target) {
	b.main.Spec.Selector, b.main.Spec.Ports = t.Pods(), b.entry.ServicePorts(t.PortMap)
}

// copyTarget copies a target's endpoints. That is needed when the target is a Service or one of
// several, since the Service's own selector can't express either.
func (b *builder) copyTarget(t definition.Target) {
	if slices.Contains(b.done, targetID(t)) {
		return
	}
	b.done = append(b.done, targetID(t))
	if t.Service != "" {
		b.copyService(t)
	} else if !b.copyPods(t) && sameSelector(b.ownedService(b.main.Name), t) {
		// The Service still has this target's selector, from when it was the only target. Keep the
		// selector until the helper Service has a slice to copy.
		b.useSelector(t)
	}
}

// copyPods plans a headless helper Service with the target's selector, and copies the slices that
// Kubernetes makes for it. It reports whether there was a slice to copy.
func (b *builder) copyPods(t definition.Target) bool {
	helper := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: b.key.Namespace, Name: b.entry.helperName(t)},
		Spec: corev1.ServiceSpec{
			ClusterIP: corev1.ClusterIPNone, Selector: t.Pods(), Ports: b.entry.ServicePorts(t.PortMap),
		},
	}
	helper.Spec.PublishNotReadyAddresses = b.entry.PublishNotReadyAddresses
	if main := b.ownedService(b.main.Name); main != nil && !meta.IsHeadless(main) {
		helper.Spec.IPFamilies = main.Spec.IPFamilies
	}
	b.helpers = append(b.helpers, meta.DesiredService{Service: helper, Requires: b.main.Name})
	if svc := b.service(b.named(helper.Name)); svc != nil && !meta.IsGenerated(svc) {
		return false // The writer reports that the name is taken.
	}
	copies := b.copiesOf(t, b.named(helper.Name))
	b.copies = append(b.copies, copies...)
	return len(copies) > 0
}

func (b *builder) copyService(t definition.Target) {
	name := t.ServiceKey(b.key.Namespace)
	svc, err := targetService(name, b.key.Namespace, b.service)
	if err == nil {
		err = b.checkNoLoop(svc)
	}
	if err == nil && selectsRouter(svc.Spec.Selector) {
		err = kube.Errorf("the target %s selects Skupper's router", name).
			WithFix("%s", fixRouter)
	}
	if err != nil {
		b.report(t, meta.ProblemOf(reasonTarget, err))
		return
	}
	sourceNames := b.matchPorts(t, svc)
	for _, slice := range b.copiesOf(t, name) {
		offered := slice.Ports
		slice.Ports = b.slicePorts(func(port int32) *int32 {
			sourceName, matched := sourceNames[port]
			if i := slices.IndexFunc(offered, func(p discoveryv1.EndpointPort) bool {
				return ptr.Deref(p.Name, "") == sourceName
			}); matched && i >= 0 {
				return offered[i].Port
			}
			return nil
		})
		b.copies = append(b.copies, slice)
	}
}

// checkNoLoop refuses a target Service whose endpoints are copies. Copies of copies could form a
// cycle, in which a dead endpoint would stay for ever.
func (b *builder) checkNoLoop(svc *corev1.Service) error {
	imported := !b.copiers.NotImported(labels.Everything()).Matches(labels.Set(svc.Labels))
	origin, _ := meta.OriginOf(svc)
	if imported || origin.Controller == name && (len(svc.Spec.Selector) == 0 || origin.Key == b.key) {
		return kube.Errorf("the target %s/%s only has copies of other endpoints", svc.Namespace, svc.Name).
			WithFix("name the Service that they come from")
	}
	return nil
}

// matchPorts maps each port of the definition to the name of the target Service's port.
func (b *builder) matchPorts(t definition.Target, svc *corev1.Service) map[int32]string {
	offered := portsFor(b.entry.Protocol, svc.Spec.Ports)
	names := map[int32]string{}
	for _, port := range b.entry.Ports {
		to := t.Lookup(port)
		match := findPort(offered, to)
		if i := slices.IndexFunc(offered,
			func(p corev1.ServicePort) bool { return p.TargetPort == to }); match == nil && i >= 0 {
			match = &offered[i]
		}
		if match == nil && len(offered) == 1 && len(b.entry.Ports) == 1 && to == intstr.FromInt32(port) {
			match = &offered[0] // Both sides have one port, so they must match.
		}
		if match == nil {
			b.report(t,
				meta.Problemf(reasonTarget, "the target %s/%s has no %s port %s",
					svc.Namespace, svc.Name, b.entry.Protocol.Transport(), to.String()).
					WithFix("write %d:PORT with one that it has", port))
			continue
		}
		names[port] = match.Name
	}
	return names
}

// copyStatefulSet copies the slices of the StatefulSet's governing Service, because only those
// have hostnames. That Service may select other Pods too, and may lack the ports, so the endpoints
// are filtered by hostname and the ports come from the definition.
func (b *builder) copyStatefulSet(t definition.Target) {
	set := b.object(kindStatefulSet, b.named(t.Name))
	if set == nil {
		b.report(t, meta.Problemf(reasonTarget, "the StatefulSet %s doesn't exist", t.Name).
			WithFix("create it, or remove the entry"))
		return
	}
	if b.service(b.named(set.serviceName)) == nil {
		b.report(t,
			meta.Problemf(reasonTarget,
				"the governing Service %q of the StatefulSet %s doesn't exist, so its Pods have no names",
				set.serviceName, t.Name).
				WithFix("create a headless Service for its serviceName"))
		return
	}
	for _, slice := range b.copiesOf(t, b.named(set.serviceName)) {
		slice.Ports = b.slicePorts(func(port int32) *int32 { return new(t.Number(port)) })
		slice.Endpoints = slices.DeleteFunc(slices.Clone(slice.Endpoints), func(e discoveryv1.Endpoint) bool {
			ordinal, ok := strings.CutPrefix(ptr.Deref(e.Hostname, ""), t.Name+"-")
			_, err := strconv.ParseUint(ordinal, 10, 32)
			return !ok || err != nil
		})
		b.copies = append(b.copies, slice)
	}
}

// slicePorts returns a slice's ports. It leaves out each port of the definition for which number
// returns nil.
func (b *builder) slicePorts(number func(port int32) *int32) []discoveryv1.EndpointPort {
	var ports []discoveryv1.EndpointPort
	for _, port := range b.entry.ServicePorts(definition.PortMap{}) {
		if n := number(port.Port); n != nil {
			ports = append(ports, discoveryv1.EndpointPort{
				Name: &port.Name, Protocol: &port.Protocol, AppProtocol: port.AppProtocol, Port: n,
			})
		}
	}
	return ports
}

func (b *builder) slicesOf(service plan.Key) []*discoveryv1.EndpointSlice {
	list, loaded := b.slices(service)
	b.slicesMissing = b.slicesMissing || !loaded
	return list
}

func (b *builder) copiesOf(t definition.Target, service plan.Key) []meta.DesiredSlice {
	copies := plan.CopySlices(targetID(t), b.slicesOf(service))
	if b.entry.PublishNotReadyAddresses {
		// Kubernetes applies the Service's field only to its own slices, by marking every endpoint ready.
		for i := range copies {
			copies[i].Endpoints = slices.Clone(copies[i].Endpoints)
			for j := range copies[i].Endpoints {
				copies[i].Endpoints[j].Conditions.Ready = new(true)
			}
		}
	}
	return copies
}

// report records a problem with a target. The Event goes on the annotated object that the target
// came from, or else on the ConfigMap.
func (b *builder) report(t definition.Target, problem meta.Problem) {
	about := b.configMap
	if o := b.object(t.Kind, b.named(t.Name)); o.isAnnotated() {
		about = o.ref
	}
	if t.Service != "" {
		problem.Target = t.ServiceKey(b.key.Namespace)
	}
	b.problems = append(b.problems, problem.Prefixf("%q lacks endpoints", b.key.Name).On(about))
}
