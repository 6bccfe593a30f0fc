package hub

import (
	"context"
	"fmt"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
)

// relay is a Member as its Cluster's informers see it.
type relay struct{ *Member }

// Slices implements informers.Relay.
func (r relay) Slices(service cache.ObjectName) (list []*discoveryv1.EndpointSlice, complete bool) {
	complete = true
	for _, name := range r.records.sliceNames[service] {
		switch e := r.records.byName[name]; {
		case e.slice != nil:
			list = append(list, e.decodeSlice())
		case e.invalid != nil:
			complete = false
		}
	}
	return list, complete
}

// Read implements informers.Relay.
func (r relay) Read(ctx context.Context, resource string, name cache.ObjectName) (metav1.Object, error) {
	record := ServiceName(name)
	switch resource {
	case resourceExports:
		record = ExportName(name)
	case resourceNodes:
		record = NodeName(name.Name)
	}
	notFound := apierrors.NewNotFound(schema.GroupResource{Resource: resource}, name.Name)
	if !r.reader.opts.covers(record) {
		return nil, notFound
	}
	stored, err := r.reader.hub.Client.CoreV1().PodTemplates(r.namespace).Get(ctx, record, metav1.GetOptions{})
	switch mark, confirmed := r.state(); {
	case !confirmed:
		return nil, kube.ErrCacheBehind
	case slices.Contains(mark.Refused, name.String()) || mark.Refusals > len(mark.Refused) && err != nil:
		return nil, r.errRefused()
	case err != nil:
		return nil, err
	}
	e, _ := newEntry(stored, nil)
	switch {
	case e.invalid != nil:
		return nil, fmt.Errorf("the hub's record %s/%s can't be used: %w", r.namespace, record, e.invalid)
	case e.object == nil:
		return nil, notFound
	}
	return e.object, nil
}

// Carries implements informers.Relay.
func (r relay) Carries(name cache.ObjectName, selector labels.Selector) bool {
	mark, _ := r.state()
	if mark.Namespace != "" && mark.Namespace != name.Namespace || !r.reader.opts.covers(ServiceName(name)) {
		return false
	}
	return selector == nil || slices.ContainsFunc(mark.Selectors, func(published string) bool {
		return isWithin(selector, published)
	})
}

// isWithin reports whether a selector has all requirements of another, and so matches nothing more.
func isWithin(selector labels.Selector, other string) bool {
	own, _ := selector.Requirements()
	required, err := labels.ParseToRequirements(other)
	return err == nil && !slices.ContainsFunc(required, func(r labels.Requirement) bool {
		return !slices.ContainsFunc(own, r.Equal)
	})
}

func (r relay) state() (_ Mark, confirmed bool) {
	r.reader.mu.Lock()
	defer r.reader.mu.Unlock()
	return r.records.mark(), r.confirmed
}
