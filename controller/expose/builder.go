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
	"github.com/svcbridge/svcbridge/kube/meta"
)

// builder gathers the endpoints of a definition's Service, target by target.
type builder struct {
	planner
	main     *corev1.Service
	copies   []meta.DesiredSlice
	helpers  []meta.DesiredService
	problems []meta.Problem
	// unknown is true if some slices have not been fetched yet.
	unknown bool
	done    []string
}

func (b *builder) finish() plan.Plan {
	if b.unknown {
		return plan.Plan{Verdict: plan.Skip}
	}
	plan := plan.Plan{
		Verdict:  plan.Want,
		Services: append([]meta.DesiredService{{Service: b.main, Slices: b.copies}}, b.helpers...),
		Problems: b.problems,
	}
	if b.main.Name == b.key.Name && b.isNameTaken() {
		plan.Note = "Or choose another address, or put the annotation on that Service instead"
	}
	return plan
}

// selectPods leaves the endpoints to Kubernetes. A helper from when there were
// more targets serves on until Kubernetes has made a slice, so there is no gap.
func (b *builder) selectPods(t definition.Target) {
	b.useSelector(t)
	if b.ownedService(b.entry.helperName(t)) == nil {
		return
	}
	takenOver := slices.ContainsFunc(b.slicesOf(b.named(b.main.Name)), func(slice *discoveryv1.EndpointSlice) bool {
		return slice.Labels[discoveryv1.LabelManagedBy] != meta.SliceManager
	})
	if !takenOver || !sameSelector(b.ownedService(b.main.Name), t) {
		b.copyPods(t)
	}
}

func (b *builder) useSelector(t definition.Target) {
	b.main.Spec.Selector, b.main.Spec.Ports = t.Pods(), b.entry.ServicePorts(t.PortMap)
}

// copyTarget adds a target for which the Service's own selector can't serve.
func (b *builder) copyTarget(t definition.Target) {
	if slices.Contains(b.done, targetID(t)) {
		return
	}
	b.done = append(b.done, targetID(t))
	if t.Service != "" {
		b.copyService(t)
	} else if !b.copyPods(t) && sameSelector(b.ownedService(b.main.Name), t) {
		// This was the only target. Its selector stays until the helper has a slice.
		b.useSelector(t)
	}
}

// copyPods has Kubernetes follow a target's Pods for a helper Service. It
// reports whether that has begun.
func (b *builder) copyPods(t definition.Target) bool {
	helper := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: b.key.Namespace, Name: b.entry.helperName(t)},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: t.Pods(), Ports: b.entry.ServicePorts(t.PortMap)},
	}
	if main := b.ownedService(b.main.Name); main != nil && !meta.IsHeadless(main) {
		helper.Spec.IPFamilies = main.Spec.IPFamilies
	}
	b.helpers = append(b.helpers, meta.DesiredService{Service: helper, Requires: b.main.Name})
	if svc := b.service(b.named(helper.Name)); svc != nil && !meta.IsGenerated(svc) {
		return false // the writer reports that the name is taken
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
	if err != nil {
		b.report(t, "%v", err)
		return
	}
	sourceNames := b.matchPorts(t, svc)
	for _, slice := range b.copiesOf(t, name) {
		offered := slice.Ports
		slice.Ports = b.slicePorts(func(port int32) *int32 {
			sourceName, matched := sourceNames[port]
			if i := slices.IndexFunc(offered, func(p discoveryv1.EndpointPort) bool { return ptr.Deref(p.Name, "") == sourceName }); matched && i >= 0 {
				return offered[i].Port
			}
			return nil
		})
		b.copies = append(b.copies, slice)
	}
}

