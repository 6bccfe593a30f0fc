package explain

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// route follows one controller's way from a source to the local endpoints.
type route struct {
	*Question
	*steps
	Controller
	marks controller.Marks
	// doubt is true if the dry run lacked some input, so that the daemon may rightly plan otherwise.
	doubt bool
	// hardDoubt is true if that input may also be the cause of a problem.
	hardDoubt bool
	// confined is true if the dry run saw one namespace, and the daemon may see more.
	confined bool
}

// routes returns the steps of each route that a controller has for the name, if any.
func (q *Question) routes(ctx context.Context, c Controller) (routes []*steps) {
	marks := c.Marks()
	if marks.Namespace != "" && marks.Namespace != q.Service.Namespace {
		return nil
	}
	requests := q.requests(ctx, marks)
	start := func(from ...*Cluster) *route {
		r := &route{Question: q, steps: &steps{controller: c.Name}, Controller: c, marks: marks, doubt: !q.Daemon.FlagsKnown}
		r.describeRequests(requests, from)
		routes = append(routes, r.steps)
		return r
	}
	var dry dryRun
	why := q.whyNoPlan(c, marks)
	if why == "" && !c.Off {
		if dry = q.plan(ctx, c, marks); dry.isBlind() {
			dry.traces = nil
		}
	}

	explained := sets.New[*Cluster]()
	for _, t := range dry.traces {
		from := q.clusters()
		if source := q.source(t.Origin.Source); source != nil {
			from = []*Cluster{source}
		}
		explained.Insert(from...)
		r := start(from...)
		r.describeForbidden(dry.forbidden)
		r.confined = dry.confined
		r.follow(ctx, t, from)
	}
	for _, request := range requests {
		if explained.Has(request.in) || request.asks+request.miss == "" {
			continue
		}
		explained.Insert(request.in)
		r := start(request.in)
		r.describeForbidden(dry.forbidden)
		r.followWithoutPlan(ctx, request, dry, why)
	}
	if len(routes) == 0 {
		// The request may be in an object that the caller can't read, such as a Lease or a ServiceExport.
		hidden := slices.ContainsFunc(dry.forbidden, func(f informers.Forbidden) bool { return f.Optional || marks.Namespace != "" })
		if outputs := q.outputsOf(c.Name); len(outputs) > 0 || hidden {
			r := start()
			r.describeForbidden(dry.forbidden)
			r.isAside = len(outputs) == 0 && marks.Namespace == ""
			r.followOutputs(ctx, outputs, why)
		}
	}
	return routes
}

// whyNoPlan says why a controller's planner can't be run here, or is "".
func (q *Question) whyNoPlan(c Controller, marks controller.Marks) string {
	switch {
	case c.Unusable != nil:
		return "its plan depends on flags that are not known; " + c.Unusable.Error()
	case marks.NeedsConsul && q.WithoutConsul:
		return withoutConsul
	case c.Imports && len(q.Sources) == 0:
		return "no other cluster was read; name its source first in --contexts"
	}
	return ""
}

const withoutConsul = "Consul was not read; pass --consul-address, with a token in $CONSUL_HTTP_TOKEN if it needs one"

// outputsOf returns a controller's local Services that have the name in question, or come from it.
func (q *Question) outputsOf(controller string) (outputs []*corev1.Service) {
	for i := range q.Local.services {
		svc := &q.Local.services[i]
		if origin, ok := meta.OriginOf(svc); ok && q.Settings.IsOutputOf(controller, svc) && (svc.Name == q.Service.Name || origin.Key.Name == q.Service.Name) {
			outputs = append(outputs, svc)
		}
	}
	return outputs
}

func (r *route) describeRequests(requests []request, from []*Cluster) {
	for _, request := range requests {
		if !slices.Contains(from, request.in) {
			continue
		}
		for _, miss := range request.ignored {
			r.add(Warning, request.in, "%s", miss)
		}
		// One object may miss while another of the same name and cluster asks.
		if request.asks != "" {
			r.add(OK, request.in, "%s", request.asks)
		} else if request.miss != "" && !slices.ContainsFunc(requests, request.isMadeUpFor) {
			r.add(Broken, request.in, "%s", request.miss)
		}
	}
}

