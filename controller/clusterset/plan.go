package clusterset

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/resolve"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// loadGrace is how long creating or deleting a merged Service waits for a remote that was
// just added. That remote may turn out to be the winner, the preferred cluster or the last
// member.
const loadGrace = 2 * time.Second

// planner decides what the merged Services look like.
type planner struct {
	// localName is the local cluster's name in the set.
	localName string
	// flatNamespace, if set, is the one namespace for the Services that joined by label.
	flatNamespace                string
	stages                       controller.Stages
	failbackAfter, failoverAfter time.Duration
	// localFirst, if set, matches the Services that stand for failover: local-first.
	localFirst labels.Selector
}

// decision is one key's merge, with the choice of who serves.
type decision struct {
	input
	members []*member
	merge   merge
	routing routing
	// standby has, for each standby cluster, the ports that it serves all the same.
	standby map[string]sets.Set[string]
	names   *resolve.Names
	// mode is that of annotationInPlace, or "" for a merged Service.
	mode string
}

// plan returns a key's plan and the decision behind it, from which the MCS objects are
// written.
func (p planner) plan(in input, now time.Time) (plan.Plan, decision) {
	merged, d := p.planMerged(in, now)
	return combine(merged, p.planInPlace(in, now)), d
}

func (p planner) planMerged(in input, now time.Time) (plan.Plan, decision) {
	last := in.record()
	d := decision{input: in, names: resolve.NewNames(p.stages.Lookup, in.slices)}
	d.members = p.members(in, last, d.names)
	if len(d.members) == 0 {
		return p.planWithoutMembers(in, now), d
	}
	if unknown := in.unknownClusters(); in.adopting && len(unknown) > 0 {
		// Adoption removes the other tool's slices, including those of the clusters that we
		// can't read yet.
		return plan.Plan{Verdict: plan.Skip, Note: "the takeover waits until " + kube.Sample(unknown) + " can be read"}, d
	}
	if due := in.loadDeadline(); len(in.services) == 0 && now.Before(due) {
		return plan.Plan{Verdict: plan.Skip, WakeAt: due}, d
	}
	d.merge = mergeSpecs(d.members)
	var policyErr error
	if d.routing.policy, policyErr = choosePolicy(p.localName, in, d.members); policyErr != nil {
		d.routing.policy = last.Policy
	}
	planned := plan.Plan{Verdict: plan.Want, Problems: p.refusals(in)}
	p.decide(&d, &planned, history{last.Policy, last.Failback, sets.KeySet(last.Members), in.serves}, d.members, now)
	planned.Services = p.services(d)
	planned.AddProblems(d.problems(policyErr)...)
	planned.Note = strings.TrimSuffix(d.note()+". "+planned.Note, ". ")
	planned.AddNote(in.skipped())
	if p.stages.Zones != nil && d.merge.winner.Hints {
		for _, want := range planned.Services {
			planned.AddNote(p.stages.Zones().Hint(want.Slices))
		}
	}
	return planned, d
}

// decide probes the members whose slices we write, and chooses who serves under the
// decision's policy. It tells the plan what that depends on.
func (p planner) decide(d *decision, planned *plan.Plan, last history, written []*member, now time.Time) {
	planned.State = d.state()
	d.names.Report(planned)
	p.probe(*d, written).Report(planned)
	// A member whose ports have all lost a conflict can take no traffic, so failover never
	// picks it.
	d.routing.ready = d.countServing(func(routed []discoveryv1.EndpointPort) bool { return d.merge.winner.Headless || len(routed) > 0 })
	d.routing = p.route(last, d.members, d.routing, now)
	d.standby = d.standbyPorts()
	planned.Members, planned.WakeAt = d.memberStatus(), d.routing.wakeAt
	for _, m := range d.members {
		if planned.AddNote(m.note); m.state == held {
			planned.WakeAt = kube.Earliest(planned.WakeAt, m.view.hold.Until)
		}
	}
}

func (p planner) planWithoutMembers(in input, now time.Time) plan.Plan {
	if due := in.loadDeadline(); len(in.services) > 0 && now.Before(due) {
		return plan.Plan{Verdict: plan.Skip, WakeAt: due}
	}
	// The plan is Certain, because each cluster's own guard has already allowed the removal
	// of its slices.
	planned := plan.Plan{Verdict: plan.Gone, Certain: true, Problems: p.refusals(in)}
	for _, v := range in.views {
		if v.joins() && v.ruleErr == nil { // The cluster's slices are still being fetched.
			return plan.Plan{Verdict: plan.Skip}
		}
	}
	if planned.Note = in.skipped(); planned.Note != "" && len(planned.Problems) == 0 {
		planned.State = plan.StateSkipped
	}
	if local := in.views[p.localName]; local.exists() && local.service == nil {
		planned.State, planned.Note = plan.StateWaiting, "the ServiceExport has no Service yet"
	}
	return planned
}

// unknownClusters returns the clusters that are unhealthy or whose slices have not loaded.
func (in input) unknownClusters() []string {
	var unknown []string
	for name, v := range in.views {
		if !v.health.Healthy || v.joins() && !v.slicesLoaded {
			unknown = append(unknown, name)
		}
	}
	return unknown
}

// loadDeadline returns when the last loadGrace ends, or zero if all clusters have loaded.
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

// services returns the merged Service. If --mirror-namespace is set and some members join
// by label and some by export, it returns two, because a ServiceImport's Service must be
// in the import's namespace.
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
		sliceLabels := map[string]string{mcs.LabelSourceCluster: m.name}
		if imported {
			sliceLabels[mcs.LabelServiceName] = d.key.Name
		}
		for _, slice := range d.memberSlices(m, name) {
			slice.Labels = sliceLabels
			want.Slices = append(want.Slices, d.importSlice(m, slice))
		}
	}
	want.Service = &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, Annotations: map[string]string{annotationRecord: encode(remembered)}},
		Spec:       d.merge.spec(),
	}
	return want
}

// carries reports whether the merged Service has a slice's address family.
func (d decision) carries(slice meta.DesiredSlice) bool {
	if d.merge.winner.Headless {
		return slice.AddressType != discoveryv1.AddressTypeFQDN
	}
	return slices.Contains(d.families(), corev1.IPFamily(slice.AddressType))
}

// families returns the IP families that the merged Service really has, since the local
// cluster may lack the winner's. If a write changes them, its watch event has the key
// planned again.
func (d decision) families() []corev1.IPFamily {
	if len(d.services) > 0 && !d.merge.winner.Headless {
		return d.firstService().Spec.IPFamilies
	}
	return d.merge.winner.Families
}

// countServing counts each member's serving endpoints. It looks only at the slices for
// whose merged ports the function counts returns true.
func (d decision) countServing(counts func(routed []discoveryv1.EndpointPort) bool) map[string]int {
	ready := map[string]int{}
	for _, m := range d.members {
		var usable []*discoveryv1.EndpointSlice
		for _, slice := range m.slices {
			if d.carries(slice) && counts(d.merge.route(m, slice.Ports)) {
				usable = append(usable, &discoveryv1.EndpointSlice{AddressType: slice.AddressType, Endpoints: slice.Endpoints})
			}
		}
		// A load balancer is one endpoint, and min-ready counts the Pods behind it.
		if ready[m.name] = meta.CountServing(usable); ready[m.name] > 0 && m.pods > 0 {
			ready[m.name] = m.pods
		}
	}
	return ready
}
