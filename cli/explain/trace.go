package explain

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/cli/command"
	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file turns what a controller's planner says of one key into steps.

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
	if meta.CountReady(written) > 0 {
		r.checkStoredLoss(ctx, t)
	}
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
		case problem.Reason == probe.ReasonPathDown:
			r.describePathDown(t, problem)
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
	for _, want := range t.Wanted {
		for _, slice := range want.Slices {
			r.describeDrains(slice.Labels[meta.LabelSourceCluster], slice.Annotations)
		}
	}
	for _, slice := range written {
		cluster := slice.Labels[meta.LabelSourceCluster]
		r.describeDrains(cluster, slice.Annotations)
		if cluster != "" && cluster != r.Settings.ClusterName && r.source(cluster) == nil {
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

// describeDrains tells of the drains that a cluster's slice with these annotations obeys.
func (r *route) describeDrains(cluster string, annotations map[string]string) {
	if annotations[meta.AnnotationDrained] == meta.DrainKept {
		r.add(Warning, r.clusterOf(cluster), "%s is drained, but keeps the traffic because it has the last ready endpoints; make another cluster's Pods ready", cluster)
		return
	}
	for _, drain := range report.DrainsOn(annotations) {
		// The context of a cluster that was not read is a guess.
		storedIn, how := command.KubeFlags{Kubeconfig: r.Kubeconfig, Context: cluster}, ""
		if source := r.source(cluster); drain.Source != "" {
			storedIn.Context, how = r.Local.Context, " for this cluster only"
		} else if source != nil || cluster == r.Settings.ClusterName {
			storedIn.Context = r.clusterOf(cluster).Context
		}
		r.add(Warning, r.clusterOf(cluster), "%s is drained%s, so its endpoints get no traffic; to end the drain of %s, run `%s`",
			cluster, how, drain, drain.UndoCommand(storedIn.Args()...))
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
	r.add(OK, r.Local, "Consul has %s of %s", counted(t.Exported.Ready, "passing instance"), t.Origin.Key)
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
			r.add(OK, r.Local, "%s has %s", cache.MetaObjectToName(svc), counted(ready, "ready endpoint"))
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
