package clusterset

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/address"
	"github.com/svcbridge/svcbridge/controller/core/guard"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// input is all that a plan depends on, apart from the time.
type input struct {
	key plan.Key
	// views has the connected clusters, by name.
	views map[string]view
	// local is the local Service of the key, or nil.
	local         *corev1.Service
	localFailover failoverAnnotations
	// services and slices are what was written for the key so far.
	services []*corev1.Service
	slices   []*discoveryv1.EndpointSlice
	// attached is our slices of the local Service, which are not among slices.
	attached []*discoveryv1.EndpointSlice
	// importTaken is true if someone else's ServiceImport has the name.
	importTaken bool
	// adopting is true if another tool's merged Service is to be taken over.
	adopting bool
	// partial is true if only some of the linked clusters are read, as by `explain`.
	partial bool
}

// view is what the caches of one cluster say about a key.
type view struct {
	health informers.HealthState
	// clusterID is "" for the local cluster, and if it is not known.
	clusterID string
	candidate
	slices       []*discoveryv1.EndpointSlice
	slicesLoaded bool
	addresses    address.Chooser
	// drainers are the Services whose annotation can drain the key. Some may be nil.
	drainers []*corev1.Service
	// hold is set if the cluster no longer joins, and the guard keeps its slices.
	hold *guard.Hold
}

// candidate is the Service and the export with which a cluster asks to join. The zero
// value means that it doesn't ask.
type candidate struct {
	service  *corev1.Service
	labelled bool
	// imported is true if the Service is itself a copy from other clusters.
	imported bool
	export   *mcs.ServiceExport
	// skipped says why the Service is left out on purpose, and ruleErr why that can't be told.
	skipped string
	ruleErr error
}

func (c candidate) exists() bool { return c.labelled || c.export != nil }

func (c candidate) joins() bool {
	reason, _ := c.validity()
	return reason == mcs.ServiceExportReasonValid && c.skipped == ""
}

func (c candidate) validity() (_ mcs.ServiceExportConditionReason, message string) {
	switch {
	case c.service == nil:
		return mcs.ServiceExportReasonNoService, "there is no Service of this name yet"
	case c.service.Spec.Type == corev1.ServiceTypeExternalName:
		return mcs.ServiceExportReasonInvalidServiceType, "an ExternalName Service has no endpoints to merge; change its type, or stop exporting it"
	case c.imported:
		return mcs.ServiceExportReasonInvalidServiceType, "the Service is itself imported from other clusters; export the original instead"
	}
	return mcs.ServiceExportReasonValid, "the Service can be exported"
}

// slicesOf returns the slices that were written for one cluster.
func (in input) slicesOf(cluster string) []*discoveryv1.EndpointSlice {
	return slices.DeleteFunc(slices.Clone(in.slices), func(slice *discoveryv1.EndpointSlice) bool {
		return slice.Labels[mcs.LabelSourceCluster] != cluster
	})
}

// serves reports whether a cluster's written slices take traffic on all ports.
func (in input) serves(cluster string) bool {
	return meta.CountServing(slices.DeleteFunc(in.slicesOf(cluster), isStandby)) > 0
}

// written returns the merged Service of a name, or nil if it doesn't exist yet.
func (in input) written(name plan.Key) *corev1.Service {
	return meta.FindService(in.services, name)
}
