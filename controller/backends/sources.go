package backends

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/controller/core/endpoints"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file reads the backends' slices, and passes their endpoints through the pipeline.

// part is the endpoints that one backend has in one cluster. Each gets slices of its own, so that those
// of other clusters are never exported again.
type part struct {
	*backend
	// cluster is "" for this one.
	cluster   string
	clusterID string
	// origin is that of the backend's slices, if svcbridge has written them.
	origin       string
	selectorless bool
	drains       []report.Drain
	path         probe.PathState
	slices       []meta.DesiredSlice
	// withheld has the addresses that are ready, and that a weight of 0 has made terminating.
	withheld sets.Set[string]
}

func (s *split) readBackends() (loaded bool) {
	for _, e := range slices.Concat(s.weights, s.retiring()) {
		b := s.checkBackend(e)
		s.backends = append(s.backends, b)
		if b.service == nil {
			continue
		}
		list, loaded := s.slicesOf(s.keyOf(e.name))
		if !loaded {
			return false
		}
		slices.SortFunc(list, func(a, b *discoveryv1.EndpointSlice) int { return cmp.Compare(a.Name, b.Name) })
		for _, slice := range list {
			s.addSlice(b, slice)
		}
	}
	return true
}

// retiring returns the backends that have left the annotation, and that may have to go on serving because
// the slices of another can't be written.
func (s *split) retiring() (entries []entry) {
	if s.unwritten.Len() == 0 {
		return nil
	}
	for _, backend := range backendsInUse(s.written) {
		if !slices.ContainsFunc(s.weights, func(e entry) bool { return e.name == backend }) {
			entries = append(entries, entry{name: backend})
		}
	}
	return entries
}

func backendsInUse(written []*discoveryv1.EndpointSlice) []string {
	names := sets.New[string]()
	for _, slice := range written {
		if meta.HasReady(slice) {
			names.Insert(slice.Labels[meta.LabelBackend])
		}
	}
	return sets.List(names.Delete(""))
}

func (s *split) addSlice(b *backend, slice *discoveryv1.EndpointSlice) {
	var ports []discoveryv1.EndpointPort
	for _, port := range slice.Ports {
		if own, matches := b.ports[ptr.Deref(port.Name, "")]; matches && port.Port != nil {
			ports = append(ports, discoveryv1.EndpointPort{
				Name: &own.Name, Protocol: &own.Protocol, AppProtocol: own.AppProtocol, Port: port.Port,
			})
		}
	}
	slices.SortFunc(ports, func(a, b discoveryv1.EndpointPort) int { return cmp.Compare(*a.Name, *b.Name) })
	servesAPort := len(ports) > 0 || len(s.svc.Spec.Ports) == 0
	hasFamily := slice.AddressType != discoveryv1.AddressTypeFQDN && s.hasFamily(corev1.IPFamily(slice.AddressType))
	if !servesAPort || !hasFamily || s.isFedBySplit(slice) {
		return
	}
	p := s.partFor(b, slice)
	p.selectorless = p.selectorless || slice.Annotations[meta.AnnotationSelectorless] != ""
	p.slices = append(p.slices, meta.DesiredSlice{
		ID: b.name + "/" + slice.Name, Labels: map[string]string{meta.LabelBackend: b.name},
		AddressType: slice.AddressType, Ports: ports, Endpoints: slice.Endpoints,
	})
}

// isFedBySplit reports whether a merged Service's slice is the copy of one that this controller writes. Taking
// it would make a loop, in which an endpoint outlives its Pod.
func (s *split) isFedBySplit(slice *discoveryv1.EndpointSlice) bool {
	isOfThisCluster := s.clusterName != "" && slice.Labels[meta.LabelSourceCluster] == s.clusterName
	return isOfThisCluster && isWrittenBySvcbridge(slice) && isAnnotated(s.service(meta.SourceServiceOf(slice)))
}

// partFor returns the part that a slice's endpoints belong to, which it adds if it is new.
func (s *split) partFor(b *backend, slice *discoveryv1.EndpointSlice) *part {
	cluster, isMirror := s.clusterOf(slice)
	if i := slices.IndexFunc(s.parts, func(p *part) bool { return p.backend == b && p.cluster == cluster }); i >= 0 {
		return s.parts[i]
	}
	p := &part{backend: b, cluster: cluster, drains: report.DrainsOn(slice.Annotations)}
	if isWrittenBySvcbridge(slice) {
		p.origin = slice.Annotations[meta.AnnotationOrigin]
		p.clusterID = cmp.Or(
			slice.Annotations[meta.AnnotationClusterID], b.service.Annotations[meta.AnnotationClusterID])
	}
	if isMirror {
		p.drains = s.drainsOf(cluster, meta.SourceServiceOf(slice), s.storedDrains(p))
	}
	s.parts = append(s.parts, p)
	return p
}

// clusterOf returns the cluster that a slice's endpoints are in, or "" for this one.
func (s *split) clusterOf(slice *discoveryv1.EndpointSlice) (cluster string, isMirror bool) {
	cluster = slice.Labels[meta.LabelSourceCluster]
	isImport := isWrittenBySvcbridge(slice) && slices.Contains(s.importers, slice.Labels[meta.LabelController])
	switch {
	case cluster == "" && isImport:
		return slice.Labels[meta.LabelSource], true
	case cluster == s.clusterName || isFromSelector(slice):
		return "", false
	}
	return cluster, false
}

func (s *split) storedDrains(p *part) (drains []report.Drain) {
	for _, slice := range s.written {
		if slice.Labels[meta.LabelBackend] == p.name && slice.Labels[meta.LabelSourceCluster] == p.cluster {
			drains = append(drains, report.DrainsOn(slice.Annotations)...)
		}
	}
	return drains
}

// filter runs the pipeline with one group for each cluster, since the path checks go by those.
func (s *split) filter(run *endpoints.Run) {
	byCluster := map[string][]meta.DesiredSlice{}
	for _, p := range s.parts {
		if !p.mayServe() {
			// Probes must not count these endpoints as evidence that the Service can do without others.
			p.withhold()
		}
		byCluster[p.cluster] = append(byCluster[p.cluster], p.slices...)
	}
	clusters := slices.Sorted(maps.Keys(byCluster))
	groups := make([]*endpoints.Group, len(clusters))
	for i, cluster := range clusters {
		groups[i] = run.Collect(endpoints.Source{
			Name: cmp.Or(cluster, kube.LocalName), Remote: cluster != "", Slices: byCluster[cluster],
		})
		groups[i].Ports = s.svc.Spec.Ports
	}
	run.Filter(endpoints.Service{Probe: s.svc.Annotations[probe.Annotation], Unlimited: true}, groups...)
	for _, p := range s.parts {
		group := groups[slices.Index(clusters, p.cluster)]
		p.path = group.Path
		p.slices = slices.DeleteFunc(slices.Clone(group.Slices), func(slice meta.DesiredSlice) bool {
			return slice.Labels[meta.LabelBackend] != p.name
		})
	}
}

// withhold lets the part's ready endpoints only finish their open connections.
func (p *part) withhold() {
	p.withheld = sets.New[string]()
	for i, slice := range p.slices {
		p.slices[i].Endpoints = slices.Clone(slice.Endpoints)
		for n, e := range slice.Endpoints {
			if meta.IsReady(e) {
				p.withheld.Insert(e.Addresses...)
				p.slices[i].Endpoints[n].Conditions = terminating(false)
			}
		}
	}
}