func (r request) isMadeUpFor(other request) bool { return other.in == r.in && other.asks != "" }

func (r *route) describeForbidden(forbidden []informers.Forbidden) {
	for _, c := range r.clusters() {
		var names []string
		for _, f := range forbidden {
			if r.clusterOf(f.Cluster) != c {
				continue
			}
			r.doubt, r.hardDoubt = true, r.hardDoubt || !f.Optional && f.Name == ""
			name := f.Resource
			if f.Name != "" {
				name += " named " + f.Name + " in " + f.Namespace
			} else if f.Namespace == "" {
				name += " in the whole cluster"
			}
			names = append(names, name)
		}
		if len(names) > 0 {
			r.add(Unseen, c, "you may not list %s, which %s reads; an administrator's explain would show what follows from that", strings.Join(sets.List(sets.New(names...)), ", "), r.Name)
		}
	}
}

// isServed checks what the daemon's flags alone decide.
func (r *route) isServed() bool {
	switch confinedTo := r.Settings.WatchNamespace; {
	case r.Off:
		r.add(Broken, r.Local, "the daemon doesn't run %s; add it to --controllers, or to the chart's controllers", r.Name)
	case confinedTo != "" && confinedTo != r.Service.Namespace && (r.Settings.MirrorNamespace == "" || !r.Imports):
		r.add(Broken, r.Local, "the daemon sees only the namespace %s; remove --watch-namespace, or install another for %s", confinedTo, r.Service.Namespace)
	}
	return !r.isBroken()
}

// followWithoutPlan is for an object that asks, or tries to, and that no trace is about.
func (r *route) followWithoutPlan(ctx context.Context, request request, dry dryRun, why string) {
	if !r.isServed() {
		return
	}
	if r.Imports && request.in != r.Local {
		r.checkSources(ctx, []*Cluster{request.in})
	}
	switch {
	case dry.err != nil:
		why = "its planner could not be run; " + kube.Redact(dry.err)
	case why == "" && !dry.isBlind() && !r.hardDoubt:
		r.add(Broken, request.in, "%s makes nothing of that under the name %s; if the mark turns it off or gives another name, change it or ask about that name", r.Name, r.Service)
	}
	r.followOutputs(ctx, r.outputsOf(r.Name), why)
}

// followOutputs looks at what exists, where no plan says what should.
func (r *route) followOutputs(ctx context.Context, outputs []*corev1.Service, why string) {
	if r.isAside || !r.isServed() {
		return
	}
	if why != "" {
		r.add(Unseen, r.Local, "%s", why)
	}
	for _, svc := range outputs {
		origin, _ := meta.OriginOf(svc)
		if r.Imports && origin.Source != kube.LocalName && r.source(origin.Source) == nil {
			r.add(Unseen, r.Local, "%s comes from %s; name that cluster first in --contexts, as %[2]s=CONTEXT", svc.Name, origin.Source)
		}
		if since, held := meta.HeldSince(svc); held {
			r.add(Broken, r.Local, "the source of %s is gone, and its removal has been held since %s; bring the source back, or run `svcbridge prune --held`", svc.Name, since)
		}
		r.Daemon.checkOrigin(r, origin)
	}
	r.checkEndpoints(ctx, outputs, "")
}

// follow turns a trace into steps. from has the clusters whose Services it may be made of.
func (r *route) follow(ctx context.Context, t controller.Trace, from []*Cluster) {
	if !r.isServed() {
		return
	}
	written := r.writtenSlices(ctx, t)
	r.checkPlan(t, written)
	if r.Imports {
		r.checkSources(ctx, from)
		r.describeMembers(t, written)
	}
	if t.Exported == nil && len(t.Wanted) > 0 && !r.Settings.CreateNamespaces && (!r.Imports || r.Settings.MirrorNamespace == "") && r.lacksNamespace(ctx, r.Local) {
		r.add(Broken, r.Local, "the namespace %s is missing or being deleted; create it, or run the daemon with --create-namespaces", r.Service.Namespace)
	}
	if t.Exported != nil {
		r.followExport(ctx, t)
		return
	}
	if len(t.Wanted) > 0 {
		var names []string
		for _, want := range t.Wanted {
			names = append(names, cache.MetaObjectToName(want.Service).String())
		}
		r.add(OK, r.Local, "%s", strings.TrimSuffix("the plan has "+kube.Sample(names)+": "+t.Note, ": "))
	}
	r.Daemon.checkOrigin(r, t.Origin)
	hasSlices := slices.ContainsFunc(t.Wanted, func(want meta.DesiredService) bool { return len(want.Slices) > 0 })
	r.checkWritten(ctx, t, len(t.Services) == 0 || hasSlices && meta.CountReady(written) == 0)
	r.checkEndpoints(ctx, t.Services, t.Note)
}

