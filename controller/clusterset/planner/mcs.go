package planner

import (
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file turns a merge into the objects of the Multi-Cluster Services API.

// ImportSpec returns the spec of a ServiceImport. svc is the merged Service, or nil if
// that could not be created.
func ImportSpec(merged merge, svc *corev1.Service) mcs.ServiceImportSpec {
	winner := merged.winner.ExportSpec
	spec := mcs.ServiceImportSpec{
		Type: mcs.ClusterSetIP, Ports: merged.ports, InternalTrafficPolicy: &winner.TrafficPolicy,
	}
	spec.SessionAffinity, spec.SessionAffinityConfig = winner.affinity()
	if winner.TrafficDistribution != "" {
		spec.TrafficDistribution = &winner.TrafficDistribution
	}
	switch {
	case winner.Headless:
		spec.Type, spec.IPFamilies = mcs.Headless, winner.Families
	case svc != nil && !meta.IsHeadless(svc):
		spec.IPs, spec.IPFamilies = svc.Spec.ClusterIPs, svc.Spec.IPFamilies
	}
	return spec
}

// ImportStatus returns current's status as it should be. obstacle says why there
// is no merged Service, and is nil if there is one.
func ImportStatus(current *mcs.ServiceImport, members []*Member, obstacle error) mcs.ServiceImportStatus {
	status := mcs.ServiceImportStatus{EndpointSliceObjects: mcs.EndpointSliceObjectsPresent}
	for _, name := range namesOf(members) {
		status.Clusters = append(status.Clusters, mcs.ClusterStatus{Cluster: name})
	}
	ready := condition(mcs.ServiceImportConditionReady, true, mcs.ServiceImportReasonReady, "the merged Service exists")
	if obstacle != nil {
		status.EndpointSliceObjects = mcs.EndpointSliceObjectsAbsent
		ready = condition(mcs.ServiceImportConditionReady, false, mcs.ServiceImportReasonPending, kube.Redact(obstacle))
		if refusesFamilies(obstacle) {
			ready.Reason = string(mcs.ServiceImportReasonIPFamilyNotSupported)
		}
	}
	status.Conditions, _ = WithConditions(current.Status.Conditions, current.Generation, ready)
	return status
}

// refusesFamilies reports whether the API server has rejected a Service for its IP families.
func refusesFamilies(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered || status.ErrStatus.Details == nil {
		return false
	}
	return slices.ContainsFunc(status.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool {
		return strings.HasPrefix(cause.Field, "spec.ipFamilies")
	})
}

// ExportConditions returns the conditions of the local export. obstacle says why it is not
// imported into the local cluster, and is nil if it is.
func ExportConditions(local Candidate, conflicts []Conflict, obstacle error) []metav1.Condition {
	reason, invalid := local.validity()
	message := "the Service can be exported"
	if invalid != nil {
		message = invalid.Error()
	}
	valid := condition(mcs.ServiceExportConditionValid, local.Joins(), reason, message)
	ready := condition(mcs.ServiceExportConditionReady, true, mcs.ServiceExportReasonReady,
		"other clusters can import the Service")
	conflicting := condition(mcs.ServiceExportConditionConflict, false, mcs.ServiceExportReasonNoConflicts,
		"no other cluster disagrees")
	switch {
	case reason == mcs.ServiceExportReasonNoService:
		ready = condition(mcs.ServiceExportConditionReady, false, mcs.ServiceExportReasonPending, message)
	case !local.Joins():
		ready = condition(mcs.ServiceExportConditionReady, false, mcs.ServiceExportReasonFailed, message)
	case obstacle != nil:
		ready = condition(mcs.ServiceExportConditionReady, false, mcs.ServiceExportReasonFailed, kube.Redact(obstacle))
	}
	if local.Joins() && len(conflicts) > 0 {
		var reasons, messages []string
		for _, c := range conflicts {
			reasons, messages = append(reasons, string(c.reason)), append(messages, c.message)
		}
		conflicting = condition(mcs.ServiceExportConditionConflict, true, strings.Join(reasons, ","),
			strings.Join(messages, ". "))
	}
	return []metav1.Condition{valid, ready, conflicting}
}

func condition[Type, Reason ~string](kind Type, holds bool, reason Reason, message string) metav1.Condition {
	c := metav1.Condition{Type: string(kind), Status: metav1.ConditionFalse, Reason: string(reason), Message: message}
	if holds {
		c.Status = metav1.ConditionTrue
	}
	return c
}

// WithConditions returns a copy of current with the wanted conditions set.
func WithConditions(
	current []metav1.Condition, generation int64, wanted ...metav1.Condition,
) (_ []metav1.Condition, changed bool) {
	next := slices.Clone(current)
	for _, c := range wanted {
		c.ObservedGeneration = generation
		changed = apimeta.SetStatusCondition(&next, c) || changed
	}
	return next, changed
}

// ExportedKeys returns the labels and annotations that an export asks for. The
// CRD takes any text for them, so invalid ones are left out and named.
func ExportedKeys(export *mcs.ServiceExport) (labels, annotations map[string]string, invalid []string) {
	valid := func(key string, faults []string) bool {
		if len(faults) > 0 {
			invalid = append(invalid, key)
		}
		return len(faults) == 0
	}
	labels = plan.CopyKeys(export.Spec.ExportedLabels, func(key string) bool {
		return valid(key, validation.IsQualifiedName(key))
	})
	maps.DeleteFunc(labels, func(key, value string) bool { return !valid(key, validation.IsValidLabelValue(value)) })
	// Unlike a label's key, the API server checks an annotation's in lower case.
	annotations = plan.CopyKeys(export.Spec.ExportedAnnotations, func(key string) bool {
		return valid(key, validation.IsQualifiedName(strings.ToLower(key)))
	})
	return labels, annotations, invalid
}
