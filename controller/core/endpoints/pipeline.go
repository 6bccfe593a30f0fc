package endpoints

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/address"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/controller/core/resolve"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// incrementalFrom is the number of endpoints from which a whole plan costs more than a write.
const incrementalFrom = 500

// Caches are the inputs of the stages that are not a Service's own.
type Caches struct {
	Lookup resolve.Lookup
	// LocalUse says what has an address in the local cluster. If it is nil, nothing is known to.
	LocalUse func(string) address.LocalUse
	// Probes is nil without --probe.
	Probes probe.Results
	// Paths is nil with --path-check=false, and for a controller that reads no remote.
	Paths probe.Paths
	// Zones is nil without --zone-hints. known is false until the local Nodes have been read.
	Zones func() (_ address.Zones, known bool)
}

// Pipeline serves one plan of one key. It changes nothing outside itself, and collects what the
// plan depends on.
type Pipeline struct {
	Caches
	// LastAnswers are the Usage.Answers of the key's last plan.
	LastAnswers  resolve.Answers
	LastFailures Failures
	// Limit is the zero value if there is none.
	Limit Limit

	Usage Usage
	// wholeService is true once a stage has judged a Service's endpoints together.
	wholeService bool
}

// Failures has the merged and in-place Services that the last plan could not be written to, each
// with the sources whose slices failed. Routing must not rely on those alone.
type Failures map[plan.Key]sets.Set[string]

// Usage is what a plan needs of the daemon.
type Usage struct {
	// Answers has the host names to keep resolved, and Targets the addresses to keep probing.
	Answers resolve.Answers
	Targets []probe.Target
	// Growth is how many endpoints the plan adds from each source, and Refused how many it can't.
	Growth, Refused map[string]int
	// AvoidsLocal is true if an address is left out for as long as it is the local cluster's.
	AvoidsLocal bool
}

// AllowsIncremental reports whether a plan may have an incremental update. It must be large
// enough to be worth keeping in memory, and each stage must have worked slice by slice.
func (p *Pipeline) AllowsIncremental(planned plan.Plan) bool {
	return !p.wholeService && len(planned.Services) > 0 &&
		meta.CountEndpoints(planned.Services[0].Slices) >= incrementalFrom
}

// Update passes a source's changed slices through the stages, for an incremental update. It returns
// false if the Service must be planned whole. The limit is left to the caller, since a part of a
// Service can't show its growth.
func (c Caches) Update(source Source) (*Group, bool) {
	pipeline := &Pipeline{Caches: c}
	run := pipeline.Start(nil)
	group := run.Collect(source)
	run.Filter(Service{}, group)
	return group, !pipeline.wholeService && len(run.problems) == 0 && len(group.Slices) == len(source.Pods)
}

// Source is where some of a Service's endpoints come from. It has either a Service or Slices.
type Source struct {
	// Name is that of a cluster, or of the controller's one source.
	Name string
	// Remote is true if the path to the source is checked.
	Remote  bool
	Allowed Ranges

	// Service is a cluster's, Pods are its own slices, and Addresses says how they are reached.
	Service   *corev1.Service
	Pods      []*discoveryv1.EndpointSlice
	Addresses address.Chooser

	// Slices are what a planner has made of any other input.
	Slices []meta.DesiredSlice
}

// Group is one source's endpoints on their way through the stages.
type Group struct {
	Source
	// Unknown is true if the source's addresses can't be told now, so the present ones must stay.
	Unknown bool
	// Ports are those of the Service that the slices came from.
	Ports []corev1.ServicePort
	// Lists reports whether a slice with these ports may have endpoints in the Service that is planned.
	Lists func([]discoveryv1.EndpointPort) bool
	// Fixed is true for a user's own endpoints, which we neither write nor can take out.
	Fixed bool
	// Unused is true if routing will never pick the source, so that none of its endpoints is written.
	Unused bool
	// Path is "" unless the path to the source is checked.
	Path probe.PathState
}

// Service is what a Service asks of the stages.
type Service struct {
	// Probe is the value of probe.Annotation.
	Probe string
	// ZoneHints is true if traffic should stay in its zone.
	ZoneHints bool
	// Copies is how many further Services get the same endpoints.
	Copies int
	// Unlimited is true if the endpoints are taken from local slices. Those of a source have passed its limit.
	Unlimited bool
}