// writtenSlices returns our slices of a trace's present Services.
func (r *route) writtenSlices(ctx context.Context, t controller.Trace) (written []*discoveryv1.EndpointSlice) {
	for _, svc := range t.Services {
		list, _ := r.Local.slicesOf(ctx, svc) // checkEndpoints reports an error.
		for _, slice := range list {
			if origin, ok := meta.OriginOf(slice); ok && origin == t.Origin {
				written = append(written, slice)
			}
		}
	}
	return written
}

func isHeld[T kube.Object](obj T) bool {
	_, held := meta.HeldSince(obj)
	return held
}

func (r *route) checkPlan(t controller.Trace, written []*discoveryv1.EndpointSlice) {
	// The guard of a dry run counts only what it sees, so a hold counts only if the daemon has recorded it.
	held := slices.ContainsFunc(t.Services, isHeld) || slices.ContainsFunc(written, isHeld) || t.Exported != nil && t.Exported.Held
	for _, problem := range t.Problems {
		switch {
		case problem.Reason == plan.ReasonRemovalHeld && !held:
		case problem.Message == t.Provisional,
			r.hardDoubt && problem.Reason != plan.ReasonInvalid && problem.Reason != meta.ReasonNameConflict,
			r.confined && problem.Reason == r.marks.TargetReason && !strings.Contains(problem.Message, " "+r.Service.Namespace+"/"):
			r.add(Unseen, r.Local, "from here it looks like %s, which the daemon may see otherwise: %s", problem.Reason, problem.Message)
		default:
			r.add(Broken, r.Local, "%s: %s", problem.Reason, problem.Message)
		}
	}
	switch {
	case t.Err != nil:
		r.add(Unseen, r.Local, "its planner failed; %s", kube.Redact(t.Err))
	case t.State == plan.StateSkipped && !r.Daemon.FlagsKnown && len(t.Services) > 0:
		r.add(Unseen, r.Local, "with the flags that are known it would be skipped, as %s; pass the daemon's own flags", t.Note)
	case t.State == plan.StateSkipped:
		r.add(Broken, r.Local, "it is skipped on purpose: %s; change that if the Service should come here", strings.ReplaceAll(t.Note, "; ", ", and "))
	case t.State == plan.StateWaiting || t.State == plan.StateRefused:
		r.add(Broken, r.Local, "it is %s: %s", t.State, cmp.Or(t.Note, "its endpoints can't be told yet; try again"))
	case t.Exported == nil && len(t.Wanted) == 0 && len(t.Services) > 0 && !r.doubt:
		r.add(Broken, r.Local, "nothing asks for %s any more, so it is about to be removed; restore its source and the source's label or annotation", t.Services[0].Name)
	}
}

