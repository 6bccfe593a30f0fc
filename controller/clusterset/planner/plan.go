package planner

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

// Planner decides what the merged Services look like.
type Planner struct {
	// LocalName is the local cluster's name in the set.
	LocalName string
	// flatNamespace, if set, is the one namespace for the Services that joined by label.
	FlatNamespace                string
	Stages                       controller.Stages
	FailbackAfter, FailoverAfter time.Duration
	// UnansweredAfter stands in for a FailoverAfter of 0, for a remote whose addresses have never
	// answered. 0 is never.
	UnansweredAfter time.Duration
	// localFirst, if set, matches the Services that stand for failover: local-first.
	LocalFirst labels.Selector
}

// Decision is one key's merge, with the choice of who serves.
type Decision struct {
	Input
	Members []*Member
	Merge   merge
	routing routing
	// standby has, for each standby cluster, the ports that it serves all the same.
	standby map[string]sets.Set[string]
	names   *resolve.Names
	// mode is that of annotationInPlace, or "" for a merged Service.
	mode string
}

// Plan returns a key's plan and the decision behind it, from which the MCS objects are
// written.
func (p Planner) Plan(in Input, now time.Time) (plan.Plan, Decision) {
	merged, d := p.planMerged(in, now)
	return combine(merged, p.planInPlace(in, now)), d
}

func (p Planner) planMerged(in Input, now time.Time) (plan.Plan, Decision) {
	last := in.Record()
	d := Decision{Input: in, names: resolve.NewNames(p.Stages.Lookup, in.Slices)}
	d.Members = p.members(in, last, d.names)
	if len(d.Members) == 0 {
		return p.planWithoutMembers(in, now), d
	}
	if unknown := in.unknownClusters(); in.Adopting && len(unknown) > 0 {
		// Adoption removes the other tool's slices, including those of the clusters that we
		// can't read yet.
		return plan.Plan{Verdict: plan.Skip, Note: "the takeover waits until " + kube.Sample(unknown) + " can be read"}, d
	}
	if due := in.loadDeadline(); len(in.Services) == 0 && now.Before(due) {
		return plan.Plan{Verdict: plan.Skip, WakeAt: due}, d
	}
	d.Merge = mergeSpecs(d.Members)
	var policyErr error
	if d.routing.policy, policyErr = choosePolicy(p.LocalName, in, d.Members); policyErr != nil {
		d.routing.policy = last.Policy
	}
	planned := plan.Plan{Verdict: plan.Want, Problems: p.refusals(in)}
	p.decide(&d, &planned, history{last.Policy, last.Failback, sets.KeySet(last.Members), in.serves}, now)
	planned.Services = p.services(d)
	planned.AddProblems(d.problems(policyErr)...)
	planned.Note = strings.TrimSuffix(d.note()+". "+planned.Note, ". ")
	planned.AddNote(in.skipped())
	if p.Stages.Zones != nil && d.Merge.winner.Hints {
		for _, want := range planned.Services {
			planned.AddNote(p.Stages.Zones().Hint(want.Slices))
		}
	}
	return planned, d
}

// decide probes the members, and chooses who serves under the decision's policy. It tells the
// plan what that depends on.
func (p Planner) decide(d *Decision, planned *plan.Plan, last history, now time.Time) {
	planned.State = d.state()
	d.names.Report(planned)
	p.probe(*d).Report(planned)
	for _, m := range d.Members {
		d.routing.wakeAt = kube.Earliest(d.routing.wakeAt, p.findOutage(d.Input, m, now))
	}
	// The path check has already waited for --failback-after, so such a member returns like a new one.
	last.members = last.members.Difference(d.lostAtLastPlan())
	d.routing.ready = d.countServing(d.takesTraffic)
	d.routing = p.route(last, d.Members, d.routing, now)
	d.standby = d.standbyPorts()
	planned.Members, planned.WakeAt = d.memberStatus(), d.routing.wakeAt
	for _, m := range d.Members {
		if planned.AddNote(m.note); m.state == held {
			planned.WakeAt = kube.Earliest(planned.WakeAt, m.View.Hold.Until)
		}
	}
}

func (p Planner) planWithoutMembers(in Input, now time.Time) plan.Plan {
	if due := in.loadDeadline(); len(in.Services) > 0 && now.Before(due) {
		return plan.Plan{Verdict: plan.Skip, WakeAt: due}
	}
	// The plan is Certain, because each cluster's own guard has already allowed the removal
	// of its slices.
	planned := plan.Plan{Verdict: plan.Gone, Certain: true, Problems: p.refusals(in)}
	for _, v := range in.Views {
		if v.Joins() && v.RuleErr == nil { // The cluster's slices are still being fetched.
			return plan.Plan{Verdict: plan.Skip}
		}
	}
	if planned.Note = in.skipped(); planned.Note != "" && len(planned.Problems) == 0 {
		planned.State = plan.StateSkipped
	}
	if local := in.Views[p.LocalName]; local.exists() && local.Service == nil {
		planned.State, planned.Note = plan.StateWaiting, "the ServiceExport has no Service yet"
	}
	return planned
}

