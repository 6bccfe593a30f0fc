package consul

import (
	"fmt"
	"maps"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/guard"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/resolve"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file holds back the removal of what is missing from an answer that ACLs have filtered, since
// it may only be hidden from the token. A service that Consul has lost with its data is held likewise.

const (
	hiddenServices = "the token's ACLs hide some services, so a service that goes missing is held and not deleted; " +
		fixServiceACL
	hiddenNodes     = "the token's ACLs hide some nodes, and the instances on them; " + fixNodeACL
	hiddenInstances = "the token's ACLs hide some of its instances"

	// forgetAfter is how long an absence is remembered after its endpoint was due to be removed.
	forgetAfter = time.Hour
)

// endpoint is an address and port in the form that slices have them.
type endpoint = netip.AddrPort

func endpointOf(instance plan.Instance) endpoint {
	addr, _ := meta.ParseAddress(instance.Address)
	return netip.AddrPortFrom(addr, uint16(instance.Port))
}

// absences says until when to keep each endpoint that a filtered answer lacks.
type absences struct {
	until map[endpoint]time.Time
	// others applies to an endpoint that this process never saw in Consul, as after a restart.
	others time.Time
}

// never is the end of a hold under --removal-hold=never.
var never = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

func (o *options) holdEnd(since time.Time) time.Time {
	if o.removalHold == guard.Forever {
		return never
	}
	return since.Add(o.removalHold)
}

// missingSince returns the endpoints of old that s lacks, with the node of each.
func (s *service) missingSince(old *service) map[endpoint]string {
	missing := map[endpoint]string{}
	for node, endpoints := range old.nodes {
		for _, e := range endpoints {
			missing[e] = node
		}
	}
	for _, instance := range s.instances {
		delete(missing, endpointOf(instance))
	}
	return missing
}

// nextAbsences adds the endpoints that a filtered answer has lost. If the token still sees the
// service and an instance's node, that instance was deregistered, and its endpoint goes at once.
func (o *options) nextAbsences(old, svc *service, visibleNodes sets.Set[string], now time.Time) absences {
	next := absences{map[endpoint]time.Time{}, old.absences.others}
	if !old.aclFiltered {
		next.others = o.holdEnd(now)
	}
	maps.Copy(next.until, old.absences.until)
	maps.DeleteFunc(next.until, func(_ endpoint, until time.Time) bool { return now.After(until.Add(forgetAfter)) })
	for e, node := range svc.missingSince(old) {
		next.until[e] = now
		if svc.showsNothing() || !visibleNodes.Has(node) {
			next.until[e] = o.holdEnd(now)
		}
	}
	return next
}

// heldInstances returns the published endpoints that a filtered answer lacks and that are still
// held, and the time when the first of those holds ends.
func (s *service) heldInstances(
	published []*discoveryv1.EndpointSlice, names *resolve.Names, now time.Time,
) (held []plan.Instance, firstEnd time.Time) {
	if !s.aclFiltered {
		return nil, firstEnd
	}
	visible := sets.New[endpoint]()
	for _, instance := range s.instances {
		for _, instance.Address = range names.Published(instance.Address) {
			visible.Insert(endpointOf(instance))
		}
	}
	for _, instance := range plan.PublishedInstances(published) {
		until, known := s.absences.until[endpointOf(instance)]
		if !known {
			until = s.absences.others
		}
		if !visible.Has(endpointOf(instance)) && now.Before(until) {
			held, firstEnd = append(held, instance), kube.Earliest(firstEnd, until)
		}
	}
	return held, firstEnd
}

func markInstancesHeld(planned plan.Plan, held []plan.Instance, until time.Time) plan.Plan {
	addresses := sets.New[string]()
	for _, instance := range held {
		addresses.Insert(instance.Address)
	}
	planned.State, planned.WakeAt = plan.StateHeld, wakeAt(until)
	planned.Problems = append(planned.Problems,
		meta.Problemf(meta.ReasonRemovalHeld, "%s went missing from an answer that ACLs have filtered, and is kept %s",
			kube.Sample(sets.List(addresses)), describeEnd(until)).
			WithFix("%s", fixNodeACL))
	return planned
}

// holdReason is a reason not to take a service's absence for a deregistration.
type holdReason struct{ cause, fix string }

var (
	hiddenByACLs = holdReason{"the service went missing from a list that ACLs have filtered", fixServiceACL}
	lostWithData = holdReason{"the service has not returned since Consul lost its data", "register it again"}
)

// planHeld plans a service that is missing but may return. It returns the time to record
// on the Services as the start of their hold, or zero if they are not held.
func (o *options) planHeld(
	existing []*corev1.Service, why holdReason, now time.Time,
) (_ plan.Plan, heldSince time.Time) {
	heldSince = now
	for _, svc := range existing {
		if since, held := meta.HeldSince(svc); held {
			heldSince = since
		}
	}
	until := o.holdEnd(heldSince)
	if len(existing) == 0 || !now.Before(until) {
		return plan.Plan{Verdict: plan.Gone, BypassRemovalGuard: true}, time.Time{}
	}
	return plan.Plan{
		Verdict: plan.Skip, State: plan.StateHeld, WakeAt: wakeAt(until),
		Problems: []meta.Problem{
			meta.Problemf(meta.ReasonRemovalHeld, "%s, so this Service is kept %s", why.cause, describeEnd(until)).
				WithFix("run `svcbridge prune --held` if it was deregistered, or else %s", why.fix),
		},
	}, heldSince
}

func wakeAt(until time.Time) time.Time {
	if until.Equal(never) {
		return time.Time{}
	}
	return until
}

func describeEnd(until time.Time) string {
	if until.Equal(never) {
		return "for as long as --removal-hold is never"
	}
	return fmt.Sprint("until ", until.UTC().Format(time.RFC3339))
}
