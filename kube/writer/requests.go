package writer

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
)

// objectClient is the writing part of a generated client.
type objectClient[T kube.Object] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

func (p *reconciliation) saveService(ctx context.Context, svc *corev1.Service) (*corev1.Service, error) {
	return save(ctx, p, p.services, p.local.Client.CoreV1().Services(svc.Namespace), svc)
}

func (p *reconciliation) deleteService(ctx context.Context, svc *corev1.Service) error {
	return remove(ctx, p, p.services, p.local.Client.CoreV1().Services(svc.Namespace), svc)
}

func (p *reconciliation) saveSlice(ctx context.Context, slice *discoveryv1.EndpointSlice) (*discoveryv1.EndpointSlice, error) {
	return save(ctx, p, p.slices, p.local.Client.DiscoveryV1().EndpointSlices(slice.Namespace), slice)
}

func (p *reconciliation) deleteSlice(ctx context.Context, slice *discoveryv1.EndpointSlice) error {
	return remove(ctx, p, p.slices, p.local.Client.DiscoveryV1().EndpointSlices(slice.Namespace), slice)
}

// save updates an object that was read from the server, and creates any other.
func save[T kube.Object](ctx context.Context, p *reconciliation, l *MutationCache[T], client objectClient[T], obj T) (T, error) {
	write := p.write("update", l.informer.Resource(), cache.MetaObjectToName(obj))
	if obj.GetResourceVersion() == "" {
		write.Verb = "create"
	}
	write.Describe = func() []Difference {
		var current T
		if write.Verb == "update" {
			current, _ = l.Get(write.Name)
		}
		return describeChange(current, obj)
	}
	err := p.Do(ctx, write, func(ctx context.Context) (err error) {
		if write.Verb == "create" {
			obj, err = client.Create(ctx, obj, metav1.CreateOptions{})
		} else {
			obj, err = client.Update(ctx, obj, metav1.UpdateOptions{})
		}
		if err == nil {
			l.Wrote(p.origin, obj)
		}
		return err
	})
	return obj, err
}

// remove deletes an object, but never a successor of the same name.
func remove[T kube.Object](ctx context.Context, p *reconciliation, l *MutationCache[T], client objectClient[T], obj T) error {
	write := p.write("delete", l.informer.Resource(), cache.MetaObjectToName(obj))
	var none T
	write.Describe = func() []Difference { return describeChange(obj, none) }
	return p.Do(ctx, write, func(ctx context.Context) error {
		err := kube.IgnoreNotFound(client.Delete(ctx, obj.GetName(), *metav1.NewPreconditionDeleteOptions(string(obj.GetUID()))))
		if err == nil {
			l.Deleted(obj)
			p.backoff.forget(objectKey{write.Resource, write.Name})
		}
		return err
	})
}
