package consul

import (
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/svcbridge/svcbridge/controller/core/endpoints"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// consul-k8s puts this label and annotation on its Services. The annotation stops its sync to
// Consul from registering our Services there again.
var (
	serviceLabels      = map[string]string{"consul": "true"}
	serviceAnnotations = map[string]string{"consul.hashicorp.com/service-sync": "false"}
)

const noInstances = "Consul lists the service but shows no instance, so nothing is changed; " + fixNodeACL

// output is what a key has in the cluster now.
type output struct {
	services []*corev1.Service
	slices   []*discoveryv1.EndpointSlice
	pipeline *endpoints.Pipeline
}

func (o *options) serviceName(registered string) string {
	return plan.ServiceName(o.prefix + registered)
}

// plan returns the plan for one Consul service. svc is nil if the catalog doesn't list it.
func (o *options) plan(registered string, svc *service, existing output, now time.Time) plan.Plan {
	if svc == nil {
		return plan.Plan{Verdict: plan.Gone}
	}
	objectMeta := metav1.ObjectMeta{
		Namespace: o.namespace, Name: o.serviceName(registered), Labels: serviceLabels, Annotations: serviceAnnotations,
	}
	var planned plan.Plan
	switch {
	case plan.ServiceName(registered) == "":
		return plan.Unnameable(registered)
	case !isReadable(registered):
		return plan.Invalid(unreadableProblem(registered))
	case o.mode == modeExternalName:
		planned = o.planAlias(objectMeta, registered)
		if planned.Verdict == plan.Skip && len(existing.services) > 0 &&
			existing.services[0].Spec.Type != corev1.ServiceTypeExternalName {
			planned.AddNote(
				"its Service from endpoints mode stays, but no longer follows Consul; delete it, or switch back")
		}
	default:
		planned = o.planEndpoints(objectMeta, svc, existing, now)
	}
	// consul-k8s names a Service by lower-casing alone. If we had to change the name further, a
	// Service of consul-k8s with that name stands for another Consul service, and is not adopted.
	if planned.Verdict == plan.Want && objectMeta.Name == strings.ToLower(o.prefix+registered) {
		planned.Services[0].AdoptLabels = serviceLabels
	}
	return planned
}

// isReadable reports whether Consul's health API can be asked about a service. The name is part of
// the URL's path, and Consul redirects a path that is not in its shortest form, as with "/web",
// "a//b" or "../web", to that of another service.
func isReadable(registered string) bool {
	asked := "/" + strings.TrimSuffix(registered, "/")
	return asked != "/" && path.Clean(asked) == asked
}

func unreadableProblem(registered string) meta.Problem {
	return meta.Invalidf("Consul's health API can't be asked about %.200q", registered).
		WithFix(`register it under a name without a leading or double slash, and without "." or ".." between slashes`)
}

func (o *options) planAlias(objectMeta metav1.ObjectMeta, registered string) plan.Plan {
	// Kubernetes would accept a dot, but Consul's DNS would read the name as tag.service.
	label := strings.ToLower(registered)
	if len(validation.IsDNS1123Label(label)) > 0 {
		return plan.Invalid(meta.Invalidf("%.80q is not a DNS label, so no externalName can point to it", registered).
			WithFix("use --consul-mode=%s", modeEndpoints))
	}
	suffix, err := o.aliasSuffix()
	if err != nil {
		return plan.Invalid(meta.ProblemOf(meta.ReasonInvalid, err))
	}
	return plan.Plan{Verdict: plan.Want, Services: []meta.DesiredService{{Service: &corev1.Service{
		ObjectMeta: objectMeta,
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: label + suffix},
	}}}}
}

func (o *options) planEndpoints(objectMeta metav1.ObjectMeta, svc *service, existing output, now time.Time) plan.Plan {
	switch {
	case svc.badFilter:
		return plan.Invalid(meta.Invalidf("%s", svc.failure).WithFix("%s", svc.fix))
	case svc.failure != "":
		return plan.Plan{Verdict: plan.Skip, Notes: []string{"retrying: " + kube.JoinFix(svc.failure, svc.fix)}}
	case !svc.read:
		return plan.Plan{Verdict: plan.Skip}
	}
	var planned plan.Plan
	run := existing.pipeline.Start(existing.slices)
	held, until := svc.heldInstances(existing.slices, run.Names, now)
	switch {
	case len(svc.instances)+len(held) > 0:
		planned = run.PlanInstances(
			endpoints.Registration{
				ObjectMeta: objectMeta, Instances: slices.Concat(svc.instances, held), Existing: existing.services,
			},
			endpoints.Source{
				Name: name, Allowed: endpoints.Ranges{CIDRs: o.allowed, Setting: "--consul-allowed-cidrs"},
			})
	case svc.proxies:
		return plan.Plan{Verdict: plan.Gone, BypassRemovalGuard: true}
	case svc.excluded:
		return plan.Plan{Verdict: plan.Gone}
	default:
		// This is a note and not a problem, because it also happens briefly when the last instance is
		// deregistered.
		return plan.Plan{Verdict: plan.Skip, Notes: []string{noInstances}}
	}
	if len(held) > 0 {
		return markInstancesHeld(planned, held, until)
	}
	if svc.aclFiltered {
		planned.AddNote(hiddenInstances)
	}
	return planned
}
