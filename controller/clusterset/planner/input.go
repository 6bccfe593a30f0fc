package planner

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/address"
	"github.com/svcbridge/svcbridge/controller/core/endpoints"
	"github.com/svcbridge/svcbridge/controller/core/guard"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// Input is all that a plan depends on, apart from the time.
type Input struct {
	Key plan.Key
	// Linked names this cluster and the configured remotes.
	Linked sets.Set[string]
	// Views has those among them that offer the key, have slices in its Services or are not healthy,
	// and always this cluster.
	Views map[string]View
	// UnlinkedSince returns since when a cluster has been missing from Linked.
	UnlinkedSince func(cluster string) time.Time
	// Local is the local Service of the key, or nil.
	Local         *corev1.Service
	LocalFailover FailoverAnnotations
	// LocalDrains are those of sources that this cluster or a hub stores. Some may not cover the key.
	LocalDrains []report.Drain
	// Services and Slices are what was written for the key so far.
	Services []*corev1.Service
	Slices   []*discoveryv1.EndpointSlice
	// Attached is our slices of the local Service, which are not among Slices.
	Attached []*discoveryv1.EndpointSlice
	// HasImport is true if the key has a ServiceImport of ours, and ImportTaken if someone else's has the name.
	HasImport, ImportTaken bool
	// KeepsImportLabel is true while the ServiceImport depends on its label on the merged Service's own
	// slices, which is where earlier releases have put it.
	KeepsImportLabel bool
	// OVN is true if the local network plugin is OVN-Kubernetes.
	OVN bool
	// LeadingSince is when this daemon began to write, or zero if it never does.
	LeadingSince time.Time
	// Adopting is true if another tool's merged Service is to be taken over.
	Adopting bool
	// Partial is true if only some of the linked clusters are read, as by `explain`.
	Partial bool
}

// View is what the caches of one cluster say about a key.
type View struct {
	Health informers.HealthState
	// ClusterID is "" for the local cluster, and if it is not known.
	ClusterID string
	Candidate
	Slices       []*discoveryv1.EndpointSlice
	SlicesLoaded bool
	Addresses    address.Chooser
	Allowed      endpoints.Ranges
	// EndpointsOnly is true if the cluster may contribute endpoints and nothing else.
	EndpointsOnly bool
	// Drainers are the Services whose annotation can drain the key.
	Drainers []*corev1.Service
	// Hold is set if the cluster no longer joins, and the guard keeps its slices.
	Hold *guard.Hold
}

// Candidate is the Service and the export with which a cluster asks to join. The zero
// value means that it doesn't ask.
type Candidate struct {
	Service  *corev1.Service
	Labelled bool
	// Imported is true if the Service is itself a copy from other clusters.
	Imported bool
	Export   *mcs.ServiceExport
	// Skipped says why the Service is left out on purpose, and RuleErr why that can't be told.
	Skipped string
	RuleErr error
}

func (c Candidate) exists() bool { return c.Labelled || c.Export != nil }

// Joins reports whether the cluster is a member.
func (c Candidate) Joins() bool {
	reason, _ := c.validity()
	return reason == mcs.ServiceExportReasonValid && c.Skipped == ""
}

// validity returns the reason of the export's condition Valid, and an error unless that is true.
func (c Candidate) validity() (mcs.ServiceExportConditionReason, error) {
	switch {
	case c.Service == nil:
		return mcs.ServiceExportReasonNoService, errNoService
	case c.Service.Spec.Type == corev1.ServiceTypeExternalName:
		return mcs.ServiceExportReasonInvalidServiceType, errExternalName
	case c.Imported:
		return mcs.ServiceExportReasonInvalidServiceType, errImported
	}
	return mcs.ServiceExportReasonValid, nil
}

var (
	errNoService    = errors.New("there is no Service of this name yet")
	errExternalName = kube.Errorf("an ExternalName Service has no endpoints to merge").
			WithFix("change its type, or stop exporting it")
	errImported = kube.Errorf("the Service is itself imported from other clusters").
			WithFix("export the original instead")
)

// SlicesOf returns the slices that were written for one cluster.
func (in Input) SlicesOf(cluster string) []*discoveryv1.EndpointSlice {
	return slices.DeleteFunc(slices.Clone(in.Slices), func(slice *discoveryv1.EndpointSlice) bool {
		return slice.Labels[mcs.LabelSourceCluster] != cluster
	})
}

// serves reports whether a cluster's written slices take traffic on all ports.
func (in Input) serves(cluster string) bool {
	return meta.CountServing(slices.DeleteFunc(in.SlicesOf(cluster), isStandby)) > 0
}

// written returns the merged Service of a name, or nil if it doesn't exist yet.
func (in Input) written(name plan.Key) *corev1.Service {
	return meta.FindService(in.Services, name)
}
