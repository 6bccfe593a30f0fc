package planner

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/endpoints"
	"github.com/svcbridge/svcbridge/controller/core/plan"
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
	// FlatNamespace, if set, is the one namespace for the Services that joined by label.
	FlatNamespace                string
	FailbackAfter, FailoverAfter time.Duration
	// UnansweredAfter stands in for a FailoverAfter of 0, for a remote whose addresses have never
	// answered. 0 is never.
	UnansweredAfter time.Duration
	// LocalFirst, if set, matches the Services that stand for failover: local-first.
	LocalFirst labels.Selector
}

// Decision is one key's merge, with the choice of who serves.
type Decision struct {
	Input
	Members []*Member
	Merge   merge
	routing routing
	// offers is nil while all members serve.
	offers offers
	// standby has, for each standby cluster, the routes that it serves all the same.
	standby map[string]sets.Set[meta.Route]
	// unwritten has the clusters whose slices could not be written the last time.
	unwritten sets.Set[string]
	// Skipped is true if nothing was decided, so that the merged Service stays as it is.
	Skipped bool
	// mode is that of AnnotationInPlace, or "" for a merged Service.
	mode string
	// Imported is true if the key is to have a ServiceImport.
	Imported bool
	// names are those of the merged Services.
	names []plan.Key
	// former, unread and neverServed go into the record.
	former      *ExportSpec
	unread      unread
	neverServed bool
	podNames    podNames
	udp         udpFlows
	// portNumbers has, under OVN, the numbers at which the serving clusters serve each route.
	portNumbers map[meta.Route]sets.Set[int32]
}

// Plan returns a key's plan and the decision behind it, from which the MCS objects are
// written.
func (p Planner) Plan(pipeline *endpoints.Pipeline, in Input, now time.Time) (plan.Plan, Decision) {
	var merged, inPlace plan.Plan
	var d Decision
	// The first of the two gets the room under the endpoint limit, so it must be one that can use it.
	if _, failed := mergedFailures(pipeline, in.Key); failed {
		inPlace = p.planInPlace(pipeline, in, now)
		// Otherwise the merged Service could be cut to what needs no write, and so be first again, without end.
		pipeline.ReleaseUnusedRoom(inPlace.Services, in.Attached)
		merged, d = p.planMerged(pipeline, in, now)
	} else {
		merged, d = p.planMerged(pipeline, in, now)
		inPlace = p.planInPlace(pipeline, in, now)
	}
	d.Skipped = merged.Verdict == plan.Skip
	return combine(in, merged, inPlace), d
}

// mergedFailures reports whether the last write of a key's merged Services failed, and returns the
// clusters whose slices did.
func mergedFailures(pipeline *endpoints.Pipeline, key plan.Key) (clusters sets.Set[string], failed bool) {
	for name, failedClusters := range pipeline.LastFailures {
		if name != key {
			clusters, failed = failedClusters.Union(clusters), true
		}
	}
	return clusters, failed
}

func (p Planner) planMerged(pipeline *endpoints.Pipeline, in Input, now time.Time) (plan.Plan, Decision) {
	last := in.Record()
	run := pipeline.Start(in.Slices)
	d := Decision{Input: in, udp: newUDPFlows(in.Slices, now)}
	d.unwritten, _ = mergedFailures(pipeline, in.Key)
	members := in.rank(p.members(in, last, run), last, now)
	if d.names = p.serviceNames(in, members); len(d.names) == 0 {
		return p.planWithoutService(in, members, now), d
	}
	members, d.former = in.succeed(members, last)
	d.Members, d.unread = members, in.unreadClusters(last, now)
	d.neverServed = !last.hasServed() && !slices.ContainsFunc(members, func(m *Member) bool { return !m.NeverServed })
	if unknown := in.unknownClusters(); in.Adopting && len(unknown) > 0 {
		// Adoption removes the other tool's slices, including those of the clusters that we
		// can't read yet.
		return plan.Plan{
			Verdict: plan.Skip, Notes: []string{"the takeover waits until " + kube.Sample(unknown) + " can be read"},
		}, d
	}
	if due := in.loadDeadline(); len(in.Services) == 0 && now.Before(due) {
		return plan.Plan{Verdict: plan.Skip, WakeAt: due}, d
	}
	d.Merge = mergeSpecs(withFormer(members, d.former))
	d.Imported = d.Merge.exporter != nil ||
		in.HasImport && slices.ContainsFunc(members, func(m *Member) bool { return m.Exported })
	asked := chooseAnnotations(in.LocalFailover, d.Merge.winner.Failover)
	chosen, policyErr := policyOf(asked, p.LocalName, in, members)
	if policyErr != nil {
		chosen = last.Policy
	}
	d.routing.policy = chosen
	p.filter(d, run, endpoints.Service{ZoneHints: d.Merge.winner.Hints, Copies: len(d.names) - 1})
	p.decide(&d, history{last.Policy, last.Failback, sets.KeySet(last.Members), in.serves}, now)
	d.podNames = d.assignPodNames()

	planned := d.plan()
	planned.AddNote(d.note())
	planned.Services = d.services()
	for _, want := range planned.Services {
		run.AddHints(want)
		planned.WakeAt = kube.Earliest(planned.WakeAt, d.udp.nextStep(want.Slices))
	}
	planned.AddProblems(p.refusals(in)...)
	run.Report(&planned)
	planned.AddProblems(d.problems(policyErr)...)
	planned.AddProblems(d.ignoredRequests(p.LocalName)...)
	planned.AddNote(d.abandonedNamesNote())
	planned.AddNote(in.skipped())
	return planned, d
}

