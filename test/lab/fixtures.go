package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// CreateNamespace makes a namespace, unless it exists.
func (c *Cluster) CreateNamespace(ctx context.Context, name string) error {
	_, err := c.Client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}},
		metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create namespace %s in %s: %w", name, c.Name, err)
	}
	return nil
}

// DeleteNamespace deletes a namespace and waits until it has gone. Without the
// namespace controller, only Services, their endpoints and Pods go with it.
func (c *Cluster) DeleteNamespace(ctx context.Context, name string) error {
	namespaces := c.Client.CoreV1().Namespaces()
	if err := namespaces.Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return fmt.Errorf("delete namespace %s in %s: %w", name, c.Name, err)
	}
	return pollPatiently(ctx, func() error {
		namespace, err := namespaces.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		if err == nil && !slices.Contains(c.options.Controllers, "namespace") {
			if err = c.emptyNamespace(ctx, name); err == nil {
				namespace.Spec.Finalizers = nil
				_, err = namespaces.Finalize(ctx, namespace, metav1.UpdateOptions{})
			}
		}
		return errors.Join(fmt.Errorf("namespace %s is still in %s", name, c.Name), err)
	})
}

func (c *Cluster) emptyNamespace(ctx context.Context, name string) error {
	core := c.Client.CoreV1().RESTClient()
	var errs []error
	for _, resource := range []string{"services", "endpoints", "pods"} {
		errs = append(errs, core.Delete().Namespace(name).Resource(resource).Do(ctx).Error())
	}
	return errors.Join(append(errs, c.Client.DiscoveryV1().EndpointSlices(name).
		DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))...)
}

// CreateNode makes a Node with no address, unless it exists.
func (c *Cluster) CreateNode(ctx context.Context, name string) error {
	return c.createNode(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

func (c *Cluster) createNode(ctx context.Context, node *corev1.Node) error {
	if _, err := c.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil &&
		!apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create node %s in %s: %w", node.Name, c.Name, err)
	}
	return nil
}

// CreatePod makes a Pod, and gives it the status that a kubelet would.
func (c *Cluster) CreatePod(ctx context.Context, pod Pod) error {
	if _, err := c.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod.object(), metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("create pod %s/%s in %s: %w", pod.Namespace, pod.Name, c.Name, err)
	}
	return c.editPodStatus(ctx, pod.Namespace, pod.Name, func(status *corev1.PodStatus) { *status = pod.status() })
}

// SetPodReady sets a Pod's Ready condition.
func (c *Cluster) SetPodReady(ctx context.Context, namespace, name string, ready bool) error {
	return c.editPodStatus(ctx, namespace, name, func(status *corev1.PodStatus) {
		status.Conditions = readiness(ready)
	})
}

func (c *Cluster) editPodStatus(ctx context.Context, namespace, name string, change func(*corev1.PodStatus)) error {
	pods := c.Client.CoreV1().Pods(namespace)
	return edit(ctx, name, pods.Get, pods.UpdateStatus, func(pod *corev1.Pod) { change(&pod.Status) })
}

// EditService updates a Service, and tries again after a conflict.
func (c *Cluster) EditService(ctx context.Context, namespace, name string, edits ...ServiceEdit) error {
	services := c.Client.CoreV1().Services(namespace)
	return edit(ctx, name, services.Get, services.Update, edits...)
}

// EditSlice updates a slice, and tries again after a conflict.
func (c *Cluster) EditSlice(
	ctx context.Context, namespace, name string, change func(*discoveryv1.EndpointSlice),
) error {
	client := c.Client.DiscoveryV1().EndpointSlices(namespace)
	return edit(ctx, name, client.Get, client.Update, change)
}

func edit[Object any](
	ctx context.Context, name string,
	get func(context.Context, string, metav1.GetOptions) (Object, error),
	update func(context.Context, Object, metav1.UpdateOptions) (Object, error),
	changes ...func(Object),
) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		object, err := get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, change := range changes {
			change(object)
		}
		_, err = update(ctx, object, metav1.UpdateOptions{})
		return err
	})
}

// PutSlice creates a slice, or replaces the one of that name.
func (c *Cluster) PutSlice(ctx context.Context, slice *discoveryv1.EndpointSlice) error {
	client := c.Client.DiscoveryV1().EndpointSlices(slice.Namespace)
	_, err := client.Update(ctx, slice, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = client.Create(ctx, slice, metav1.CreateOptions{})
	}
	return err
}

// Slices returns a Service's slices, whoever made them, in order of name.
func (c *Cluster) Slices(ctx context.Context, namespace, service string) ([]discoveryv1.EndpointSlice, error) {
	list, err := c.Client.DiscoveryV1().EndpointSlices(namespace).
		List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// ReadyAddresses returns the addresses that kube-proxy would send a Service's
// traffic to: each once, sorted as text.
func (c *Cluster) ReadyAddresses(ctx context.Context, namespace, service string) ([]string, error) {
	all, err := c.Slices(ctx, namespace, service)
	var addresses []string
	for i := range all {
		for _, endpoint := range all[i].Endpoints {
			if ready := endpoint.Conditions.Ready; ready == nil || *ready {
				addresses = append(addresses, endpoint.Addresses[0])
			}
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses), err
}

// CheckAddresses returns nil if the Service exists and has exactly these ready
// addresses, in any order.
func (c *Cluster) CheckAddresses(ctx context.Context, namespace, service string, want ...string) error {
	if _, err := c.Client.CoreV1().Services(namespace).Get(ctx, service, metav1.GetOptions{}); err != nil {
		return fmt.Errorf("namespace %s of %s: %w", namespace, c.Name, err)
	}
	got, err := c.ReadyAddresses(ctx, namespace, service)
	want = slices.Sorted(slices.Values(want))
	if err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("%s/%s in %s has %d ready addresses %v, want %d %v",
			namespace, service, c.Name, len(got), got, len(want), want)
	}
	return err
}
