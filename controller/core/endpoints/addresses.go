package endpoints

import (
	"net/netip"
	"slices"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file has the stages that see one source.

// Ranges limits the addresses that a source may publish. The zero value allows all.
type Ranges struct {
	CIDRs []netip.Prefix
	// Setting names the ranges in a problem.
	Setting string
	// refuses is nil for a source that may have local addresses.
	refuses localRule
}

// chooseAddresses takes the addresses of a cluster's Pods, load balancer or nodes, and resolves the
// host names among them.
func chooseAddresses(r *Run, g *Group) scope {
	if g.Service == nil {
		return wholeService // Nothing says how the planner has made its slices.
	}
	choice := g.Addresses.Choose(g.Name, g.Service, g.Pods, r.Names)
	g.Slices, g.Unknown = choice.Slices, choice.Unknown
	r.problems = append(r.problems, choice.Problems...)
	if choice.Note != "" {
		r.notes = append(r.notes, choice.Note)
	}
	if g.Addresses.Indirect() {
		return wholeService
	}
	return sliceBySlice
}

// keepValid drops the addresses that the API server would refuse, since it refuses their whole slice.
func keepValid(r *Run, g *Group) scope {
	invalid := g.keep(func(family discoveryv1.AddressType, text string) (string, bool) {
		addr, ok := meta.ParseAddress(text)
		if ok && strings.Contains(text, ":") {
			text = addr.String() // The server accepts only the canonical form of an IPv6 address.
		}
		return text, ok && meta.AddressTypeOf(addr) == family
	})
	if len(invalid) > 0 {
		r.problems = append(r.problems, meta.Problemf(meta.ReasonAddressDropped,
			"left out %s of %s: an endpoint must be an IP address that is not loopback, link-local or unspecified",
			kube.Sample(invalid), g.Name).WithFix("correct this at the source"))
	}
	return sliceBySlice
}

func keepAllowed(r *Run, g *Group) scope {
	if len(g.Allowed.CIDRs) > 0 {
		r.reportOutside(g.Allowed, g.keep(func(_ discoveryv1.AddressType, text string) (string, bool) {
			return text, !g.Allowed.excludes(text)
		}))
	}
	return sliceBySlice
}

// KeepAllowed returns what is allowed of the slices that were stored for a source. Its ranges may
// have changed since they passed the stages.
func (r *Run) KeepAllowed(stored []meta.DesiredSlice, allowed Ranges) []meta.DesiredSlice {
	group := &Group{Source: Source{Slices: stored, Allowed: allowed}}
	keepAllowed(r, group)
	keepNonLocal(r, group)
	return group.Slices
}

// excludes is false for a text that is no valid address, which is reported as such.
func (r Ranges) excludes(text string) bool {
	if len(r.CIDRs) == 0 {
		return false
	}
	addr, valid := meta.ParseAddress(text)
	return valid && !slices.ContainsFunc(r.CIDRs, func(cidr netip.Prefix) bool { return cidr.Contains(addr) })
}

func (r *Run) reportOutside(allowed Ranges, outside []string) {
	if len(outside) > 0 {
		r.problems = append(r.problems,
			meta.Problemf(meta.ReasonAddressDropped, "left out %s, outside %s", kube.Sample(outside), allowed.Setting).
				WithFix("add the range if traffic may go there"))
	}
}

// storeAnswers records on each slice which host names its addresses came from.
func storeAnswers(r *Run, g *Group) scope {
	if len(r.Names.Used()) == 0 {
		return sliceBySlice
	}
	r.Names.Store(g.Slices)
	return wholeService
}

// keep replaces each of the group's addresses by what check returns for it, and returns those that
// check refuses. An endpoint with no address left is dropped.
func (g *Group) keep(check func(discoveryv1.AddressType, string) (string, bool)) (dropped []string) {
	for i, slice := range g.Slices {
		changes := func(text string) bool {
			address, ok := check(slice.AddressType, text)
			return !ok || address != text
		}
		// Nearly always nothing changes, and the endpoints can go on sharing the cache's memory.
		if !slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool {
			return len(e.Addresses) == 0 || slices.ContainsFunc(e.Addresses, changes)
		}) {
			continue
		}
		var kept []discoveryv1.Endpoint
		for _, e := range slice.Endpoints {
			var addresses []string
			for _, text := range e.Addresses {
				if address, ok := check(slice.AddressType, text); ok {
					addresses = append(addresses, address)
				} else {
					dropped = append(dropped, text)
				}
			}
			if len(addresses) > 0 {
				e.Addresses = addresses
				kept = append(kept, e)
			}
		}
		g.Slices[i].Endpoints = kept
	}
	return dropped
}
