package consul

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// consul-k8s puts this label and annotation on its Services. The annotation stops its sync to
// Consul from registering our Services there again.
var (
	serviceLabels      = map[string]string{"consul": "true"}
	serviceAnnotations = map[string]string{"consul.hashicorp.com/service-sync": "false"}
)

const noInstances = "Consul lists the service but shows no instance, so nothing is changed; " + cureNodeRights

// plan returns the plan for one Consul service. svc is nil if the catalog doesn't list it.
func (o *options) plan(registered string, svc *service, existing []*corev1.Service) plan.Plan {
	if svc == nil {
		return plan.Plan{Verdict: plan.Gone}
	}
	meta := metav1.ObjectMeta{
		Namespace:   o.namespace,
		Name:        plan.ServiceName(o.prefix + registered),
		Labels:      serviceLabels,
		Annotations: serviceAnnotations,
	}
	var planned plan.Plan
	switch {
	case plan.ServiceName(registered) == "":
		return plan.Unnameable(registered)
	case o.mode == modeExternalName:
		if planned = o.planAlias(meta, registered); planned.Verdict == plan.Skip && len(existing) > 0 {
			planned.Note = "its Service from endpoints mode stays, but no longer follows Consul; delete it, or switch back"
		}
	default:
		planned = planEndpoints(meta, svc, existing)
	}
	// consul-k8s names a Service by lower-casing alone. If we had to change the name further, a
	// Service of consul-k8s with that name stands for another Consul service, and is not adopted.
	if planned.Verdict == plan.Want && meta.Name == strings.ToLower(o.prefix+registered) {
		planned.Services[0].AdoptLabels = serviceLabels
	}
	return planned
}

func (o *options) planAlias(objectMeta metav1.ObjectMeta, registered string) plan.Plan {
	// Kubernetes would accept a dot, but Consul's DNS would read the name as tag.service.
	label := strings.ToLower(registered)
	if len(validation.IsDNS1123Label(label)) > 0 {
		return plan.Plan{Verdict: plan.Skip, Problems: []meta.Problem{meta.Problemf(plan.ReasonInvalid,
			"%.80q is not a DNS label, so no externalName can point to it; use --consul-mode=%s", registered, modeEndpoints)}}
	}
	return plan.Plan{Verdict: plan.Want, Services: []meta.DesiredService{{Service: &corev1.Service{
		ObjectMeta: objectMeta,
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: label + ".service." + strings.ToLower(o.domain)},
	}}}}
}

func planEndpoints(meta metav1.ObjectMeta, svc *service, existing []*corev1.Service) plan.Plan {
	switch {
	case svc.failure != "":
		return plan.Plan{Verdict: plan.Skip, Note: "retrying: " + svc.failure}
	case !svc.read:
		return plan.Plan{Verdict: plan.Skip}
	case len(svc.instances) > 0:
		return plan.PlanInstances(meta, svc.instances, existing)
	case svc.proxies:
		return plan.Plan{Verdict: plan.Gone, Certain: true}
	}
	// This is a note and not a problem, because it also happens briefly when the last instance is
	// deregistered.
	return plan.Plan{Verdict: plan.Skip, Note: noInstances}
}