// checkNoLoop refuses a Service whose endpoints are copies. They could come
// back to where they were copied from, and would then never go away.
func (b *builder) checkNoLoop(svc *corev1.Service) error {
	imported := !meta.NotImported(labels.Everything()).Matches(labels.Set(svc.Labels))
	origin, _ := meta.OriginOf(svc)
	if imported || origin.Controller == name && (len(svc.Spec.Selector) == 0 || origin.Key == b.key) {
		return fmt.Errorf("the target %s/%s only has copies of other endpoints; name the Service that they come from", svc.Namespace, svc.Name)
	}
	return nil
}

// matchPorts returns the name of the target Service's port for each of ours.
func (b *builder) matchPorts(t definition.Target, svc *corev1.Service) map[int32]string {
	offered := portsFor(b.entry.Protocol, svc.Spec.Ports)
	names := map[int32]string{}
	for _, port := range b.entry.Ports {
		to := t.Lookup(port)
		match := findPort(offered, to)
		if i := slices.IndexFunc(offered, func(p corev1.ServicePort) bool { return p.TargetPort == to }); match == nil && i >= 0 {
			match = &offered[i]
		}
		if match == nil && len(offered) == 1 && len(b.entry.Ports) == 1 && to == intstr.FromInt32(port) {
			match = &offered[0] // nothing else can be meant
		}
		if match == nil {
			b.report(t, "the target %s/%s has no %s port %s; write %d:PORT with one that it has", svc.Namespace, svc.Name, b.entry.Protocol.Transport(), to.String(), port)
			continue
		}
		names[port] = match.Name
	}
	return names
}

// copyStatefulSet copies from the governing Service, as only its slices have
// hostnames. It may select other Pods as well, and need not list the ports.
func (b *builder) copyStatefulSet(t definition.Target) {
	set := b.object(kindStatefulSet, b.named(t.Name))
	if set == nil {
		b.report(t, "the StatefulSet %s doesn't exist; create it, or remove the entry", t.Name)
		return
	}
	if b.service(b.named(set.governing)) == nil {
		b.report(t, "the governing Service %q of the StatefulSet %s doesn't exist, so its Pods have no names; create a headless Service for its serviceName", set.governing, t.Name)
		return
	}
	for _, slice := range b.copiesOf(t, b.named(set.governing)) {
		slice.Ports = b.slicePorts(func(port int32) *int32 { return new(t.Number(port)) })
		slice.Endpoints = slices.DeleteFunc(slices.Clone(slice.Endpoints), func(e discoveryv1.Endpoint) bool {
			ordinal, ok := strings.CutPrefix(ptr.Deref(e.Hostname, ""), t.Name+"-")
			_, err := strconv.ParseUint(ordinal, 10, 32)
			return !ok || err != nil
		})
		b.copies = append(b.copies, slice)
	}
}

// slicePorts returns the definition's ports for which number has an answer.
func (b *builder) slicePorts(number func(port int32) *int32) []discoveryv1.EndpointPort {
	var ports []discoveryv1.EndpointPort
	for _, port := range b.entry.ServicePorts(definition.PortMap{}) {
		if n := number(port.Port); n != nil {
			ports = append(ports, discoveryv1.EndpointPort{Name: &port.Name, Protocol: &port.Protocol, AppProtocol: port.AppProtocol, Port: n})
		}
	}
	return ports
}

func (b *builder) slicesOf(service plan.Key) []*discoveryv1.EndpointSlice {
	list, loaded := b.slices(service)
	b.unknown = b.unknown || !loaded
	return list
}

func (b *builder) copiesOf(t definition.Target, service plan.Key) []meta.DesiredSlice {
	copies, _ := plan.CopySlices(targetID(t), b.slicesOf(service), nil)
	return copies
}

// report addresses a problem to whoever wrote the target.
func (b *builder) report(t definition.Target, format string, args ...any) {
	about := b.configMap
	if o := b.object(t.Kind, b.named(t.Name)); o.isAnnotated() {
		about = o.ref
	}
	b.problems = append(b.problems, meta.Problemf(reasonTarget, "%q lacks endpoints: %s", b.key.Name, fmt.Sprintf(format, args...)).On(about))
}
