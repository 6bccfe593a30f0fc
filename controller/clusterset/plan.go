package clusterset

import (
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// loadGrace is how long a remote that was just added is waited for, before a
// merged Service is made or deleted. It may have the winner, the preferred
// cluster or the last member.
const loadGrace = 2 * time.Second

// planner decides what the merged Services look like.
type planner struct {
	// home is the local cluster's name in the set.
	home string
	// flatNamespace, if set, takes the Services that joined by label.
	flatNamespace                string
	allowed                      map[string][]netip.Prefix
	failbackAfter, failoverAfter time.Duration
}

// decision is one key's merge, with the choice of who serves.
type decision struct {
	input
	members []*member
	merge   merge
	routing routing
	// standby has the ports that clusters serve while they stand by.
	standby map[string]sets.Set[string]
}

// plan also returns the merge behind a plan, from which the MCS objects are written.
func (p planner) plan(in input, now time.Time) (plan.Plan, decision) {
	last := in.record()
	d := decision{input: in, members: p.members(in, last)}
	if len(d.members) == 0 {
		return p.planWithoutMembers(in, now), d
	}
	if unknown := in.unknownClusters(); in.adopting && len(unknown) > 0 {
		// Adoption removes the other tool's slices, theirs among them.
		return plan.Plan{Verdict: plan.Skip, Note: "the takeover waits until " + kube.Sample(unknown) + " can be read"}, d
	}
	if due := in.loadDeadline(); len(in.services) == 0 && now.Before(due) {
		return plan.Plan{Verdict: plan.Skip, WakeAt: due}, d
	}
	d.merge = mergeSpecs(d.members)
	policy, policyErr := choosePolicy(p.home, in, d.members)
	if policyErr != nil {
		policy = last.Policy
	}
	// A member that has lost on every port can take no traffic, so failover never picks it.
	ready := d.countServing(func(routed []discoveryv1.EndpointPort) bool { return d.merge.winner.Headless || len(routed) > 0 })
	d.routing = p.route(in, last, d.members, routing{policy: policy, ready: ready}, now)
	d.standby = d.standbyPorts()

	planned := plan.Plan{Verdict: plan.Want, Services: p.services(d), WakeAt: d.routing.wakeAt}
	for _, m := range d.members {
		if m.state == held {
			planned.WakeAt = kube.Earliest(planned.WakeAt, m.view.hold.Until)
		}
	}
	planned.State, planned.Note, planned.Problems = d.state(), d.note(), slices.Concat(p.refusals(in), d.problems(policyErr))
	return planned, d
}

func (p planner) planWithoutMembers(in input, now time.Time) plan.Plan {
	if due := in.loadDeadline(); len(in.services) > 0 && now.Before(due) {
		return plan.Plan{Verdict: plan.Skip, WakeAt: due}
	}
	// Each cluster's own guard has let its share go.
	planned := plan.Plan{Verdict: plan.Gone, Certain: true, Problems: p.refusals(in)}
	for _, v := range in.views {
		if v.joins() { // its slices are on their way
			return plan.Plan{Verdict: plan.Skip}
		}
	}
	if local := in.views[p.home]; local.exists() && local.service == nil {
		planned.State, planned.Note = plan.StateWaiting, "the ServiceExport has no Service yet"
	}
	return planned
}

// unknownClusters names those of which it can't be said what they bring.
func (in input) unknownClusters() []string {
	var unknown []string
	for name, v := range in.views {
		if !v.health.Healthy || v.joins() && !v.slicesLoaded {
			unknown = append(unknown, name)
		}
	}
	return unknown
}

// loadDeadline returns when the last grace ends, or zero if all have loaded.
func (in input) loadDeadline() time.Time {
	var deadline time.Time
	for _, v := range in.views {
		if due := v.health.Since.Add(loadGrace); !v.health.Loaded && due.After(deadline) {
			deadline = due
		}
	}
	return deadline
}

func globalName(key plan.Key) plan.Key {
	return plan.Key{Namespace: key.Namespace, Name: meta.FitName(key.Name + "-global")}
}

func (p planner) flatName(key plan.Key) plan.Key {
	return plan.Key{Namespace: p.flatNamespace, Name: meta.FlatName("gl", key.Namespace, key.Name)}
}

// services returns the merged Service. With a flat namespace and members of
// both kinds there are two alike, since a ServiceImport's must be beside it.
func (p planner) services(d decision) []meta.DesiredService {
	var wanted []meta.DesiredService
	exported := anyExported(d.members)
	if exported || p.flatNamespace == "" {
		wanted = append(wanted, d.service(globalName(d.key), exported))
	}
	if p.flatNamespace != "" && slices.ContainsFunc(d.members, func(m *member) bool { return m.Labelled }) {
		flat := d.service(p.flatName(d.key), false)
		flat.AdoptLabels = map[string]string{meta.LabelGlobal: "true"}
		flat.Service.Labels = flat.AdoptLabels
		wanted = append(wanted, flat)
	}
	return wanted
}

func (d decision) service(name plan.Key, imported bool) meta.DesiredService {
	remembered := record{Members: map[string]exportSpec{}, Policy: d.routing.policy, Failback: d.routing.failback}
	want := meta.DesiredService{ClusterLabel: mcs.LabelSourceCluster}
	for _, m := range d.members {
		remembered.Members[m.name] = m.exportSpec
		marks := map[string]string{mcs.LabelSourceCluster: m.name}
		if imported {
			marks[mcs.LabelServiceName] = d.key.Name
		}
		for _, slice := range d.memberSlices(m, name) {
			slice.Labels = marks
			want.Slices = append(want.Slices, d.importSlice(m, slice))
		}
	}
	want.Service = &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, Annotations: map[string]string{annotationRecord: encode(remembered)}},
		Spec:       d.merge.spec(),
	}
	return want
}

