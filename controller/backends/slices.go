package backends

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file turns the choice into slices. They also list the endpoints that get no traffic, as terminating,
// so that data planes leave their open connections alone.

// listing is one endpoint with the ports on which it is chosen, or those on which it is not.
type listing struct {
	*candidate
	ports []discoveryv1.EndpointPort
	// readyIn has the written slices in which it is ready on one of those ports.
	readyIn []*discoveryv1.EndpointSlice
}

// hidesReady reports whether the listing would be written as not ready while another slice still has it
// ready. It is left to chance which of two entries kube-proxy goes by, so it waits for the next plan.
func (l *listing) hidesReady() bool {
	return !l.chosen && slices.ContainsFunc(l.readyIn, func(slice *discoveryv1.EndpointSlice) bool {
		return slice.Labels[meta.LabelBackend] != l.name || slice.Labels[meta.LabelSourceCluster] != l.cluster ||
			!meta.SamePorts(slice.Ports, l.ports)
	})
}

// sliceKey tells our slices apart. Conditions hold for all ports of a slice, so an endpoint that is chosen
// on only some of its ports is in two.
type sliceKey struct {
	part   *part
	family discoveryv1.AddressType
	ports  string
}

func (s *split) slices() (wanted []meta.DesiredSlice) {
	grouped := map[sliceKey][]*listing{}
	for _, l := range s.listings() {
		key := sliceKey{l.part, l.source.AddressType, portsID(l.ports)}
		grouped[key] = append(grouped[key], l)
	}
	served := s.servedPortNumbers()
	for key, listings := range grouped {
		slice := key.part.newSlice(key, listings[0].ports)
		mayFallBack := s.isSafeFallback(slice, served)
		spare := sets.New[string]()
		for _, l := range listings {
			if l.spare {
				spare.Insert(l.listener.address)
			}
			e := *l.Endpoint
			// The same hostname may stand for another Pod in each backend.
			e.Conditions, e.Hostname = l.conditions(mayFallBack), nil
			slice.Endpoints = append(slice.Endpoints, e)
		}
		for _, piece := range plan.Split(slice) {
			piece.Annotations = key.part.annotations(piece, spare)
			piece.Annotations[annotationApplied] = s.weights.String()
			wanted = append(wanted, piece)
		}
	}
	if len(wanted) == 0 {
		return []meta.DesiredSlice{s.placeholder()}
	}
	slices.SortFunc(wanted, meta.CompareSlices)
	return wanted
}

// placeholder keeps the weights on record, and the Service in the status, while no backend has an endpoint.
func (s *split) placeholder() meta.DesiredSlice {
	family := discoveryv1.AddressTypeIPv4
	if len(s.svc.Spec.IPFamilies) > 0 {
		family = discoveryv1.AddressType(s.svc.Spec.IPFamilies[0])
	}
	return meta.DesiredSlice{
		ID: name, AddressType: family, Annotations: map[string]string{annotationApplied: s.weights.String()},
	}
}

func (s *split) listings() (all []*listing) {
	type key struct {
		endpoint *discoveryv1.Endpoint
		chosen   bool
	}
	index := map[key]*listing{}
	for _, r := range s.routes {
		for _, c := range r.candidates {
			if !c.chosen && r.foreign.has(c.listener) {
				continue // It would hide that one, as in hidesReady.
			}
			k := key{c.Endpoint, c.chosen}
			if index[k] == nil {
				index[k] = &listing{candidate: c}
				all = append(all, index[k])
			}
			index[k].ports = append(index[k].ports, c.ports...)
			index[k].readyIn = append(index[k].readyIn, r.listed[c.listener]...)
		}
	}
	return slices.DeleteFunc(all, (*listing).hidesReady)
}

func portsID(ports []discoveryv1.EndpointPort) string {
	var id strings.Builder
	for _, port := range ports {
		fmt.Fprintf(&id, "%s:%d/", *port.Name, *port.Port)
	}
	return id.String()
}