// describeMembers tells of the clusters whose endpoints get no traffic, or that were not read.
func (r *route) describeMembers(t controller.Trace, written []*discoveryv1.EndpointSlice) {
	drain := func(cluster, state string) {
		if state == meta.DrainKept {
			r.add(Warning, r.clusterOf(cluster), "%s is drained, but keeps the traffic because it has the last ready endpoints; make another cluster's Pods ready", cluster)
		} else if state != "" {
			r.add(Warning, r.clusterOf(cluster), "%s is drained, so its endpoints get no traffic; run `svcbridge drain --undo` there, or remove the annotation %s", cluster, meta.AnnotationDrain)
		}
	}
	for _, want := range t.Wanted {
		for _, slice := range want.Slices {
			drain(slice.Labels[meta.LabelSourceCluster], slice.Annotations[meta.AnnotationDrained])
		}
	}
	for _, slice := range written {
		cluster := slice.Labels[meta.LabelSourceCluster]
		if drain(cluster, slice.Annotations[meta.AnnotationDrained]); cluster != "" && cluster != r.Settings.ClusterName && r.source(cluster) == nil {
			r.doubt = true
			r.add(Unseen, r.Local, "it also has endpoints from %s; add that cluster to --contexts", cluster)
		}
	}
	for _, member := range slices.Concat(t.Members, t.AttachedMembers) {
		if source := r.source(member.Name); source != nil {
			r.Daemon.checkLink(r, source)
		}
	}
}

// checkWritten compares the plan with the output. isEmpty is true if that leads nowhere.
func (r *route) checkWritten(ctx context.Context, t controller.Trace, isEmpty bool) {
	if len(t.Differences) == 0 || r.isBroken() {
		return
	}
	first := t.Differences[0]
	// Other flags or inputs may explain other endpoints, but hardly that there are none.
	if r.doubt && !isEmpty {
		r.add(Unseen, r.Local, "%s differs from the plan, perhaps for what could not be seen: %s", first.Service, first.Text)
		return
	}
	r.add(Broken, r.Local, "%s is not as planned: %s; %s", first.Service, first.Text, r.Daemon.whyNotWritten(ctx, r, t.Origin))
}

func (r *route) followExport(ctx context.Context, t controller.Trace) {
	r.add(OK, r.Local, "%s", strings.TrimSuffix("its name in Consul is "+t.Origin.Key.String()+": "+t.Note, ": "))
	if svc := r.Local.service(r.Service.Name); svc != nil && len(svc.Spec.ExternalIPs) == 0 && t.Exported.Ready == 0 {
		r.checkSources(ctx, []*Cluster{r.Local})
	}
	r.Daemon.checkOrigin(r, t.Origin)
	if r.WithoutConsul {
		r.add(Unseen, r.Local, withoutConsul)
		return
	}
	if r.checkWritten(ctx, t, t.Exported.Ready == 0); t.Exported.Ready == 0 {
		r.add(Broken, r.Local, "Consul has no passing instance of %s; %s", t.Origin.Key, cmp.Or(t.Note, "make a Pod ready"))
		return
	}
	r.add(OK, r.Local, "Consul has %d passing instances of %s", t.Exported.Ready, t.Origin.Key)
	r.arrived = true
}

// checkEndpoints is the last step. It is broken only if none of the Services leads anywhere.
func (r *route) checkEndpoints(ctx context.Context, services []*corev1.Service, note string) {
	var empty []string
	for _, svc := range services {
		list, err := r.Local.slicesOf(ctx, svc)
		for _, slice := range list {
			if failed := slice.Annotations[probe.AnnotationFailed]; failed != "" {
				r.add(Warning, r.Local, "%s fails its probes, and gets no traffic; check the path from the daemon to it, and the annotation %s", failed, probe.Annotation)
			}
		}
		switch ready := meta.CountReady(list); {
		case svc.Spec.Type == corev1.ServiceTypeExternalName:
			r.add(OK, r.Local, "%s is an alias for %s", cache.MetaObjectToName(svc), svc.Spec.ExternalName)
			r.arrived = true
		case err != nil:
			r.add(Unseen, r.Local, "can't read the endpoints of %s; %s", svc.Name, kube.Redact(err))
		case ready > 0:
			r.add(OK, r.Local, "%s has %d ready endpoints", cache.MetaObjectToName(svc), ready)
			r.arrived = true
		case len(svc.Spec.Selector) > 0:
			empty = append(empty, r.Local.whyNoneReady(ctx, svc, list))
		default:
			empty = append(empty, cache.MetaObjectToName(svc).String()+" has no ready endpoint; "+cmp.Or(note, "make an instance at its source ready"))
		}
	}
	for _, why := range empty {
		if r.arrived {
			r.add(Warning, r.Local, "%s", why)
		} else {
			r.add(Broken, r.Local, "%s", why)
		}
	}
}
