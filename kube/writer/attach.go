package writer

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file adds our slices to a user's Service that has asked for them. That Service is
// never written, and neither are its other slices.

func (r *reconciliation) attach(ctx context.Context, want meta.DesiredService) error {
	svc := r.services.Get(cache.MetaObjectToName(want.Service))
	if svc == nil || svc.UID != want.Service.UID {
		return kube.ErrCacheBehind
	}
	r.result.Services = append(r.result.Services, svc)
	want.Slices = slices.Clone(want.Slices)
	for i, slice := range want.Slices {
		want.Slices[i].Labels = labels.Merge(slice.Labels, labels.Set{meta.LabelAttached: "true"})
		own := r.withInstanceID(want.Slices[i])
		if r.slices.Get(cache.NewObjectName(svc.Namespace, sliceName(svc.Name, own))) != nil {
			want.Slices[i] = own
		}
	}
	if want.WithEndpoints {
		return r.attachWithEndpoints(ctx, svc, want)
	}
	return r.ensureSlices(ctx, svc, want)
}

// withInstanceID returns a slice whose name no other instance gives to any of its own. Several instances
// may attach the same slice to one Service. The first keeps the usual name, and the others use this one.
func (r *reconciliation) withInstanceID(slice meta.DesiredSlice) meta.DesiredSlice {
	suffix := "@instance=" + r.Instance
	slice.ID = strings.TrimSuffix(slice.ID, suffix) + suffix
	return slice
}

// attachBeside creates a slice whose usual name another instance has.
func (r *reconciliation) attachBeside(ctx context.Context, svc *corev1.Service, want meta.DesiredSlice) error {
	want = r.withInstanceID(want)
	return r.writeSlice(ctx, svc, sliceWrite{next: r.mergeSlice(nil, svc, sliceName(svc.Name, want), want), want: want})
}

// detach deletes the slices of a user's Service that no longer asks for them. It doesn't
// wait for the origin's other Services, since those are no replacement.
func (r *reconciliation) detach(ctx context.Context, wanted []meta.DesiredService) error {
	return r.removeSlices(ctx, wanted, meta.IsAttached)
}

// Served returns an origin's Services, followed by the users' Services that have its slices.
func (w *Writer) Served(origin meta.Origin) []*corev1.Service {
	served := w.Services(origin)
	for _, slice := range w.Slices(origin) {
		if name := parentOf(slice); meta.IsAttached(slice) && meta.FindService(served, name) == nil {
			if svc := w.services.Get(name); svc != nil {
				served = append(served, svc)
			}
		}
	}
	return served
}

// removeSlices deletes those of the chosen slices that belong to no wanted Service.
func (r *reconciliation) removeSlices(
	ctx context.Context, wanted []meta.DesiredService, chosen func(*discoveryv1.EndpointSlice) bool,
) error {
	var errs []error
	for _, slice := range r.slices.of(r.origin) {
		if !chosen(slice) || isWanted(wanted, parentOf(slice)) || !r.isTrusted(Confirmed) {
			continue
		}
		var err error
		if meta.IsAttached(slice) {
			// The Endpoints object goes first, since only the slices make its key known after a restart.
			err = r.dropAttachedEndpoints(ctx, r.services.Get(parentOf(slice)))
		}
		if err == nil {
			err = r.slices.Delete(ctx, r.origin, slice)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
