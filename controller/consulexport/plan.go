package consulexport

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// input is all that the planner knows of one key.
type input struct {
	key plan.Key
	// services have the key's name. If two ask for the same instance, the earlier one describes it.
	services []*corev1.Service
	// registered has the key's instances in Consul, by ID.
	registered map[string]instance

	slices    func(*corev1.Service) (list []*discoveryv1.EndpointSlice, loaded bool)
	ingresses func(*corev1.Service) []*networkingv1.Ingress
	node      func(name string) *corev1.Node
}

// wanted is the planner's answer for one key.
type wanted struct {
	verdict   plan.Verdict
	instances map[string]instance
	remarks
}

// reservedName is that of Consul's own servers. Newer versions ask for no permission to register it.
const reservedName = "consul"

// plan returns the instances that a key should have.
func (o *options) plan(in input) wanted {
	want := wanted{verdict: plan.Gone, instances: map[string]instance{}}
	for _, svc := range in.services {
		if !o.exports(svc, &want.remarks) {
			continue
		}
		want.verdict = plan.Want
		if !o.acceptsName(in, svc, &want.remarks) {
			continue
		}
		list, loaded := in.slices(svc)
		if !loaded {
			return wanted{verdict: plan.Skip}
		}
		if hidesBackend(in.key.Name, svc, list, &want.remarks) {
			continue
		}
		instances := o.instancesOf(in, svc, list, &want.remarks)
		_, _, err := syncRequest(svc)
		if err != nil && !o.exportsByDefault(svc) && !slices.ContainsFunc(instances, isAmong(in.registered)) {
			continue
		}
		for _, i := range instances {
			want.add(i)
		}
	}
	return want
}

// acceptsName reports whether a Service may have instances under the key's name.
func (o *options) acceptsName(in input, svc *corev1.Service, r *remarks) bool {
	if strings.EqualFold(in.key.Name, reservedName) {
		r.problem(svc, meta.Invalidf("the name %q is that of Consul's own servers", in.key.Name).
			WithFix("give this Service another name with the annotation %s", annotationName))
		return false
	}
	_, valid := o.keyOf(svc)
	if !valid {
		r.problem(svc,
			meta.Invalidf("the annotation %s is empty or has over %d bytes, so the Service gets no new name in Consul",
				annotationName, maxNameLength).
				WithFix("correct or remove it"))
	}
	return valid || len(in.registered) > 0
}

// hidesBackend reports whether a Service has the import of the very name among its backends. The import
// skips a service that has our instances, so the Service would lose those endpoints.
func hidesBackend(name string, svc *corev1.Service, list []*discoveryv1.EndpointSlice, r *remarks) bool {
	hides := slices.ContainsFunc(list, func(slice *discoveryv1.EndpointSlice) bool {
		return strings.EqualFold(importedAs(slice), name)
	})
	if hides {
		r.problem(svc, meta.Invalidf("one of its backends is the import of %q, which an export of that name would end",
			name).
			WithFix("give it another name with the annotation %s, or first remove that backend", annotationName))
	}
	return hides
}

// add includes an instance. The ID of consul-k8s has no port in it, so a second Pod on one node's
// network needs another. An address and port that is given twice passes if either does.
func (w *wanted) add(i instance) {
	if other, taken := w.instances[i.ID]; taken && other.endpoint() != i.endpoint() {
		i = i.withID(instanceID(i.Service, i.ID+"-"+i.endpoint()))
	}
	other, taken := w.instances[i.ID]
	switch {
	case !taken:
		w.instances[i.ID] = i
	case i.isPassing() && !other.isPassing():
		w.instances[i.ID] = other.passing()
	}
}

func isAmong(registered map[string]instance) func(instance) bool {
	return func(i instance) bool {
		_, found := registered[i.ID]
		return found
	}
}
