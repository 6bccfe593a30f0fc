package remotes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// Ranges are the addresses that a cluster keeps for its own pods and Services.
// The zero value has none.
type Ranges struct {
	// uses says what each range is for. There is a pod range for each node, so an
	// address is looked up once for each prefix length and not compared with every range.
	uses    map[netip.Prefix]string
	lengths []int
}

// A range is used for one of these.
const (
	PodRange     = "pod"
	serviceRange = "Service"
)

// ReadRanges returns a cluster's ranges as far as they can be read. It is no error if a
// right is missing, if the cluster has no ServiceCIDRs (before Kubernetes 1.33), or if the
// network plugin records no range on the Nodes.
func ReadRanges(ctx context.Context, client kube.Clientset) (Ranges, error) {
	var r Ranges
	errs := []error{
		EachListed(ctx, client.CoreV1().Nodes().List, func(node *corev1.Node) { r.Add(PodRange, node.Spec.PodCIDRs) }),
		EachListed(ctx, client.NetworkingV1().ServiceCIDRs().List, func(c *networkingv1.ServiceCIDR) {
			r.Add(serviceRange, c.Spec.CIDRs)
		}),
	}
	return r, errors.Join(slices.DeleteFunc(errs, func(err error) bool {
		return apierrors.IsForbidden(err) || apierrors.IsNotFound(err)
	})...)
}

// EachListed visits the items of a listing, and holds only a page or two of it.
func EachListed[T kube.Object, List runtime.Object](
	ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), visit func(T),
) error {
	pages := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, opts)
	})
	pages.PageBufferSize = 0
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		visit(item.(T))
		return nil
	})
}

// Add records what some ranges are used for. It ignores those that can't be read.
func (r *Ranges) Add(use string, cidrs []string) {
	for _, cidr := range cidrs {
		prefix, err := netip.ParsePrefix(cidr)
		if err != nil {
			continue
		}
		if r.uses == nil {
			r.uses = map[netip.Prefix]string{}
		}
		r.uses[prefix.Masked()] = use
		if !slices.Contains(r.lengths, prefix.Bits()) {
			r.lengths = append(r.lengths, prefix.Bits())
		}
	}
}

// Find returns the range that has an address.
func (r Ranges) Find(address string) (_ netip.Prefix, found bool) {
	if r.Empty() {
		return netip.Prefix{}, false
	}
	addr, _ := meta.ParseAddress(address) // An invalid address is in no range.
	for _, bits := range r.lengths {
		prefix, _ := addr.Prefix(bits) // If the address has too few bits, the zero prefix matches no range.
		if _, known := r.uses[prefix]; known {
			return prefix, true
		}
	}
	return netip.Prefix{}, false
}

// Empty reports whether no range is known.
func (r Ranges) Empty() bool { return len(r.uses) == 0 }

// Overlap collects the addresses of one source that fall in local ranges.
type Overlap struct {
	ranges Ranges
	byUse  map[string]overlapping
}

type overlapping struct{ addresses, prefixes []string }

// NewOverlap returns an empty Overlap with these ranges.
func (r Ranges) NewOverlap() Overlap { return Overlap{r, map[string]overlapping{}} }

// Add looks at the addresses of a slice.
func (o Overlap) Add(slice *discoveryv1.EndpointSlice) {
	for _, endpoint := range slice.Endpoints {
		for _, address := range endpoint.Addresses {
			o.add(address)
		}
	}
}

func (o Overlap) add(address string) {
	if prefix, local := o.ranges.Find(address); local {
		use := o.ranges.uses[prefix]
		found := o.byUse[use]
		o.byUse[use] = overlapping{append(found.addresses, address), append(found.prefixes, prefix.String())}
	}
}

// IgnorePodRanges forgets what was found in them.
func (o Overlap) IgnorePodRanges() { delete(o.byUse, PodRange) }

// Warnings describes what was found, if anything.
func (o Overlap) Warnings() []string {
	var warnings []string
	for _, use := range slices.Sorted(maps.Keys(o.byUse)) {
		found := o.byUse[use]
		effect := "so traffic for them may stay here"
		if use == PodRange {
			effect = "so they can't be reached if the network plugin uses the Nodes' podCIDRs"
		}
		warnings = append(warnings, fmt.Sprintf(
			"it has addresses (%s) in this cluster's own %s range (%s), %s; give the two networks separate ranges",
			kube.Sample(found.addresses), use, kube.Sample(found.prefixes), effect))
	}
	return warnings
}
