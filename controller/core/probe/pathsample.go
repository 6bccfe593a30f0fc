package probe

import (
	"iter"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"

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
	// portsPerAddress is how many of a Service's own ports a round tries.
	portsPerAddress = 5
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
	unlisted := slice.Annotations[meta.AnnotationUnlisted]
	if len(slice.Endpoints) == 0 && unlisted == "" {
		return nil
	}
	keptOut, failed := o.KeepsOut != nil && o.KeepsOut(slice), FailedAddresses(slice.Annotations)
	// Without these, a lost path that has emptied its slices could never be seen to work again.
	for text := range strings.SplitSeq(unlisted, ",") {
		if address, ok := meta.ParseAddress(text); ok && keptOut {
			found = append(found, candidate{address, slice})
		}
	}
	for _, e := range slice.Endpoints {
		if address, ok := meta.ParseAddress(e.Addresses[0]); ok &&
			(keptOut || meta.IsReady(e) || failed.Has(e.Addresses[0])) {
			found = append(found, candidate{address, slice})
		}
	}
	return found
}

func (c candidate) closedTarget() target {
	return target{address: netip.AddrPortFrom(c.address, closedPort), slice: cache.MetaObjectToName(c.slice)}
}

// serviceTargets returns several of the Service's TCP ports, since a firewall may open only one of
// them. If the Service has the port likely, that is among them.
func (c candidate) serviceTargets(likely uint16) (targets []target) {
	for _, i := range rand.Perm(len(c.slice.Ports)) {
		port := c.slice.Ports[i]
		if port.Port == nil || ptr.Deref(port.Protocol, corev1.ProtocolTCP) != corev1.ProtocolTCP {
			continue
		}
		t := target{netip.AddrPortFrom(c.address, uint16(*port.Port)), true, cache.MetaObjectToName(c.slice)}
		if len(targets) < portsPerAddress {
			targets = append(targets, t)
		} else if t.address.Port() == likely {
			targets[0] = t
		}
	}
	return targets
}

// chooseTargets returns what the next round dials, which is nothing if the remote has no
// address. While all is well, that is the one target that answered last.
func chooseTargets(outputs []Output, remote string, last pathResult) (targets []target) {
	neighbours := neighboursOf(outputs, remote, last.lastAnswered)
	listed := slices.ContainsFunc(neighbours, func(c candidate) bool {
		return c.address == last.lastAnswered.address.Addr()
	})
	if listed {
		targets = []target{last.lastAnswered}
	}
	if listed && last.failures == 0 {
		// The Service's port is left alone again as soon as any closed port answers.
		if last.lastAnswered.servicePort {
			for _, group := range sample(outputs, remote, 1) {
				targets = append(targets, group[rand.IntN(len(group))].closedTarget())
			}
		}
		return targets
	}

	size := wideSample
	if last.failures == roundsToLose {
		size = narrowSample
	}
	// Firewalls may let only some Services through, so the one that answered last is always tried.
	groups := append([][]candidate{neighbours}, sample(outputs, remote, size)...)
	add := func(t target) {
		if !listed || t.address != last.lastAnswered.address {
			targets = append(targets, t)
		}
	}
	for _, c := range spread(groups, size) {
		add(c.closedTarget())
		if last.failures >= roundsToLose/2 || last.lastAnswered.servicePort {
			for _, t := range c.serviceTargets(last.lastAnswered.address.Port()) {
				add(t)
			}
		}
	}
	return targets
}

// neighboursOf returns the present candidates in the slice of a target.
func neighboursOf(outputs []Output, remote string, t target) []candidate {
	for _, output := range outputs {
		slice := output.Slice(t.slice)
		if slice == nil || slice.Labels[meta.LabelController] != output.Controller {
			continue
		}
		if isSelectorless(slice) && len(sampleOfKind(outputs, remote, 1, false)) > 0 {
			return nil
		}
		return output.candidates(slice)
	}
	return nil
}

func isSelectorless(slice *discoveryv1.EndpointSlice) bool {
	return slice.Annotations[meta.AnnotationSelectorless] != ""
}

// sample returns the candidates of up to size slices of each output, as one group for each slice.
// A Service without a selector may lead to a database that outlives its cluster, so its addresses
// count only if the remote has no others.
func sample(outputs []Output, remote string, size int) [][]candidate {
	if groups := sampleOfKind(outputs, remote, size, false); len(groups) > 0 {
		return groups
	}
	return sampleOfKind(outputs, remote, size, true)
}

func sampleOfKind(outputs []Output, remote string, size int, selectorless bool) (groups [][]candidate) {
	for _, output := range outputs {
		enough := len(groups) + size
		for slice := range output.Slices(remote) {
			if isSelectorless(slice) != selectorless {
				continue
			}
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
		if len(chosen) < size &&
			!slices.ContainsFunc(chosen, func(c candidate) bool { return c.address == next.address }) {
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