// conditions returns those to write. mayFallBack is true if kube-proxy may use the endpoint's slice by
// itself while no endpoint is ready.
func (c *candidate) conditions(mayFallBack bool) discoveryv1.EndpointConditions {
	isTerminating := ptr.Deref(c.Conditions.Terminating, false)
	switch {
	case c.chosen && c.rank&failing == 0:
		return meta.ServingConditions()
	case c.chosen:
		return discoveryv1.EndpointConditions{
			Ready: new(true), Serving: new(ptr.Deref(c.Conditions.Serving, true)), Terminating: &isTerminating,
		}
	case c.rank < unready:
		return terminating(mayFallBack && c.rank == standsBy)
	case isTerminating:
		stillServes := ptr.Deref(c.Conditions.Serving, false) && c.mayServe() && c.rank&pathLost == 0
		return terminating(mayFallBack && stillServes)
	}
	return discoveryv1.EndpointConditions{Ready: new(false), Serving: new(false), Terminating: new(false)}
}

// terminating returns the conditions of a Pod that is shutting down. kube-proxy uses one that is still
// serving exactly while no endpoint is ready.
func terminating(serving bool) discoveryv1.EndpointConditions {
	return discoveryv1.EndpointConditions{Ready: new(false), Serving: &serving, Terminating: new(true)}
}

// servedPortNumbers has the numbers of the chosen endpoints, for each route that has some.
func (s *split) servedPortNumbers() map[meta.Route]sets.Set[int32] {
	numbers := map[meta.Route]sets.Set[int32]{}
	for _, r := range s.routes {
		served := sets.New[int32]()
		for _, c := range r.candidates {
			if c.chosen {
				served.Insert(c.listener.port)
			}
		}
		if served.Len() > 0 {
			numbers[r.Route] = served
		}
	}
	return numbers
}

// isSafeFallback reports whether a slice's terminating endpoints get no traffic while others are ready, even
// if they are serving. kube-proxy keeps a UDP flow on such an endpoint for ever. OVN-Kubernetes sends
// traffic to it if no ready one has the same port number.
func (s *split) isSafeFallback(slice meta.DesiredSlice, served map[meta.Route]sets.Set[int32]) bool {
	return !slices.ContainsFunc(slice.Ports, func(port discoveryv1.EndpointPort) bool {
		numbers, anyReady := served[meta.Route{Family: slice.AddressType, Port: *port.Name}]
		return anyReady && (*port.Protocol == corev1.ProtocolUDP || s.hasOVN() && !numbers.Has(*port.Port))
	})
}

func (p *part) newSlice(key sliceKey, ports []discoveryv1.EndpointPort) meta.DesiredSlice {
	slice := meta.DesiredSlice{
		ID: strings.Join([]string{name, p.name, p.cluster, key.ports}, "/"), ClusterID: p.clusterID,
		Labels: map[string]string{meta.LabelBackend: p.name}, AddressType: key.family, Ports: ports,
	}
	if p.cluster != "" {
		slice.Labels[meta.LabelSourceCluster] = p.cluster
	}
	return slice
}

// annotations returns what a new leader, importers, `svcbridge drain` and the path checks must know of one
// of the part's slices.
func (p *part) annotations(slice meta.DesiredSlice, spare sets.Set[string]) map[string]string {
	annotations := map[string]string{}
	var listedSpares []string
	for _, e := range slice.Endpoints {
		if spare.Has(e.Addresses[0]) {
			listedSpares = append(listedSpares, e.Addresses[0])
		}
	}
	if len(listedSpares) > 0 {
		annotations[meta.AnnotationSpare] = strings.Join(slices.Sorted(slices.Values(listedSpares)), ",")
	}
	if failed := probe.FailuresOf(slice.Endpoints, p.slices); failed != "" {
		annotations[probe.AnnotationFailed] = failed
	}
	if p.origin != "" {
		annotations[meta.AnnotationBackendOrigin] = p.origin
	}
	if p.selectorless {
		annotations[meta.AnnotationSelectorless] = "true"
	}
	if p.path.HasAnswered() {
		annotations[meta.AnnotationPath] = string(p.path)
	}
	if len(p.drains) > 0 {
		drainedBy, err := json.Marshal(p.drains)
		utilruntime.Must(err) // Marshalling drains can't fail.
		annotations[meta.AnnotationDrained], annotations[meta.AnnotationDrainedBy] = meta.DrainDone, string(drainedBy)
		if slices.ContainsFunc(slice.Endpoints, meta.IsReady) {
			annotations[meta.AnnotationDrained] = meta.DrainKept
		}
	}
	return annotations
}

// keepsOut reports whether a slice's endpoints get no traffic because their path is lost, and so must
// still be checked.
func keepsOut(slice *discoveryv1.EndpointSlice) bool {
	return probe.StoredState(slice) == probe.PathLost
}
