package meta

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

// DesiredService is a Service with its endpoints, as a planner wants it. The writer
// changes none of it, so it may share memory with a cache.
type DesiredService struct {
	// Service gives the name, labels, annotations, owner references and spec.
	// The writer adds its marks and the API's defaults. ClusterIP is "" or
	// "None". With two IPFamilies and no IPFamilyPolicy, the Service gets those
	// that the local cluster has; with none, it gets the cluster's default and
	// keeps what it has.
	Service *corev1.Service
	Slices  []DesiredSlice
	// ShareLabel, if set, is the label that tells which source a slice came from.
	// Each source's last ready endpoints are then guarded like a Service's.
	ClusterLabel string
	// ClusterID is that of the remote which has the source. "" keeps the last one.
	ClusterID string
	// PassiveLabels are labels that go along with a write but never cause one.
	PassiveLabels map[string]string
	// AdoptLabels is the labels of the Service that another tool made for the
	// same origin. With --adopt, such a Service is taken over in place.
	AdoptLabels map[string]string
	// Requires names a Service earlier in the same plan. This one is made only
	// once that one is ours, so two origins can't each win half of a pair.
	Requires string
	// Replaces holds Services of the origin that are no longer wanted, as they
	// should be for as long as they stay because the wanted ones can't be made.
	Replaces []DesiredService
}

// DesiredSlice is a wanted EndpointSlice.
type DesiredSlice struct {
	// ID tells it from the Service's other slices, and decides its name.
	ID          string
	Labels      map[string]string
	Annotations map[string]string
	// ClusterID is as in Wanted, for a Service that several remotes feed.
	ClusterID   string
	AddressType discoveryv1.AddressType
	Ports       []discoveryv1.EndpointPort
	Endpoints   []discoveryv1.Endpoint
}

// Problem is something that a person has to put right.
type Problem struct {
	// Reason is a CamelCase word from a fixed set, as it is a metric label.
	Reason string
	// Message names the cause and the cure.
	Message string
	// About is the local object that gets the Event. By default it is the
	// generated Service, or the daemon's Lease if there is none.
	About corev1.ObjectReference
}

// The reasons that the writer reports.
const (
	ReasonNameConflict     = "NameConflict"
	ReasonNamespaceMissing = "NamespaceMissing"
	ReasonAddressDropped   = "AddressDropped"
	ReasonRejected         = "Rejected"
	ReasonOverridden       = "Overridden"
	ReasonTerminating      = "Terminating"
)

// On returns the problem with the object that gets its Event.
func (p Problem) On(about corev1.ObjectReference) Problem {
	p.About = about
	return p
}

// Problemf returns a Problem with a formatted message.
func Problemf(reason, format string, args ...any) Problem {
	return Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
