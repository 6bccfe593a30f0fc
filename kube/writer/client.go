package writer

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	typeddiscoveryv1 "k8s.io/client-go/kubernetes/typed/discovery/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/metrics"
)

// client is all that the writer needs of an API server. client-go's fakes fit it.
type client interface {
	CoreV1() typedcorev1.CoreV1Interface
	DiscoveryV1() typeddiscoveryv1.DiscoveryV1Interface
}

// ObjectClient is the writing part of a generated client for one kind.
type ObjectClient[T kube.Object] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// Write describes one write to the local cluster.
type Write struct {
	Controller string
	Verb       string
	Resource   string
	Name       cache.ObjectName
	// Describe, if set, tells `verify` what the write would change.
	Describe func() []Difference
	// External is true for a write to another system, such as Consul. It is not throttled,
	// because its speed says nothing about the API server's load.
	External bool
}

// Do makes a write, counts it and logs it. In a dry run request is not called. Controllers
// use it to write objects other than Services and slices.
func (w *Writer) Do(ctx context.Context, write Write, request func(context.Context) error) error {
	if problem, excluded := w.ExcludedNamespaces()[write.Name.Namespace]; excluded && !write.External {
		return ExcludedError{problem}
	}
	if w.DryRun && record(ctx, write) {
		return nil
	}
	result, message := "dry_run", "Would write"
	var err error
	if !w.DryRun {
		result, message = "ok", "Wrote"
		send := func() error {
			ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
			defer cancel()
			return request(ctx)
		}
		if write.External {
			err = send()
		} else {
			err = w.throttle.do(ctx, send)
		}
		if kube.IsRace(err) {
			result = "conflict"
		} else if err != nil {
			result = "error"
		}
	}
	metrics.Writes.WithLabelValues(write.Controller, write.Resource, write.Verb, result).Inc()
	if err != nil {
		// The worker waits for Retry-After too. Otherwise it would at once send the next key's
		// write to the busy server.
		_ = kube.Pause(ctx, min(kube.BusyFor(err), kube.RequestTimeout))
		return fmt.Errorf("%s %s %s: %w", write.Verb, write.Resource, write.Name, err)
	}
	klog.FromContext(ctx).Info(message, "verb", write.Verb, "resource", write.Resource, "object", write.Name.String())
	return nil
}

// Save updates an object that has a resource version, and creates one that has none. A dry
// run returns obj.
func (c *MutationCache[T]) Save(ctx context.Context, origin meta.Origin, obj T) (T, error) {
	client := c.client(obj.GetNamespace())
	if obj.GetResourceVersion() == "" {
		return save(ctx, c, origin, "create", "", obj, client.Create)
	}
	return save(ctx, c, origin, "update", "", obj, client.Update)
}

// SaveStatus writes an object's status with update, and remembers the result as Save does.
func (c *MutationCache[T]) SaveStatus(
	ctx context.Context, origin meta.Origin, obj T, update func(context.Context, T, metav1.UpdateOptions) (T, error),
) (T, error) {
	return save(ctx, c, origin, "update", "/status", obj, update)
}

func save[T kube.Object, Options metav1.CreateOptions | metav1.UpdateOptions](
	ctx context.Context, c *MutationCache[T], origin meta.Origin,
	verb, subresource string, obj T, request func(context.Context, T, Options) (T, error),
) (T, error) {
	write := Write{
		Controller: origin.Controller, Verb: verb, Resource: c.Resource() + subresource,
		Name: cache.MetaObjectToName(obj),
	}
	write.Describe = func() []Difference {
		var current T
		if verb == "update" {
			current = c.Get(write.Name)
		}
		return describeChange(write, current, obj)
	}
	err := c.writer.Do(ctx, write, func(ctx context.Context) (err error) {
		var defaults Options
		if obj, err = request(ctx, obj, defaults); err == nil {
			c.wrote(origin, obj)
		}
		return err
	})
	return obj, err
}

// Delete deletes an object. A UID precondition protects a newer object of the same name.
func (c *MutationCache[T]) Delete(ctx context.Context, origin meta.Origin, obj T) error {
	var none T
	write := Write{
		Controller: origin.Controller, Verb: "delete", Resource: c.Resource(), Name: cache.MetaObjectToName(obj),
	}
	write.Describe = func() []Difference { return describeChange(write, obj, none) }
	return c.writer.Do(ctx, write, func(ctx context.Context) error {
		err := kube.IgnoreNotFound(c.client(obj.GetNamespace()).
			Delete(ctx, obj.GetName(), *metav1.NewPreconditionDeleteOptions(string(obj.GetUID()))))
		if err == nil {
			c.deleted(obj)
			c.writer.backoff.forget(objectKey{write.Resource, write.Name})
		}
		return err
	})
}