// scope is what a stage says of its own work on one Service.
type scope bool

const (
	// wholeService means that one slice's result may depend on the others, or on the written ones.
	wholeService scope = false
	// sliceBySlice means that it doesn't, which is also so if the stage had nothing to do.
	sliceBySlice scope = true
)

// The stages, in their order. The first list sees one source, and the second all of a Service's.
var (
	sourceStages  = []func(*Run, *Group) scope{chooseAddresses, keepValid, keepAllowed, keepNonLocal, storeAnswers}
	serviceStages = []func(*Run, []*Group) scope{applyLimit, applyProbes, checkPaths}
)

// Run takes the endpoints of one Service through the stages. A planner with one source calls Finish.
// One that routes among several calls Collect for each, then Filter, then routes, and ends with
// AddHints and Report.
type Run struct {
	// Names resolves the host names in a planner's input.
	Names *resolve.Names

	pipeline *Pipeline
	service  Service
	written  []*discoveryv1.EndpointSlice
	problems []meta.Problem
	notes    []string
}

// Start begins the work on a Service whose present slices are written.
func (p *Pipeline) Start(written []*discoveryv1.EndpointSlice) *Run {
	return &Run{Names: resolve.NewNames(p.Lookup, p.LastAnswers, written), pipeline: p, written: written}
}

// MakesProbes reports whether a request for probes has an effect.
func (r *Run) MakesProbes() bool { return r.pipeline.Probes != nil }

// GivesHints reports whether a request for zone hints has an effect.
func (r *Run) GivesHints() bool { return r.pipeline.Zones != nil }

func (r *Run) record(s scope) {
	r.pipeline.wholeService = r.pipeline.wholeService || s == wholeService
}

// Collect returns the valid and allowed endpoints of one source.
func (r *Run) Collect(source Source) *Group {
	group := &Group{Source: source}
	for _, stage := range sourceStages {
		r.record(stage(r, group))
	}
	return group
}

// Filter applies the limit, the probes and the path checks to all groups of a Service. Whatever is
// ready afterwards can be written, and may be routed to.
func (r *Run) Filter(service Service, groups ...*Group) {
	r.service = service
	for _, stage := range serviceStages {
		r.record(stage(r, groups))
	}
}

// AddHints gives zone hints to the slices that routing has made, if the Service asks for that.
func (r *Run) AddHints(routed meta.DesiredService) { r.record(addHints(r, routed)) }

// Report tells a plan what the stages have found.
func (r *Run) Report(planned *plan.Plan) {
	planned.AddProblems(r.problems...)
	r.Names.Report(planned)
	for _, note := range r.notes {
		planned.AddNote(note)
	}
	usage := &r.pipeline.Usage
	if usage.Answers == nil {
		usage.Answers = r.Names.Used()
	} else {
		maps.Copy(usage.Answers, r.Names.Used())
	}
}

// Finish gives a plan's first Service the endpoints of its only source, which needs no routing. If
// the source has no Service, they are the slices that the plan has so far.
func (r *Run) Finish(planned *plan.Plan, service Service, source Source) {
	defer r.Report(planned)
	if planned.Verdict != plan.Want {
		return
	}
	want := &planned.Services[0]
	source.Slices = want.Slices
	group := r.Collect(source)
	// A name that awaits its first answer must not leave the Service without endpoints.
	if group.Unknown || r.Names.Pending() && meta.CountEndpoints(group.Slices) == 0 {
		planned.Verdict, planned.Services = plan.Skip, nil
		return
	}
	group.Ports = want.Service.Spec.Ports
	group.Lists = func(ports []discoveryv1.EndpointPort) bool {
		return meta.MayListEndpoints(ports, meta.IsHeadless(want.Service))
	}
	r.Filter(service, group)
	want.Slices = group.WithoutFailover()
	r.AddHints(*want)
}

// WithoutFailover returns the slices for a Service that has no other source. They store only that
// the path has worked, so a loss causes no write.
func (g *Group) WithoutFailover() []meta.DesiredSlice {
	if g.Path.HasAnswered() {
		for i, slice := range g.Slices {
			g.Slices[i].Annotations = labels.Merge(slice.Annotations, labels.Set{
				meta.AnnotationPath: string(probe.PathAnswers),
			})
		}
	}
	return g.Slices
}
