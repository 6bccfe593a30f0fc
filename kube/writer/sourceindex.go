package writer

import (
	"iter"
	"maps"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// sourceIndex finds our slices by the source of their endpoints. For a merged Service, that
// is not the source of their origin.
type sourceIndex map[meta.Producer]sourceSlices

type sourceSlices struct {
	slices    sets.Set[*discoveryv1.EndpointSlice]
	endpoints int
}

func (index sourceIndex) add(origin meta.Origin, obj runtime.Object) {
	slice, isSlice := obj.(*discoveryv1.EndpointSlice)
	if !isSlice {
		return
	}
	source := origin.SourceOf(slice.Labels)
	entry, known := index[source]
	if !known {
		entry.slices = sets.New[*discoveryv1.EndpointSlice]()
	}
	entry.slices.Insert(slice)
	entry.endpoints += meta.SizeOf(slice)
	index[source] = entry
}

func (index sourceIndex) remove(origin meta.Origin, obj runtime.Object) {
	slice, isSlice := obj.(*discoveryv1.EndpointSlice)
	if !isSlice {
		return
	}
	source := origin.SourceOf(slice.Labels)
	entry := index[source]
	entry.slices.Delete(slice)
	entry.endpoints -= meta.SizeOf(slice)
	index[source] = entry
	if entry.slices.Len() == 0 {
		delete(index, source)
	}
}

// Endpoints returns how many endpoints of a source take room in the slices that a controller has written.
func (w *Writer) Endpoints(source meta.Producer) int {
	w.slices.mu.RLock()
	defer w.slices.mu.RUnlock()
	return w.slices.bySource[source].endpoints
}

// SliceSources returns each source that a controller has written a slice from.
func (w *Writer) SliceSources() []meta.Producer {
	w.slices.mu.RLock()
	defer w.slices.mu.RUnlock()
	return slices.Collect(maps.Keys(w.slices.bySource))
}

// SlicesFrom yields the slices that a controller has written from a source, in an order that
// differs each time. The loop's body must not call the writer.
func (w *Writer) SlicesFrom(source meta.Producer) iter.Seq[*discoveryv1.EndpointSlice] {
	return func(yield func(*discoveryv1.EndpointSlice) bool) {
		w.slices.mu.RLock()
		defer w.slices.mu.RUnlock()
		maps.Keys(w.slices.bySource[source].slices)(yield)
	}
}

// Slice returns the latest version of one of our slices, or nil.
func (w *Writer) Slice(name cache.ObjectName) *discoveryv1.EndpointSlice { return w.slices.Get(name) }
