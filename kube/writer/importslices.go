package writer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file gives a ServiceImport its own copy of each slice of the merged Service. One slice can't serve
// both, since Istio skips a Service's slice that has a ServiceImport's label.

// ImportSlices writes those copies. They need no rules of trust, since their originals have been through them.
type ImportSlices struct {
	writer *Writer
	copies *MutationCache[*discoveryv1.EndpointSlice]
}

// Import is a ServiceImport, as far as its slices depend on it.
type Import struct {
	Owner metav1.OwnerReference
	// Service has the originals.
	Service cache.ObjectName
	// Labels go on each copy.
	Labels map[string]string
}

// NewImportSlices adds an informer to the local cluster.
func NewImportSlices(w *Writer, local *informers.Cluster) *ImportSlices {
	ofImports, _ := labels.SelectorFromSet(labels.Set{meta.LabelImport: "true"}).Requirements()
	informer := informers.Inform(local, "endpointslices", w.client.DiscoveryV1().EndpointSlices,
		informers.Options[*discoveryv1.EndpointSlice]{
			Selector: meta.OwnSliceSelector(w.Instance).Add(ofImports...), Trim: informers.CompactSlice,
		})
	return &ImportSlices{w, NewMutationCache(w, informer, w.client.DiscoveryV1().EndpointSlices,
		func(informers.Change[*discoveryv1.EndpointSlice]) {})}
}

// Keys returns the keys for which a producer has a copy.
func (s *ImportSlices) Keys(producer meta.Producer) []cache.ObjectName {
	return s.copies.keys(producer)
}

// Copies returns an origin's copies, which must not be changed.
func (s *ImportSlices) Copies(origin meta.Origin) []*discoveryv1.EndpointSlice {
	return s.copies.of(origin)
}

// HasCopyOf reports whether a Service's slice has a copy.
func (s *ImportSlices) HasCopyOf(original *discoveryv1.EndpointSlice) bool {
	return s.copies.Get(cache.NewObjectName(original.Namespace, copyName(original.Name))) != nil
}

// copyName doesn't start with the Service's name, as ingress-nginx looks for slices by that.
func copyName(original string) string { return "import-" + original }

// Sync makes an origin's copies match its written slices. With a nil Import, it deletes them.
func (s *ImportSlices) Sync(ctx context.Context, origin meta.Origin, imported *Import) error {
	var errs []error
	wanted := sets.New[string]()
	if imported != nil {
		originals := slices.DeleteFunc(s.writer.Slices(origin), func(slice *discoveryv1.EndpointSlice) bool {
			return parentOf(slice) != imported.Service
		})
		hasGap, err := s.write(ctx, origin, *imported, originals)
		if hasGap {
			return err
		}
		errs = append(errs, err)
		for _, original := range originals {
			wanted.Insert(copyName(original.Name))
		}
	}
	for _, slice := range s.copies.of(origin) {
		if !wanted.Has(slice.Name) {
			errs = append(errs, s.copies.Delete(ctx, origin, slice))
		}
	}
	return errors.Join(errs...)
}

// Update is Sync for only those slices that UpdateSlices has just written.
func (s *ImportSlices) Update(
	ctx context.Context, origin meta.Origin, imported Import, changed []meta.DesiredSlice,
) error {
	var originals []*discoveryv1.EndpointSlice
	for _, slice := range changed {
		name := cache.NewObjectName(imported.Service.Namespace, sliceName(imported.Service.Name, slice))
		if original := s.writer.Slice(name); original != nil {
			originals = append(originals, original)
		}
	}
	_, err := s.write(ctx, origin, imported, originals)
	return err
}

// write begins with the slices that have ready endpoints. hasGap is true if none of those could be written.
// The other copies then stay as they are, since they may have the import's last ready endpoints.
func (s *ImportSlices) write(
	ctx context.Context, origin meta.Origin, imported Import, originals []*discoveryv1.EndpointSlice,
) (hasGap bool, _ error) {
	r := &reconciliation{Writer: s.writer, origin: origin}
	var errs []error
	anyReady, anyWritten := false, false
	for _, original := range originals {
		if meta.HasReady(original) {
			problems := len(r.result.Problems)
			err := s.writeCopy(ctx, r, imported, original)
			errs = append(errs, err)
			anyReady, anyWritten = true, anyWritten || err == nil && len(r.result.Problems) == problems
		}
	}
	hasGap = anyReady && !anyWritten
	for _, original := range originals {
		if !hasGap && !meta.HasReady(original) {
			errs = append(errs, s.writeCopy(ctx, r, imported, original))
		}
	}
	return hasGap, errors.Join(append(errs, Failure{Problems: r.result.Problems}.AsError())...)
}

func (s *ImportSlices) writeCopy(
	ctx context.Context, r *reconciliation, imported Import, original *discoveryv1.EndpointSlice,
) error {
	name := cache.NewObjectName(original.Namespace, copyName(original.Name))
	current := s.copies.Get(name)
	next := r.mergeCopy(current, imported, original)
	if current != nil && sameSlice(current, next) {
		return nil
	}
	key, content := objectKey{"endpointslices", name}, fingerprint(r.mergeCopy(nil, imported, original))
	if !r.mayWrite(key, content) {
		return nil
	}
	if current != nil {
		defer s.copies.withoutEcho(r.origin, name)()
	}
	saved, err := s.copies.Save(ctx, r.origin, next)
	if apierrors.IsAlreadyExists(err) {
		// The informer doesn't see a copy that has lost one of its labels.
		if current, err = s.copies.Read(ctx, name); err != nil {
			return fmt.Errorf("read the EndpointSlice that holds the name %s: %w", name, err)
		}
		if !meta.IsPartlyLabelled(current, r.Instance) {
			return fmt.Errorf("EndpointSlice %s already exists and was not made by this installation", name)
		}
		saved, err = s.copies.Save(ctx, r.origin, r.mergeCopy(current, imported, original))
	}
	if err == nil {
		r.noteWrite(key, content, sameSlice(saved, r.mergeCopy(saved, imported, original)))
	}
	return err
}

// mergeCopy returns current, which may be nil, as a copy of original.
func (r *reconciliation) mergeCopy(
	current *discoveryv1.EndpointSlice, imported Import, original *discoveryv1.EndpointSlice,
) *discoveryv1.EndpointSlice {
	cluster := original.Labels[meta.LabelSourceCluster]
	next := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Namespace: original.Namespace, Name: copyName(original.Name)},
		AddressType: original.AddressType,
		Ports:       original.Ports,
		// Under clusterset.local, a Pod's name is followed by its cluster's anyway.
		Endpoints: meta.OriginalHostnames(original),
	}
	if current != nil {
		next.ObjectMeta = current.ObjectMeta
	}
	// With this annotation, `prune --held` takes a copy along with its original.
	annotations := map[string]string{}
	if since, held := original.Annotations[meta.AnnotationHeldSince]; held {
		annotations[meta.AnnotationHeldSince] = since
	}
	r.mergeMeta(&next.ObjectMeta, labels.Merge(imported.Labels, labels.Set{
		meta.LabelImport: "true", meta.LabelSourceCluster: cluster, discoveryv1.LabelManagedBy: meta.SliceManager,
		corev1.IsHeadlessService: "", // kube-proxy skips slices with this label.
	}), annotations)
	next.OwnerReferences = mergeOwners(next.OwnerReferences, imported.Owner)
	return next
}
