package planner

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file moves UDP flows away from a cluster that no longer gets traffic. A flow has no end, and
// kube-proxy keeps it on its endpoint for as long as that is serving, even if it is terminating.

const (
	// udpGrace is how long the flows may go on, as open TCP connections do.
	udpGrace = 30 * time.Second
	// udpPause is how long the endpoints are then listed as not serving, which each node has to see.
	udpPause = 15 * time.Second
)

// idlePeriod says since when a slice has been kept from traffic.
type idlePeriod struct {
	Since time.Time `json:"since"`
	// Serving has the clusters that get the traffic. While it passes from one to the next, kube-proxy
	// may send flows to any standby, so a change starts a new period.
	Serving []string `json:"serving,omitempty"`
}

// udpFlows has the idle periods of one Service's written slices, by their ID and family.
type udpFlows struct {
	periods map[sliceID]idlePeriod
	now     time.Time
}

type sliceID struct {
	id     string
	family discoveryv1.AddressType
}

func newUDPFlows(written []*discoveryv1.EndpointSlice, now time.Time) udpFlows {
	flows := udpFlows{now: now}
	for _, slice := range written {
		if !hasUDPPort(slice.Ports) {
			continue
		}
		if source := sourceOf(slice); !source.Idle.Since.IsZero() {
			if flows.periods == nil {
				flows.periods = map[sliceID]idlePeriod{}
			}
			flows.periods[sliceID{source.ID, slice.AddressType}] = source.Idle
		}
	}
	return flows
}

func hasUDPPort(ports []discoveryv1.EndpointPort) bool {
	return slices.ContainsFunc(ports, func(port discoveryv1.EndpointPort) bool {
		return ptr.Deref(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolUDP
	})
}

// idlePeriodOf returns a slice's period. One from before this daemon's time starts again, since
// kube-proxy may have failed over and back while no daemon ran.
func (d Decision) idlePeriodOf(id sliceID) idlePeriod {
	serving := sets.List(d.routing.serving)
	stored, known := d.udp.periods[id]
	if known && slices.Equal(stored.Serving, serving) && !stored.Since.Before(d.LeadingSince.Truncate(time.Second)) &&
		!stored.Since.After(d.udp.now.Add(udpGrace)) {
		return stored
	}
	return idlePeriod{Since: d.udp.now.UTC().Truncate(time.Second), Serving: serving}
}

// mayServe is false during the pause.
func (f udpFlows) mayServe(period idlePeriod) bool {
	idle := f.now.Sub(period.Since)
	return idle < udpGrace || idle >= udpGrace+udpPause
}

// nextStep returns when the pause of one of the wanted slices begins or ends, or zero.
func (f udpFlows) nextStep(wanted []meta.DesiredSlice) (next time.Time) {
	for _, slice := range wanted {
		if !hasUDPPort(slice.Ports) {
			continue
		}
		since := decodeSource(slice.Annotations).Idle.Since
		for _, step := range []time.Time{since.Add(udpGrace), since.Add(udpGrace + udpPause)} {
			if step.After(f.now) {
				next = kube.Earliest(next, step)
			}
		}
	}
	return next
}
