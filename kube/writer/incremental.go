package writer

import (
	"context"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// UpdateSlices updates only the slices that wanted has, for a healthy source. It writes no Service, and
// leaves the origin's other slices alone. If it returns false, Apply has to do the work or to
// report what stands in its way.
func (w *Writer) UpdateSlices(
	ctx context.Context, origin meta.Origin, wanted []meta.DesiredService,
) (done bool, _ error) {
	r := &reconciliation{Writer: w, origin: origin, trust: Routine}
	for _, want := range wanted {
		svc, owner := w.services.withOrigin(cache.MetaObjectToName(want.Service))
		if owner == nil || *owner != origin {
			return false, nil
		}
		existing := map[string]*discoveryv1.EndpointSlice{}
		for _, slice := range want.Slices {
			if !carriesFamily(svc, slice.AddressType) {
				continue
			}
			current, owner := w.slices.withOrigin(cache.NewObjectName(svc.Namespace, sliceName(svc.Name, slice)))
			// Other ports may call for another targetPort in the Service.
			if owner == nil || *owner != origin || !meta.SamePorts(current.Ports, normalizedPorts(slice.Ports)) {
				return false, nil
			}
			existing[current.Name] = current
		}
		if err := r.writeSlices(ctx, svc, want, existing); err != nil {
			return false, err
		}
		if err := r.ensureEndpoints(ctx, svc); err != nil {
			return false, err
		}
	}
	return len(r.result.Problems) == 0, nil
}
