package endpoints

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/controller/core/address"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file has the stages that apply what the daemon has seen of the network.

// applyProbes judges a Service's endpoints together, so a source that fails is failed over unless all do.
func applyProbes(r *Run, groups []*Group) scope {
	if r.service.Probe == "" {
		return sliceBySlice
	}
	var probed []probe.Group
	for _, g := range groups {
		if !g.Unused {
			probed = append(probed, probe.Group{Ports: g.Ports, Slices: g.Slices, Fixed: g.Fixed})
		}
	}
	outcome := r.pipeline.Probes.Apply(r.service.Probe, r.written, probed...)
	r.pipeline.Usage.Targets = append(r.pipeline.Usage.Targets, outcome.Targets...)
	r.problems = append(r.problems, outcome.Problems...)
	r.notes = append(r.notes, outcome.Note)
	return wholeService
}

// checkPaths only finds each path's state. Routing withdraws a remote for it, if another can serve.
func checkPaths(r *Run, groups []*Group) scope {
	for _, g := range groups {
		if g.Remote && r.pipeline.Paths != nil {
			g.Path = r.pipeline.Paths(g.Name)
		}
	}
	return sliceBySlice
}

func addHints(r *Run, routed meta.DesiredService) scope {
	if !r.service.ZoneHints || r.pipeline.Zones == nil {
		return sliceBySlice
	}
	// Cilium follows hints only on a Service that asks for them. Unlike trafficDistribution, this
	// annotation is stored by every version of Kubernetes.
	metav1.SetMetaDataAnnotation(&routed.Service.ObjectMeta, corev1.AnnotationTopologyMode, "Auto")
	if zones, known := r.pipeline.Zones(); known {
		r.notes = append(r.notes, zones.Hint(routed.Slices))
	} else {
		r.notes = append(r.notes, address.KeepHints(routed.Slices, r.written))
	}
	return wholeService
}