// unknownClusters returns the clusters that are unhealthy or whose slices have not loaded.
func (in Input) unknownClusters() []string {
	var unknown []string
	for name, v := range in.Views {
		if !v.Health.Healthy || v.Joins() && !v.SlicesLoaded {
			unknown = append(unknown, name)
		}
	}
	return unknown
}

// loadDeadline returns when the last loadGrace ends, or zero if all clusters have loaded.
func (in Input) loadDeadline() time.Time {
	var deadline time.Time
	for _, v := range in.Views {
		if due := v.Health.Since.Add(loadGrace); !v.Health.Loaded && due.After(deadline) {
			deadline = due
		}
	}
	return deadline
}

// GlobalName returns the name of a key's merged Service.
func GlobalName(key plan.Key) plan.Key {
	return plan.Key{Namespace: key.Namespace, Name: meta.FitName(key.Name + "-global")}
}

// FlatName returns the name of a key's merged Service under --mirror-namespace.
func (p Planner) FlatName(key plan.Key) plan.Key {
	return plan.Key{Namespace: p.FlatNamespace, Name: meta.FlatName("gl", key.Namespace, key.Name)}
}

// services returns the merged Service. If --mirror-namespace is set and some members join
// by label and some by export, it returns two, because a ServiceImport's Service must be
// in the import's namespace.
func (p Planner) services(d Decision) []meta.DesiredService {
	var wanted []meta.DesiredService
	exported := AnyExported(d.Members)
	if exported || p.FlatNamespace == "" {
		wanted = append(wanted, d.service(GlobalName(d.Key), exported))
	}
	if p.FlatNamespace != "" && slices.ContainsFunc(d.Members, func(m *Member) bool { return m.Labelled }) {
		flat := d.service(p.FlatName(d.Key), false)
		flat.AdoptLabels = map[string]string{meta.LabelGlobal: "true"}
		flat.Service.Labels = flat.AdoptLabels
		wanted = append(wanted, flat)
	}
	return wanted
}

func (d Decision) service(name plan.Key, imported bool) meta.DesiredService {
	remembered := Record{Members: map[string]ExportSpec{}, Policy: d.routing.policy, Failback: d.routing.failback}
	want := meta.DesiredService{ClusterLabel: mcs.LabelSourceCluster}
	for _, m := range d.Members {
		remembered.Members[m.name] = m.ExportSpec
		sliceLabels := map[string]string{mcs.LabelSourceCluster: m.name}
		if imported {
			sliceLabels[mcs.LabelServiceName] = d.Key.Name
		}
		for _, slice := range d.memberSlices(m, name) {
			slice.Labels = sliceLabels
			want.Slices = append(want.Slices, d.importSlice(m, slice))
		}
	}
	want.Service = &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, Annotations: map[string]string{annotationRecord: encode(remembered)}},
		Spec:       d.Merge.spec(),
	}
	return want
}

// carries reports whether the merged Service has a slice's address family.
func (d Decision) carries(slice meta.DesiredSlice) bool {
	if d.Merge.winner.Headless {
		return slice.AddressType != discoveryv1.AddressTypeFQDN
	}
	return slices.Contains(d.families(), corev1.IPFamily(slice.AddressType))
}

// families returns the IP families that the merged Service really has, since the local
// cluster may lack the winner's. If a write changes them, its watch event has the key
// planned again.
func (d Decision) families() []corev1.IPFamily {
	if len(d.Services) > 0 && !d.Merge.winner.Headless {
		return d.firstService().Spec.IPFamilies
	}
	return d.Merge.winner.Families
}

// takesTraffic is false for a slice whose ports have all lost a conflict. Failover never picks a
// member for those.
func (d Decision) takesTraffic(routed []discoveryv1.EndpointPort) bool {
	return d.Merge.winner.Headless || len(routed) > 0
}

// countServing counts each member's serving endpoints. It looks only at the slices for
// whose merged ports the function counts returns true.
func (d Decision) countServing(counts func(routed []discoveryv1.EndpointPort) bool) map[string]int {
	ready := map[string]int{}
	for _, m := range d.Members {
		var usable []*discoveryv1.EndpointSlice
		for _, slice := range m.slices {
			if d.carries(slice) && counts(d.Merge.route(m, slice.Ports)) {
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