// memberSlices returns the slices that a member has in one Service. It has at least an
// empty one, which is what the guard and prune know it by.
func (d decision) memberSlices(m *member, service plan.Key) []meta.DesiredSlice {
	if m.restored && d.written(service) != nil {
		// The twin Service must not refill this one while prune empties both.
		return restoreAll(slices.DeleteFunc(d.slicesOf(m.name), func(slice *discoveryv1.EndpointSlice) bool {
			return meta.ServiceOf(slice) != service
		}))
	}
	if slices.ContainsFunc(m.slices, d.carries) {
		return m.slices
	}
	var placeholders []meta.DesiredSlice
	for _, family := range d.families() {
		placeholders = append(placeholders, meta.DesiredSlice{ID: m.name, AddressType: discoveryv1.AddressType(family)})
	}
	return placeholders
}

func (d decision) importSlice(m *member, slice meta.DesiredSlice) meta.DesiredSlice {
	source := sourceSlice{ID: slice.ID, Ports: slice.Ports}
	slice.Ports = d.merge.route(m, slice.Ports)
	if !d.routing.serving.Has(m.name) {
		served := slices.DeleteFunc(slices.Clone(slice.Ports), func(port discoveryv1.EndpointPort) bool { return !d.standby[m.name].Has(*port.Name) })
		if source.Standby = len(served) > 0; source.Standby {
			slice.Ports = served
		} else {
			// A standby's slices stay, empty: a failover is then one update to fill and
			// one to empty, and its pods come and go without any write.
			slice.Endpoints = nil
		}
	}
	slice.Annotations = labels.Merge(slice.Annotations, labels.Set{annotationSource: encode(source)})
	if m.state == live {
		slice.ClusterID = m.view.clusterID
	}
	if m.state == held {
		slice.Annotations[meta.AnnotationHeldSince] = m.view.hold.Since.UTC().Format(time.RFC3339)
	}
	return slice
}

// carries reports whether the merged Service has a slice's address family.
func (d decision) carries(slice meta.DesiredSlice) bool {
	if d.merge.winner.Headless {
		return slice.AddressType != discoveryv1.AddressTypeFQDN
	}
	return slices.Contains(d.families(), corev1.IPFamily(slice.AddressType))
}

// families returns those that the merged Service really has, since the local
// cluster may lack the winner's. If they change, the write's echo plans again.
func (d decision) families() []corev1.IPFamily {
	if len(d.services) > 0 && !d.merge.winner.Headless {
		return d.firstService().Spec.IPFamilies
	}
	return d.merge.winner.Families
}

// countServing counts each member's serving endpoints, in the slices whose merged
// ports counts accepts.
func (d decision) countServing(counts func(routed []discoveryv1.EndpointPort) bool) map[string]int {
	ready := map[string]int{}
	for _, m := range d.members {
		var usable []*discoveryv1.EndpointSlice
		for _, slice := range m.slices {
			if d.carries(slice) && counts(d.merge.route(m, slice.Ports)) {
				usable = append(usable, &discoveryv1.EndpointSlice{AddressType: slice.AddressType, Endpoints: slice.Endpoints})
			}
		}
		ready[m.name] = meta.CountServing(usable)
	}
	return ready
}
