package endpoints

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// Registration is a name in a registry outside Kubernetes, such as Consul or our Leases.
type Registration struct {
	// ObjectMeta is that of its Service.
	metav1.ObjectMeta
	Instances []plan.Instance
	// Existing holds the key's present Services.
	Existing []*corev1.Service
}

// PlanInstances plans a Service for registered instances. A registry has no place for our
// annotations, so users ask for probes on the generated Service.
func (r *Run) PlanInstances(registered Registration, source Source) plan.Plan {
	// The Service's ports and families follow from its instances, so the ranges apply first.
	var instances []plan.Instance
	var outside []string
	for _, instance := range r.Names.Instances(registered.Instances, registered.Existing) {
		if source.Allowed.excludes(instance.Address) {
			outside = append(outside, instance.Address)
		} else {
			instances = append(instances, instance)
		}
	}
	r.reportOutside(source.Allowed, outside)
	planned := plan.PlanInstances(registered.ObjectMeta, instances, registered.Existing)
	var service Service
	if svc := meta.FindService(registered.Existing, cache.MetaObjectToName(&registered.ObjectMeta)); svc != nil {
		service.Probe = svc.Annotations[probe.Annotation]
	}
	r.Finish(&planned, service, source)
	return planned
}
