package probe

import (
	"iter"
	"math/rand/v2"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file chooses what a round dials.

const (
	// closedPort is that of the discard service, which nobody runs. Its refusal proves the path,
	// and no application sees it.
	closedPort = 9
	// wideSample addresses are tried before a path is lost, and narrowSample after that.
	wideSample   = 10
	narrowSample = 4
)

// Output is the slices that one controller has written for its remotes.
type Output struct {
	Controller string
	// Slices yields those of one remote, in an order that differs each time.
	Slices func(remote string) iter.Seq[*discoveryv1.EndpointSlice]
	// Slice returns the latest version of a slice, or nil.
	Slice func(cache.ObjectName) *discoveryv1.EndpointSlice
	// KeepsOut, if set, reports whether a slice's endpoints are ready at their source although
	// the slice says otherwise. A controller that sets it can fail over.
	KeepsOut func(*discoveryv1.EndpointSlice) bool
}

// candidate is a published address that its source calls ready.
type candidate struct {
	address netip.Addr
	slice   *discoveryv1.EndpointSlice
}

func (o Output) candidates(slice *discoveryv1.EndpointSlice) (found []candidate) {
	if slice == nil || len(slice.Endpoints) == 0 {
		return nil
	}
	keptOut := o.KeepsOut != nil && o.KeepsOut(slice)
	for _, e := range slice.Endpoints {
		if address, ok := meta.ParseAddress(e.Addresses[0]); ok && (keptOut || meta.IsReady(e)) {
			found = append(found, candidate{address, slice})
		}
	}
	return found
}

func (c candidate) closedTarget() target {
	return target{address: netip.AddrPortFrom(c.address, closedPort), slice: cache.MetaObjectToName(c.slice)}
}

// serviceTarget returns the first TCP port, if the Service has one.
func (c candidate) serviceTarget() (_ target, exists bool) {
	for _, port := range c.slice.Ports {
		if port.Port != nil && ptr.Deref(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP {
			return target{netip.AddrPortFrom(c.address, uint16(*port.Port)), true, cache.MetaObjectToName(c.slice)}, true
		}
	}
	return target{}, false
}

// chooseTargets returns what the next round dials, which is nothing if the remote has no
// address. While all is well, that is the one target that answered last.
func chooseTargets(outputs []Output, remote string, last pathResult) (targets []target) {
	var neighbours []candidate
	for _, output := range outputs {
		if slice := output.Slice(last.lastAnswered.slice); slice != nil && slice.Labels[meta.LabelController] == output.Controller {
			neighbours = output.candidates(slice)
		}
	}
	same := slices.IndexFunc(neighbours, func(c candidate) bool { return c.address == last.lastAnswered.address.Addr() })
	if same >= 0 && last.failures == 0 {
		targets = []target{last.lastAnswered}
		// The Service's port is left alone again as soon as any closed port answers.
		if last.lastAnswered.servicePort {
			for _, c := range sample(outputs, remote, 1) {
				targets = append(targets, c[rand.IntN(len(c))].closedTarget())
			}
		}
		return targets
	}

	size := wideSample
	if last.failures == roundsToLose {
		size = narrowSample
	}
	// Firewalls may let only some Services through, so the one that answered last is always tried.
	groups := sample(outputs, remote, size)
	if len(neighbours) > 0 {
		groups = append([][]candidate{neighbours}, groups...)
	}
	chosen := spread(groups, size)
	if same >= 0 && !slices.Contains(chosen, neighbours[same]) {
		chosen = append(chosen, neighbours[same])
	}
	for _, c := range chosen {
		targets = append(targets, c.closedTarget())
		if t, exists := c.serviceTarget(); exists && (last.failures >= roundsToLose/2 || last.lastAnswered.servicePort) {
			targets = append(targets, t)
		}
	}
	return targets
}

// sample returns the candidates of up to size slices of each output, as one group for each slice.
func sample(outputs []Output, remote string, size int) (groups [][]candidate) {
	for _, output := range outputs {
		enough := len(groups) + size
		for slice := range output.Slices(remote) {
			if found := output.candidates(slice); len(found) > 0 {
				groups = append(groups, found)
			}
			if len(groups) == enough {
				break
			}
		}
	}
	return groups
}

// spread picks up to size different addresses. The lowest and the highest come first, because
// most network plugins give each node a range of its own, so those two are on different nodes.
// The rest are taken at random, from each group in turn.
func spread(groups [][]candidate, size int) (chosen []candidate) {
	all := slices.Concat(groups...)
	if len(all) == 0 {
		return nil
	}
	byAddress := func(a, b candidate) int { return a.address.Compare(b.address) }
	add := func(next candidate) {
		if len(chosen) < size && !slices.ContainsFunc(chosen, func(c candidate) bool { return c.address == next.address }) {
			chosen = append(chosen, next)
		}
	}
	add(slices.MinFunc(all, byAddress))
	add(slices.MaxFunc(all, byAddress))
	orders := make([][]int, len(groups))
	for i, group := range groups {
		orders[i] = rand.Perm(len(group))
	}
	for turn := range size {
		for i, group := range groups {
			if turn < len(group) {
				add(group[orders[i][turn]])
			}
		}
	}
	return chosen
}
