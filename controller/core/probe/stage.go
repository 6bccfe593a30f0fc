package probe

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/resolve"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

const (
	// AnnotationFailed lists on a slice the addresses that their source calls ready and that
	// probes have made not ready. A new leader and `verify` start from it.
	AnnotationFailed = meta.Prefix + "probe-failed"
	// ReasonAllFailed is the reason of a Service whose endpoints all fail their probes.
	ReasonAllFailed = "ProbesFailing"
)

// Results returns the latest result of a target. It is nil without --probe.
type Results func(Target) Result

// Group is the slices of one source, with the ports of the Service that they came from.
type Group struct {
	Ports  []corev1.ServicePort
	Slices []meta.DesiredSlice
	// Fixed is true for endpoints that can't be taken out. They are probed only as evidence that
	// the fault is not the daemon's own.
	Fixed bool
}

// Outcome is what a plan must say about its probes.
type Outcome struct {
	Targets  []Target
	Problems []meta.Problem
	Note     string
}

// probed is one ready endpoint with its result.
type probed struct {
	slice    *meta.DesiredSlice
	endpoint int
	target   Target
	Result
	// wasOut is true if the present slices have it as failed.
	wasOut bool
	fixed  bool
}

func (p probed) failed() bool { return p.Streak <= -threshold || p.wasOut && p.Streak < threshold }

func (p probed) String() string {
	if p.Failure == "" {
		return p.target.Address.String()
	}
	return fmt.Sprintf("%s (%s)", p.target.Address, p.Failure)
}

// Apply makes the endpoints that fail their probes not ready, in the groups' slices.
// annotation is the Service's request, and written holds its present slices.
func (results Results) Apply(annotation string, written []*discoveryv1.EndpointSlice, groups ...Group) (out Outcome) {
	if annotation == "" {
		return out
	}
	if results == nil {
		return Outcome{Note: "the annotation " + Annotation + " has no effect without --probe"}
	}
	all, err := results.collect(annotation, written, groups)
	if err != nil {
		return Outcome{Problems: []meta.Problem{meta.ProblemOf(meta.ReasonInvalid, err).
			Prefixf("the annotation %s is %.80q, so nothing is probed", Annotation, annotation)}}
	}
	if !slices.ContainsFunc(all, func(p probed) bool { return !p.fixed }) {
		return out
	}
	// When nothing else is left, an endpoint that has only begun to recover counts as passing.
	if !slices.ContainsFunc(all, func(p probed) bool { return !p.failed() }) {
		for i := range all {
			all[i].wasOut = false
		}
	}
	var failing []string
	for _, p := range all {
		out.Targets = append(out.Targets, p.target)
		if p.failed() {
			failing = append(failing, p.String())
		}
	}
	if len(failing) == 0 {
		return out
	}
	if len(failing) == len(all) {
		out.Problems = []meta.Problem{
			meta.Problemf(ReasonAllFailed, "all endpoints fail their probes, so they keep their source's readiness").
				WithFix("check the path from the daemon to %s", kube.Sample(failing)),
		}
		return out
	}
	// Without evidence that another endpoint works, the fault may be the daemon's own.
	anotherPasses := slices.ContainsFunc(all, func(p probed) bool { return p.Streak > 0 && !p.failed() })
	markFailed(slices.DeleteFunc(all, func(p probed) bool {
		return p.fixed || !p.failed() || !p.wasOut && !anotherPasses
	}))
	out.Note = "probes fail for " + kube.Sample(failing)
	return out
}

func (results Results) collect(
	annotation string, written []*discoveryv1.EndpointSlice, groups []Group,
) (all []probed, _ error) {
	s, err := parse(annotation)
	if err != nil {
		return nil, err
	}
	wasOut := sets.New[string]()
	for _, slice := range written {
		wasOut.Insert(failedIn(slice.Annotations)...)
	}
	usable := len(groups) == 0
	for _, group := range groups {
		choice, portErr := s.choosePort(group.Ports)
		if portErr != nil {
			err = portErr
			continue
		}
		usable = true
		for i := range group.Slices {
			slice := &group.Slices[i]
			port := choice.in(slice.Ports)
			var hosts map[string]string
			if s.path != "" {
				hosts = resolve.HostsByAddress(slice.Annotations)
			}
			for n, e := range slice.Endpoints {
				// An address that no slice may hold is never dialled.
				if addr, ok := meta.ParseAddress(e.Addresses[0]); ok && port != 0 && meta.IsReady(e) {
					target := Target{Address: netip.AddrPortFrom(addr, port), Path: s.path, Host: hosts[e.Addresses[0]]}
					all = append(all, probed{
						slice, n, target, results(target), wasOut.Has(target.Address.String()), group.Fixed,
					})
				}
			}
		}
	}
	if !usable {
		return nil, err
	}
	return all, nil
}

func markFailed(failed []probed) {
	listed := map[*meta.DesiredSlice][]string{}
	for _, p := range failed {
		if listed[p.slice] == nil {
			p.slice.Endpoints, listed[p.slice] = slices.Clone(p.slice.Endpoints), failedIn(p.slice.Annotations)
		}
		listed[p.slice] = append(listed[p.slice], p.target.Address.String())
		// Serving is cleared too, because kube-proxy falls back on endpoints that are serving.
		conditions := &p.slice.Endpoints[p.endpoint].Conditions
		conditions.Ready, conditions.Serving = new(false), new(false)
	}
	for slice, addresses := range listed {
		slices.Sort(addresses)
		slice.Annotations = labels.Merge(slice.Annotations, labels.Set{AnnotationFailed: strings.Join(addresses, ",")})
	}
}

func failedIn(annotations map[string]string) []string {
	return strings.FieldsFunc(annotations[AnnotationFailed], func(r rune) bool { return r == ',' })
}

// FailedAddresses returns the addresses that probes have made not ready in a slice with these annotations.
func FailedAddresses(annotations map[string]string) sets.Set[string] {
	return sets.KeySet(failedByAddress(annotations))
}

func failedByAddress(annotations map[string]string) map[string]string {
	failed := map[string]string{}
	for _, text := range failedIn(annotations) {
		if target, err := netip.ParseAddrPort(text); err == nil {
			failed[target.Addr().String()] = text
		}
	}
	return failed
}

// FailuresOf returns the value of AnnotationFailed for a slice whose endpoints were taken from probed ones.
func FailuresOf(endpoints []discoveryv1.Endpoint, probed []meta.DesiredSlice) string {
	failed := map[string]string{}
	for _, slice := range probed {
		maps.Copy(failed, failedByAddress(slice.Annotations))
	}
	listed := sets.New[string]()
	for _, e := range endpoints {
		if target, found := failed[e.Addresses[0]]; found {
			listed.Insert(target)
		}
	}
	return strings.Join(sets.List(listed), ",")
}

// Undo makes the endpoints of a slice that was read back ready again, where only a probe
// had made them not ready. Failures of endpoints that the slice doesn't list stay on
// record.
func Undo(slice *meta.DesiredSlice) {
	failed := failedByAddress(slice.Annotations)
	for i, e := range slice.Endpoints {
		if failed[e.Addresses[0]] != "" {
			slice.Endpoints[i].Conditions.Ready, slice.Endpoints[i].Conditions.Serving = new(true), new(true)
			delete(failed, e.Addresses[0])
		}
	}
	delete(slice.Annotations, AnnotationFailed)
	if len(failed) > 0 {
		slice.Annotations[AnnotationFailed] = strings.Join(slices.Sorted(maps.Values(failed)), ",")
	}
}
