package clusterset

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file has what the status says about a merged Service.

const reasonConflict = "Conflict"

// refusals reports the Services that were offered and can't join.
func (p planner) refusals(in input) []meta.Problem {
	var problems []meta.Problem
	for _, name := range slices.Sorted(maps.Keys(in.views)) {
		v := in.views[name]
		if v.ruleErr != nil {
			problems = append(problems, meta.Problemf(plan.ReasonInvalid, "%s: %v", name, v.ruleErr))
		}
		if reason, message := v.validity(); reason == mcs.ServiceExportReasonInvalidServiceType && v.skipped == "" {
			problem := meta.Problemf(plan.ReasonInvalid, "%s can't join: %s", name, message)
			if name == p.localName {
				problem.About = plan.Reference("v1", "Service", v.service)
			}
			problems = append(problems, problem)
		}
	}
	return problems
}

// skipped says which clusters' Services are left out on purpose, and why.
func (in input) skipped() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(in.views)) {
		if reason := in.views[name].skipped; reason != "" {
			parts = append(parts, name+" is skipped: "+reason)
		}
	}
	return strings.Join(parts, "; ")
}

func (d decision) problems(policyErr error) []meta.Problem {
	var problems []meta.Problem
	add := func(reason, format string, args ...any) {
		problems = append(problems, meta.Problemf(reason, format, args...))
	}
	if policyErr != nil {
		add(plan.ReasonInvalid, "%v; until then the failover stays as it was", policyErr)
	}
	known := knownClusters(d.input, d.members)
	if unknown := sets.New(d.routing.policy.Order...).Delete(others).Difference(known); unknown.Len() > 0 && !d.partial {
		add(plan.ReasonInvalid, "the annotation %s names %s, but the clusters are %s; correct the name, or link that cluster; the rest of the order holds",
			annotationFailover, strings.Join(sets.List(unknown), ", "), strings.Join(sets.List(known), ", "))
	}
	if d.routing.serving.Len() == 0 {
		add(plan.ReasonInvalid, "the annotation %s names none of the members (%s), so none serves; name one, or end the order with *",
			annotationFailover, strings.Join(namesOf(d.members), ", "))
	}
	for _, c := range d.merge.conflicts {
		add(reasonConflict, "%s; make the clusters agree", c.message)
	}
	for _, m := range d.members {
		problems = append(problems, m.problems...)
		if m.state == held {
			problems = append(problems, plan.HeldProblem(m.name, "its share", m.view.hold.Replaced, m.view.hold.Until))
		}
	}
	if export := d.merge.winner.view.export; export != nil {
		if _, _, invalid := exportedKeys(export); len(invalid) > 0 {
			add(plan.ReasonInvalid, "the ServiceExport in %s exports %s, which no object can carry; correct those labels or annotations",
				d.merge.winner.name, kube.Sample(invalid))
		}
	}
	if d.importTaken && anyExported(d.members) {
		add(meta.ReasonNameConflict, "ServiceImport %s already exists and was not made by this installation; stop the tool that made it, and delete it", d.key)
	}
	return problems
}

// state returns the Service's state, which follows from the member in the worst state.
func (d decision) state() plan.State {
	worst := live
	for _, m := range d.members {
		if m.state != removed || !d.partial {
			worst = max(worst, m.state)
		}
	}
	switch worst {
	case held:
		return plan.StateHeld
	case removed:
		return plan.StateOrphaned
	case unreachable, settling:
		return plan.StateWaiting
	default:
		return ""
	}
}

func (d decision) memberStatus() []plan.Member {
	members := make([]plan.Member, len(d.members))
	for i, m := range d.members {
		ready := d.routing.ready[m.name]
		members[i] = plan.Member{Name: m.name, ReadyEndpoints: ready, Serving: ready > 0 && (m.fixed || d.routing.serving.Has(m.name) || d.standby[m.name].Len() > 0)}
	}
	return members
}

// note says which clusters serve, and why.
func (d decision) note() string {
	var parts []string
	if len(d.routing.policy.Order) > 0 && !d.routing.policy.shared {
		parts = append(parts, d.routing.policy.String())
	}
	for _, m := range d.members {
		role := d.routing.role(m)
		if ports := d.standby[m.name]; ports.Len() > 0 {
			role += ", but serves the port " + strings.Join(sets.List(ports), " and ")
		}
		part := fmt.Sprintf("%s %s (%d ready", m.name, role, d.routing.ready[m.name])
		if len(m.importedFrom) > 0 {
			part += ", without its slices from " + kube.Sample(m.importedFrom)
		}
		switch {
		case m.state == removed && d.partial:
			part += ", not read"
		case m.state == unreachable:
			part += ", unreachable"
		case m.state == removed:
			part += ", no longer connected: configure it again, or run `svcbridge prune --source " + m.name + "`"
		}
		parts = append(parts, part+")")
	}
	return strings.Join(parts, "; ")
}

func (r routing) role(m *member) string {
	switch cluster := m.name; {
	case m.drained && r.serving.Has(cluster) && r.ready[cluster] > 0:
		return "is drained, but serves because it has the last ready endpoints"
	case m.drained && m.fixed:
		return "is drained, but its own ready Pods can't be taken out"
	case m.drained:
		return "is drained"
	case r.serving.Has(cluster), m.fixed && r.ready[cluster] > 0:
		return "serves"
	case r.withdrawn.Has(cluster):
		return "is withdrawn by --failover-after"
	case r.policy.rank(cluster) < 0:
		return "is not in the order"
	case slices.Contains(r.failback.To, cluster):
		return "returns after --failback-after"
	default:
		return "stands by"
	}
}
