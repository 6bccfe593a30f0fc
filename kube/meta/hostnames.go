package meta

import (
	"cmp"
	"slices"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
)

// This file has the DNS names of copied endpoints.

// clusterSeparator has two dashes, so that a name with its cluster is unlike any Pod's own.
const clusterSeparator = "--"

// NameAfterPod replaces an endpoint's reference to its Pod by a hostname, unless it has one. Istio and
// Linkerd look for a referenced Pod in their own cluster, and drop the endpoint if it is not there.
func NameAfterPod(e *discoveryv1.Endpoint) {
	pod := e.TargetRef
	e.TargetRef = nil
	if e.Hostname == nil && pod != nil && pod.Kind == "Pod" && len(validation.IsDNS1123Label(pod.Name)) == 0 {
		e.Hostname = new(pod.Name)
	}
}

// annotationCutHostnames has the original of each hostname that was too long for its cluster's name.
const annotationCutHostnames = Prefix + "cut-hostnames"

// QualifyHostnames returns a slice with its cluster in each chosen hostname, as in db-0--east.
func QualifyHostnames(slice DesiredSlice, cluster string, chosen func(string) bool) DesiredSlice {
	cut := labels.Set{}
	slice.Endpoints = withHostnames(slice.Endpoints, func(name string) string {
		if !chosen(name) {
			return name
		}
		whole := name + clusterSeparator + cluster
		fitted := FitName(whole)
		if fitted != whole {
			cut[fitted] = name
		}
		return fitted
	})
	if len(cut) > 0 {
		slice.Annotations = labels.Merge(slice.Annotations, labels.Set{annotationCutHostnames: cut.String()})
	}
	return slice
}

// LooksQualified reports whether a hostname ends as QualifyHostnames would for one of some clusters.
func LooksQualified(name string, clusters sets.Set[string]) bool {
	for found := true; found; {
		_, name, found = strings.Cut(name, clusterSeparator)
		if found && clusters.Has(name) {
			return true
		}
	}
	return false
}

// OriginalHostnames returns a written slice's endpoints as they were before QualifyHostnames.
func OriginalHostnames(slice *discoveryv1.EndpointSlice) []discoveryv1.Endpoint {
	cut, _ := labels.ConvertSelectorToLabelsMap(slice.Annotations[annotationCutHostnames])
	suffix := clusterSeparator + slice.Labels[LabelSourceCluster]
	return withHostnames(slice.Endpoints, func(name string) string {
		original := cmp.Or(cut[name], strings.TrimSuffix(name, suffix))
		if strings.HasSuffix(original, "-") {
			return name // No hostname ends in a dash, so this one was never qualified.
		}
		return original
	})
}

// withHostnames copies the endpoints only if a name changes.
func withHostnames(listed []discoveryv1.Endpoint, rename func(string) string) []discoveryv1.Endpoint {
	var renamed []discoveryv1.Endpoint
	for i, e := range listed {
		if e.Hostname == nil {
			continue
		}
		name := rename(*e.Hostname)
		if name == *e.Hostname {
			continue
		}
		if renamed == nil {
			renamed = slices.Clone(listed)
		}
		renamed[i].Hostname = &name
	}
	if renamed == nil {
		return listed
	}
	return renamed
}
