package planner

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/controller/core/resolve"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file turns a member's slices into those that are written, and back.

// sourceSlice is the value of annotationSource, on an imported slice.
type sourceSlice struct {
	ID string `json:"id"`
	// Ports are the member's own, before the merge renamed or dropped any.
	Ports []discoveryv1.EndpointPort `json:"ports,omitempty"`
	// Standby is true if the slice has endpoints only for ports or a family that the serving
	// clusters lack.
	Standby bool `json:"standby,omitempty"`
	// OtherPorts is true for a second copy of such a slice, which stands by on its other ports.
	OtherPorts bool `json:"otherPorts,omitempty"`
	// Terminating is true if the slice lists the member's ready endpoints as terminating.
	Terminating bool `json:"terminating,omitempty"`
	// Inactive is true if the slice lists them as neither ready nor serving.
	Inactive bool `json:"inactive,omitempty"`
	// Overdue is true if the member's API server has been away for longer than its limit.
	Overdue bool `json:"overdue,omitempty"`
	// Pods is how many Pods were behind a load balancer or node port. It stops at min-ready,
	// so that scaling causes no write.
	Pods int `json:"pods,omitempty"`
	// Idle is set if the slice has a UDP port, and lists the member's ready endpoints as terminating.
	Idle idlePeriod `json:"idle,omitzero"`
	// InPlace stands in for the record, since a user's Service is never written.
	InPlace inPlaceRecord `json:"inPlace,omitzero"`
}

func sourceOf(slice *discoveryv1.EndpointSlice) sourceSlice { return decodeSource(slice.Annotations) }

// decodeSource returns the zero value if the annotation is missing or damaged.
func decodeSource(annotations map[string]string) (source sourceSlice) {
	if json.Unmarshal([]byte(annotations[annotationSource]), &source) != nil {
		return sourceSlice{}
	}
	return source
}

func isStandby(slice *discoveryv1.EndpointSlice) bool { return sourceOf(slice).Standby }

// KeepsOut reports whether a slice's endpoints are ready at their source, and not here.
func KeepsOut(slice *discoveryv1.EndpointSlice) bool { return sourceOf(slice).keepsOut() }

func (s sourceSlice) keepsOut() bool { return s.Terminating || s.Inactive }

