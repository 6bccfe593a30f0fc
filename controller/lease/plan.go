package lease

import (
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/controller/core/endpoints"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/resolve"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/registry"
)

// plan decides on one registered name. services and published are its present output.
func (o *options) plan(
	pipeline *endpoints.Pipeline, key plan.Key, svc registered, services []*corev1.Service,
	published []*discoveryv1.EndpointSlice, now time.Time,
) plan.Plan {
	if key.Namespace != o.namespace {
		return plan.Plan{Verdict: plan.Gone} // The Service is left from another --registry-namespace.
	}
	objectMeta := metav1.ObjectMeta{Namespace: key.Namespace, Name: plan.ServiceName(key.Name)}
	run := pipeline.Start(published)
	instances := svc.instances(published, run.Names)
	var planned plan.Plan
	switch {
	case len(instances) == 0 && len(services) == 0:
		planned = plan.Plan{Verdict: plan.Gone, BypassRemovalGuard: true}
	case objectMeta.Name == "":
		planned = plan.Unnameable(key.Name)
	case len(instances) > 0:
		planned = run.PlanInstances(
			endpoints.Registration{ObjectMeta: objectMeta, Instances: instances, Existing: services},
			endpoints.Source{
				Name: kube.LocalName, Allowed: endpoints.Ranges{CIDRs: o.allowed, Setting: "--registry-allowed-cidrs"},
			})
	default:
		planned = o.planEmpty(objectMeta, svc, services, now)
	}
	// `verify` is a new process, and must not take an unconfirmed instance for a live one.
	if slices.ContainsFunc(svc.entries, func(e entry) bool { return e.state == unconfirmed }) {
		planned.PendingReason = "a Lease looks expired, and is given one more TTL to be renewed"
	}
	if problems := svc.failures(malformed); len(problems) > 0 {
		planned.Problems = append(planned.Problems, meta.Invalidf("%s", kube.Sample(problems)).
			WithFix("correct or delete the Lease"))
	}
	if failures := svc.failures(live, unconfirmed); len(failures) > 0 {
		planned.AddNote("an instance that is overdue stays until its Lease can be read: " + slices.Min(failures))
	}
	return planned
}

// planEmpty keeps a Service, and so its ClusterIP, for an instance to come back.
func (o *options) planEmpty(
	objectMeta metav1.ObjectMeta, svc registered, services []*corev1.Service, now time.Time,
) plan.Plan {
	if !svc.watching {
		return plan.Plan{Verdict: plan.Skip}
	}
	// Leases may have been lost during an outage, so their owners get one TTL to create them
	// again.
	grace := svc.outageEnded.Add(registry.DefaultTTL)
	if len(svc.entries) == 0 && svc.left.IsZero() &&
		now.Before(grace) {
		return plan.Plan{Verdict: plan.Skip, WakeAt: grace}
	}
	planned := plan.PlanInstances(objectMeta, nil, services)
	if slices.ContainsFunc(svc.entries, entry.present) {
		return planned // The key is requeued when the unconfirmed Lease is renewed or expires.
	}
	until := slices.MaxFunc([]time.Time{svc.left, svc.outageEnded}, time.Time.Compare).Add(o.keep)
	if !now.Before(until) {
		return plan.Plan{Verdict: plan.Gone, BypassRemovalGuard: true}
	}
	planned.WakeAt = until
	planned.AddNote("no instance is live; the Service is kept until " + until.UTC().Format(time.RFC3339))
	return planned
}

// instances returns the instances that get traffic. An unconfirmed one keeps its endpoint
// if it has one, but gets no new endpoint.
func (r registered) instances(
	published []*discoveryv1.EndpointSlice, names *resolve.Names,
) (instances []plan.Instance) {
	var serving sets.Set[netip.AddrPort]
	for _, e := range r.entries {
		takes := e.state == live
		if e.state == unconfirmed {
			if serving == nil {
				serving = targetsOf(published)
			}
			takes = slices.ContainsFunc(names.Published(e.instance.Address), func(address string) bool {
				addr, _ := meta.ParseAddress(address)
				return serving.Has(netip.AddrPortFrom(addr, uint16(e.instance.Port)))
			})
		}
		if takes {
			instances = append(instances, plan.Instance{
				Address: e.instance.Address, Port: e.instance.Port, Ready: true,
			})
		}
	}
	return instances
}

func targetsOf(published []*discoveryv1.EndpointSlice) sets.Set[netip.AddrPort] {
	targets := sets.New[netip.AddrPort]()
	for _, slice := range published {
		for _, endpoint := range slice.Endpoints {
			addr, ok := meta.ParseAddress(endpoint.Addresses[0])
			if ok && len(slice.Ports) > 0 {
				targets.Insert(netip.AddrPortFrom(addr, uint16(ptr.Deref(slice.Ports[0].Port, 0))))
			}
		}
	}
	return targets
}

func (r registered) failures(states ...state) (failures []string) {
	for _, e := range r.entries {
		if e.failure != "" && slices.Contains(states, e.state) {
			failures = append(failures, e.failure)
		}
	}
	return failures
}
