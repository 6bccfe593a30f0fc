package clusterset

import (
	"context"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcsalpha "sigs.k8s.io/mcs-api/pkg/apis/v1alpha1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/clusterset/planner"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
)

// This file says which slices a ServiceImport gets, and under which labels.

// annotationDerivedService tells Cilium's gateway which Service is behind a ServiceImport.
const annotationDerivedService = "multicluster.kubernetes.io/derived-service"

// importOf returns nil unless the key has a ServiceImport of ours.
func (s *set) importOf(key plan.Key) *writer.Import {
	imported := s.imports.Get(key)
	if imported == nil || imported.DeletionTimestamp != nil ||
		!s.manager.Writer.Owns(s.reconciler.Origin(key), imported) {
		return nil
	}
	version := mcs.GroupVersion.String()
	if s.local.importAPI.AlphaOnly() {
		version = mcsalpha.GroupVersion.String()
	}
	return &writer.Import{
		Owner: metav1.OwnerReference{
			APIVersion: version, Kind: mcs.ServiceImportKindName, Name: key.Name, UID: imported.UID,
			Controller: new(true),
		},
		Service: planner.GlobalName(key),
		Labels:  importLabels(key.Name, s.isRouted(key)),
	}
}

// isRouted reports whether a route may use a key's ServiceImport. If some routes are unknown, as they are to
// `explain`, slices that were written for a route count as one.
func (s *set) isRouted(key plan.Key) bool {
	known := s.routes()
	lacksService := func(slice *discoveryv1.EndpointSlice) bool {
		return slice.Labels[discoveryv1.LabelServiceName] == ""
	}
	return known.imports.Has(key) || (known.incomplete || s.partial) &&
		slices.ContainsFunc(s.importSlices.Copies(s.reconciler.Origin(key)), lacksService)
}

// importLabels gives the slices a Service's name that no Service can have, unless a route of Envoy Gateway
// needs them. That program finds a ServiceImport's slices only if they have no such name at all, but CoreDNS
// then can't answer a reverse lookup of their addresses.
func importLabels(name string, routed bool) map[string]string {
	wanted := map[string]string{mcs.LabelServiceName: name}
	if !routed {
		wanted[discoveryv1.LabelServiceName] = meta.FitName("import." + name)
	}
	return wanted
}

// needsImportLabel reports whether one of a merged Service's slices stands in for a copy that is not
// written yet.
func (s *set) needsImportLabel(written []*discoveryv1.EndpointSlice) bool {
	return slices.ContainsFunc(written, func(slice *discoveryv1.EndpointSlice) bool {
		return slice.Labels[mcs.LabelServiceName] != "" && !s.importSlices.HasCopyOf(slice)
	})
}

// withImportSlices makes an incremental update write the copies of its slices too.
func (s *set) withImportSlices(key plan.Key, update plan.IncrementalUpdate) plan.IncrementalUpdate {
	return func(changed []plan.SliceName) (plan.Plan, bool) {
		part, possible := update(changed)
		if imported := s.importOf(key); possible && imported != nil {
			// Each of the key's Services has the same slices.
			written := part.Services[0].Slices
			part.AfterWrite = func(ctx context.Context, _ writer.Result, _ error) error {
				return s.importSlices.Update(ctx, s.reconciler.Origin(key), *imported, written)
			}
		}
		return part, possible
	}
}