// filter takes the members' endpoints through the stages that see all of them.
func (p Planner) filter(d Decision, run *endpoints.Run, service endpoints.Service) {
	d.Merge.matchPorts(d.Members)
	groups := make([]*endpoints.Group, len(d.Members))
	for i, m := range d.Members {
		groups[i] = &endpoints.Group{
			Source: endpoints.Source{
				Name: m.name, Remote: m.name != p.LocalName, Slices: slices.DeleteFunc(m.slices, d.isForeign),
			},
			Ports: m.servicePorts(), Fixed: m.fixed, Unused: d.routing.policy.rank(m.name) < 0,
			Lists: func(ports []discoveryv1.EndpointPort) bool {
				return meta.MayListEndpoints(m.mergedPorts(ports), d.Merge.winner.Headless)
			},
		}
	}
	service.Probe = d.probeAnnotation()
	run.Filter(service, groups...)
	for i, m := range d.Members {
		m.slices, m.path = groups[i].Slices, groups[i].Path
	}
}

// decide chooses who serves under the decision's policy. It must follow filter.
func (p Planner) decide(d *Decision, last history, now time.Time) {
	for _, m := range d.Members {
		d.routing.wakeAt = kube.Earliest(d.routing.wakeAt, p.findOutage(d.Input, m, now))
	}
	// The path check has already waited for --failback-after, so such a member returns like a new one.
	last.members = last.members.Difference(d.lostAtLastPlan())
	d.countReady()
	d.routing = p.route(last, d.Members, d.routing, now)
	if d.routing.serving.Len() < len(d.Members) {
		d.offers = d.countOffers()
		d.standby = d.standbyRoutes()
		d.portNumbers = d.servedPortNumbers()
	}
}

// plan returns what follows from the routing, apart from the Services.
func (d Decision) plan() plan.Plan {
	planned := plan.Plan{Verdict: plan.Want, State: d.state(), Members: d.memberStatus(), WakeAt: d.routing.wakeAt}
	for _, m := range d.Members {
		if m.state == held {
			planned.WakeAt = kube.Earliest(planned.WakeAt, m.View.Hold.Until)
		}
	}
	return planned
}

// planWithoutService is for a key that has no members, or only such as may not make a Service.
func (p Planner) planWithoutService(in Input, members []*Member, now time.Time) plan.Plan {
	if due := in.loadDeadline(); len(in.Services) > 0 && now.Before(due) {
		return plan.Plan{Verdict: plan.Skip, WakeAt: due}
	}
	// The guard is bypassed, because each cluster's own guard has already allowed the removal
	// of its slices.
	planned := plan.Plan{Verdict: plan.Gone, BypassRemovalGuard: true, Problems: p.refusals(in)}
	for _, v := range in.Views {
		if v.Joins() && v.RuleErr == nil && !v.EndpointsOnly { // The cluster's slices are still being fetched.
			return plan.Plan{Verdict: plan.Skip}
		}
	}
	planned.AddNote(in.skipped())
	if len(members) > 0 {
		planned.AddNote("only " + kube.Sample(namesOf(members)) + " offers it, and " + plan.EndpointsOnlyReason)
	}
	if len(planned.Notes) > 0 && len(planned.Problems) == 0 {
		planned.State = plan.StateSkipped
	}
	if local := in.Views[p.LocalName]; local.exists() && local.Service == nil {
		planned.State, planned.Notes = plan.StateWaiting, []string{"the ServiceExport has no Service yet"}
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

// serviceNames returns the name of the merged Service. If --mirror-namespace is set and some members
// join by label and some by export, there are two, because a ServiceImport's Service must be in
// the import's namespace.
func (p Planner) serviceNames(in Input, members []*Member) (names []plan.Key) {
	add := func(name plan.Key, asks func(*Member) bool) {
		exists := in.written(name) != nil && !meta.IsEmptied(in.written(name))
		if slices.ContainsFunc(members, func(m *Member) bool { return asks(m) && (!m.EndpointsOnly || exists) }) {
			names = append(names, name)
		}
	}
	add(GlobalName(in.Key), func(m *Member) bool { return m.Exported || p.FlatNamespace == "" })
	add(p.FlatName(in.Key), func(m *Member) bool { return m.Labelled && p.FlatNamespace != "" })
	return names
}

func (d Decision) services() (wanted []meta.DesiredService) {
	for _, name := range d.names {
		want := d.service(name)
		if name != GlobalName(d.Key) {
			want.AdoptLabels = map[string]string{meta.LabelGlobal: "true"}
			want.Service.Labels = want.AdoptLabels
		}
		wanted = append(wanted, want)
	}
	return wanted
}

func (d Decision) service(name plan.Key) meta.DesiredService {
	want := meta.DesiredService{ClusterLabel: mcs.LabelSourceCluster}
	for _, m := range d.Members {
		sliceLabels := map[string]string{mcs.LabelSourceCluster: m.name}
		if d.KeepsImportLabel && name == GlobalName(d.Key) {
			sliceLabels[mcs.LabelServiceName] = d.Key.Name
		}
		for _, slice := range d.memberSlices(m, name) {
			slice = d.podNames.apply(m.name, slice)
			slice.Labels = sliceLabels
			want.Slices = append(want.Slices, d.importSlices(m, slice)...)
		}
	}
	remembered := Record{
		Unread: d.unread, NeverServed: d.neverServed, Former: d.former,
		Policy: d.routing.policy, Failback: d.routing.failback,
	}
	remembered.setMembers(d.Members)
	want.Service = &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: name.Namespace, Name: name.Name,
			Annotations: map[string]string{annotationRecord: encode(remembered)},
		},
		Spec: d.Merge.spec(),
	}
	if len(d.podNames.stored) > 0 {
		want.Service.Annotations[annotationPodNames] = encode(d.podNames.stored)
	}
	return want
}
