package prune

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/workqueue"
	mcsv1alpha1 "sigs.k8s.io/mcs-api/pkg/apis/v1alpha1"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

const workers = 16

type kind struct {
	name     string
	resource schema.GroupVersionResource
}

var (
	serviceKind   = kind{"Service", corev1.SchemeGroupVersion.WithResource("services")}
	sliceKind     = kind{"EndpointSlice", discoveryv1.SchemeGroupVersion.WithResource("endpointslices")}
	endpointsKind = kind{"Endpoints", corev1.SchemeGroupVersion.WithResource("endpoints")}
	importKind    = kind{
		"ServiceImport",
		schema.GroupVersion(mcsv1alpha1.GroupVersion).WithResource(mcsv1alpha1.ServiceImportPluralName),
	}
)

// Scope picks among the objects of one installation. Exactly one of Held,
// Source and All is set.
type Scope struct {
	Instance string
	// Namespace is "" for all.
	Namespace string
	// Controller is "" for all.
	Controller string
	Held       bool
	Source     string
	All        bool
}

// Leftover is an object that a Scope has picked.
type Leftover struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Origin    string `json:"origin"`
	// Slices are the EndpointSlices of a Service, which are deleted with it.
	Slices  []*Leftover `json:"slices,omitempty"`
	Deleted bool        `json:"deleted"`
	// Error says why it was not deleted.
	Error string `json:"error,omitempty"`

	resource schema.GroupVersionResource
	listed   metav1.Preconditions
	// cluster is set for a slice of a merged or in-place Service.
	controller, source, cluster string
	held                        bool
}

// Pruner deletes generated objects at a person's request. It needs no daemon.
type Pruner struct {
	cluster *kube.Client
	client  metadata.Interface
}

// New returns a Pruner for the client's cluster.
func New(client *kube.Client) (Pruner, error) {
	objects, err := metadata.NewForConfigAndClient(client.Config, client.HTTP)
	return Pruner{client, objects}, err
}

// Find lists what a scope picks, in order of namespace and name.
func (p Pruner) Find(ctx context.Context, scope Scope) ([]*Leftover, error) {
	found := []*Leftover{}
	services := map[types.UID]*Leftover{}
	ours := labels.SelectorFromSet(labels.Set{meta.LabelManagedBy: meta.ManagedBy, meta.LabelInstance: scope.Instance})
	err := p.each(ctx, serviceKind, scope, ours, func(svc metav1.Object, leftover *Leftover) {
		if scope.picks(svc) {
			services[svc.GetUID()] = leftover
			found = append(found, leftover)
		}
	})
	if err != nil {
		return nil, err
	}
	hasEndpoints := false
	err = p.each(ctx, sliceKind, scope, meta.OwnSliceSelector(scope.Instance),
		func(slice metav1.Object, leftover *Leftover) {
			hasEndpoints = hasEndpoints || scope.picks(slice) && slice.GetAnnotations()[meta.AnnotationEndpoints] != ""
			if ref := metav1.GetControllerOfNoCopy(slice); ref != nil && services[ref.UID] != nil {
				services[ref.UID].Slices = append(services[ref.UID].Slices, leftover)
			} else if scope.picks(slice) || scope.isSource(slice, mcsv1alpha1.LabelSourceCluster) {
				found = append(found, leftover) // A merged Service stays when one cluster's slices are pruned.
			}
		})
	// Only --write-endpoints comes with the permission to list these. Those of our own Services go with them.
	if err == nil && hasEndpoints {
		attached := labels.SelectorFromSet(labels.Set{meta.LabelInstance: scope.Instance, meta.LabelAttached: "true"})
		err = p.each(ctx, endpointsKind, scope, attached, func(_ metav1.Object, leftover *Leftover) {
			found = append(found, leftover)
		})
	}
	if err == nil && (scope.All || scope.Source == kube.LocalName) && p.cluster.Serves(ctx, importKind.resource.Group) {
		err = kube.IgnoreNotFound(p.each(ctx, importKind, scope, ours, func(_ metav1.Object, leftover *Leftover) {
			found = append(found, leftover)
		}))
	}
	slices.SortStableFunc(found, func(a, b *Leftover) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return found, err
}

func (s Scope) picks(obj metav1.Object) bool {
	_, held := meta.HeldSince(obj)
	return s.All || s.Held && held || s.isSource(obj, meta.LabelSource)
}

func (s Scope) isSource(obj metav1.Object, label string) bool {
	return s.Source != "" && obj.GetLabels()[label] == s.Source
}

func (p Pruner) each(
	ctx context.Context, k kind, scope Scope, selector labels.Selector, visit func(metav1.Object, *Leftover),
) error {
	pages := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return p.client.Resource(k.resource).Namespace(scope.Namespace).List(ctx, opts)
	})
	err := pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: selector.String()},
		func(item runtime.Object) error {
			obj := item.(metav1.Object)
			if scope.Controller != "" && obj.GetLabels()[meta.LabelController] != scope.Controller {
				return nil
			}
			_, held := meta.HeldSince(obj)
			visit(obj, &Leftover{
				Kind: k.name, Namespace: obj.GetNamespace(), Name: obj.GetName(),
				Origin:   obj.GetAnnotations()[meta.AnnotationOrigin],
				resource: k.resource,
				listed: metav1.Preconditions{
					UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion()),
				},
				controller: obj.GetLabels()[meta.LabelController], source: obj.GetLabels()[meta.LabelSource],
				cluster: obj.GetLabels()[meta.LabelSourceCluster], held: held,
			})
			return nil
		})
	if err != nil {
		return fmt.Errorf("list %s: %w", k.resource.Resource, err)
	}
	return nil
}

// Delete deletes what Find returned, and records each outcome in its Leftover. An object
// that has changed since then is kept, because its source may be back.
func (p Pruner) Delete(ctx context.Context, leftovers []*Leftover) {
	// The workers go on after ctx has ended. Each request then fails at once, so every
	// object gets an outcome.
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), workers, len(leftovers), func(i int) {
		p.delete(ctx, leftovers[i])
	})
}

func (p Pruner) delete(ctx context.Context, l *Leftover) {
	err := kube.IgnoreNotFound(p.client.Resource(l.resource).Namespace(l.Namespace).
		Delete(ctx, l.Name, metav1.DeleteOptions{Preconditions: &l.listed}))
	switch {
	case apierrors.IsConflict(err):
		l.Error = "it has changed since it was listed"
	case err != nil:
		l.Error = kube.Redact(err)
	default:
		l.Deleted = true
		for _, slice := range l.Slices {
			p.delete(ctx, slice)
			if slice.Error != "" {
				l.Error = "its slice " + slice.Name + " stays: " + slice.Error
			}
		}
	}
}
