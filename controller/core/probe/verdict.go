package probe

import (
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// Position is one endpoint among a group's slices.
type Position struct {
	Slice *meta.DesiredSlice
	Index int
}

// Verdict is what the probes have shown of a ready endpoint. It may neither pass nor fail yet.
type Verdict struct {
	Target        Target
	Passes, Fails bool
}

// Judge returns a verdict on each endpoint that Apply would probe, and changes nothing.
func (results Results) Judge(
	annotation string, written []*discoveryv1.EndpointSlice, group Group,
) map[Position]Verdict {
	if annotation == "" || results == nil {
		return nil
	}
	all, _ := results.collect(annotation, written, []Group{group}) // Apply reports the error.
	verdicts := make(map[Position]Verdict, len(all))
	for _, p := range all {
		verdicts[Position{p.slice, p.endpoint}] = Verdict{p.target, p.Streak >= threshold, p.failed()}
	}
	return verdicts
}