// memberSlices returns the slices that a member has in one Service. There is at least an
// empty one, because the guard and prune recognize a member by its slices.
func (d Decision) memberSlices(m *Member, service plan.Key) []meta.DesiredSlice {
	if m.restored && d.written(service) != nil {
		// Only this Service's own slices are restored. Otherwise the key's other Service would
		// refill this one while prune empties both.
		own := restoreAll(slices.DeleteFunc(d.SlicesOf(m.name), func(slice *discoveryv1.EndpointSlice) bool {
			return meta.ServiceOf(slice) != service
		}))
		// The member's own copies have been through the pipeline.
		var kept []meta.DesiredSlice
		for _, slice := range m.slices {
			if i := slices.IndexFunc(own, func(other meta.DesiredSlice) bool { return sameID(slice, other) }); i >= 0 {
				slice.StoredAs = own[i].StoredAs
				kept = append(kept, slice)
			}
		}
		return kept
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

func sameID(a, b meta.DesiredSlice) bool { return a.ID == b.ID && a.AddressType == b.AddressType }

// importSlices returns what is written for one of a member's slices.
func (d Decision) importSlices(m *Member, slice meta.DesiredSlice) []meta.DesiredSlice {
	source := sourceSlice{
		ID: slice.ID, Ports: slice.Ports, Overdue: m.overdue, Pods: min(m.pods, d.routing.policy.MinReady),
	}
	slice.Ports = m.mergedPorts(slice.Ports)
	if d.routing.serving.Has(m.name) {
		return []meta.DesiredSlice{d.annotated(m, slice, source, meta.DrainKept)}
	}
	served, other := slice, slice
	served.Ports, other.Ports = nil, nil
	for _, port := range slice.Ports {
		if d.standby[m.name].Has(meta.Route{Family: slice.AddressType, Port: *port.Name}) {
			served.Ports = append(served.Ports, port)
		} else {
			other.Ports = append(other.Ports, port)
		}
	}
	if len(served.Ports) == 0 {
		return []meta.DesiredSlice{d.withoutTraffic(m, slice, source, meta.DrainDone)}
	}
	servedSource := source
	servedSource.Standby = true
	written := []meta.DesiredSlice{d.annotated(m, served, servedSource, meta.DrainKept)}
	// Conditions hold for all ports of a slice, so it takes a second one to go on standing by.
	if d.mode == modeStandby && len(other.Ports) > 0 {
		other.ID, source.OtherPorts = other.ID+"/other-ports", true
		written = append(written, d.withoutTraffic(m, other, source, meta.DrainKept))
	}
	return written
}

// withoutTraffic returns the slice of a member that doesn't serve its ports.
func (d Decision) withoutTraffic(
	m *Member, slice meta.DesiredSlice, source sourceSlice, drain string,
) meta.DesiredSlice {
	switch {
	case d.routing.mayServe(m.name) && (m.drained() || d.mode == modeStandby):
		// kube-proxy uses serving, terminating endpoints exactly when none is ready. Beside another
		// standby, a drained cluster must not be one of those.
		yields := m.drained() && d.mode == modeStandby &&
			!d.isLastStandby(m, meta.RoutesOf(slice.AddressType, slice.Ports))
		source.Terminating = true
		slice = d.standingBy(m, slice, &source, !yields)
	case d.routing.policy.rank(m.name) >= 0:
		// The endpoints are stored so that their path can be checked, and so that a daemon which
		// starts while the member's API server is away can fail over to it.
		source.Inactive = true
		slice.Endpoints = keptOut(slice, inactive)
	default:
		slice.Endpoints = nil
	}
	return d.annotated(m, slice, source, drain)
}

// annotated returns a slice with all that a later plan must know of its member. drain is the value
// of meta.AnnotationDrained, if the member is drained.
func (d Decision) annotated(m *Member, slice meta.DesiredSlice, source sourceSlice, drain string) meta.DesiredSlice {
	if d.mode == modeStandby {
		source.InPlace = inPlaceRecord{Policy: d.routing.policy, Failback: d.routing.failback}
	}
	slice.Annotations = labels.Merge(slice.Annotations, labels.Set{annotationSource: encode(source)})
	if m.drained() {
		slice.Annotations[meta.AnnotationDrained] = drain
		slice.Annotations[meta.AnnotationDrainedBy] = encode(m.drains)
	}
	if m.path.HasAnswered() {
		slice.Annotations[meta.AnnotationPath] = string(m.path)
	}
	if m.state == live {
		slice.ClusterID = m.View.ClusterID
	}
	if m.state == held {
		slice.Annotations[meta.AnnotationHeldSince] = m.View.Hold.Since.UTC().Format(time.RFC3339)
	}
	return slice
}

// inactive are the conditions of an endpoint that no data plane uses.
var inactive = discoveryv1.EndpointConditions{Ready: new(false), Serving: new(false), Terminating: new(false)}

// terminating returns the conditions of a Pod that is shutting down. Data planes leave its open
// connections alone.
func terminating(serving bool) discoveryv1.EndpointConditions {
	return discoveryv1.EndpointConditions{Ready: new(false), Serving: &serving, Terminating: new(true)}
}

// keptOut returns a slice's endpoints that could take traffic, with other conditions. Those
// that fail their probes are listed as inactive, so that they can recover while their source
// can't be read.
func keptOut(slice meta.DesiredSlice, conditions discoveryv1.EndpointConditions) (listed []discoveryv1.Endpoint) {
	failed := probe.FailedAddresses(slice.Annotations)
	for _, e := range slice.Endpoints {
		switch {
		case meta.IsServing(e):
			e.Conditions = conditions
		case failed.Has(e.Addresses[0]):
			e.Conditions = inactive
		default:
			continue
		}
		listed = append(listed, e)
	}
	return listed
}

// restore turns an imported slice back into the copy that it was made from.
func restore(slice *discoveryv1.EndpointSlice) meta.DesiredSlice {
	source := sourceOf(slice)
	if source.ID == "" {
		source = sourceSlice{ID: slice.Name, Ports: slice.Ports}
	}
	restored := meta.DesiredSlice{
		ID: source.ID, AddressType: slice.AddressType, Ports: source.Ports, StoredAs: slice.Name,
		Annotations: map[string]string{},
		Endpoints:   slices.Clone(meta.OriginalHostnames(slice)),
	}
	for i := range restored.Endpoints {
		restored.Endpoints[i].Hints = nil
		meta.NameAfterPod(&restored.Endpoints[i]) // Earlier releases have stored the reference.
		if source.keepsOut() {
			restored.Endpoints[i].Conditions = discoveryv1.EndpointConditions{
				Ready: new(true), Serving: new(true), Terminating: new(false),
			}
		}
	}
	// A hold's start time, the last DNS answers, the failed probes, the kind of addresses and the room
	// under the limit stay while the cluster can't be read, which is the case after each restart.
	for _, key := range []string{
		meta.AnnotationHeldSince, resolve.Annotation, probe.AnnotationFailed, meta.AnnotationSelectorless,
		meta.AnnotationUnlistedCount,
	} {
		if value, ok := slice.Annotations[key]; ok {
			restored.Annotations[key] = value
		}
	}
	probe.Undo(&restored)
	return restored
}

// restoreAll restores each slice once, even if two merged Services have a copy of it.
func restoreAll(written []*discoveryv1.EndpointSlice) (restored []meta.DesiredSlice) {
	type copyID struct {
		service plan.Key
		family  discoveryv1.AddressType
		id      string
	}
	places := map[copyID]int{}
	for _, slice := range written {
		part := restore(slice)
		id := copyID{meta.ServiceOf(slice), part.AddressType, part.ID}
		// The endpoints of a slice that could not be written stay in the slices that had them before.
		if i, isSplit := places[id]; isSplit {
			restored[i].Endpoints = withoutDuplicates(append(restored[i].Endpoints, part.Endpoints...))
			continue
		}
		places[id] = len(restored)
		restored = append(restored, part)
	}
	slices.SortFunc(restored, func(a, b meta.DesiredSlice) int {
		return cmp.Or(meta.CompareSlices(a, b), len(b.Endpoints)-len(a.Endpoints))
	})
	return slices.CompactFunc(restored, sameID)
}

func withoutDuplicates(listed []discoveryv1.Endpoint) []discoveryv1.Endpoint {
	slices.SortStableFunc(listed, meta.CompareEndpoints)
	return slices.CompactFunc(listed, func(a, b discoveryv1.Endpoint) bool { return meta.CompareEndpoints(a, b) == 0 })
}
