package lab

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A TestCluster is a [Cluster] in the hands of one test. Its own methods end
// the test on error; inside [Eventually], use its Has methods or the Cluster's.
type TestCluster struct {
	*Cluster
	t TB
}

// NewCluster starts a control plane for this test alone. Most tests should
// share one from TestMain instead, through [Cluster.For].
func NewCluster(t TB, options ClusterOptions) *TestCluster {
	t.Helper()
	SkipIfShort(t)
	cluster := Must(StartCluster(t.Context(), options))(t)
	t.Cleanup(cluster.Stop)
	return cluster.For(t)
}

// For lends the cluster to a test.
func (c *Cluster) For(t TB) *TestCluster { return &TestCluster{Cluster: c, t: t} }

// StartAPIServer starts or restarts the API server on its old port.
func (c *TestCluster) StartAPIServer() {
	c.t.Helper()
	Check(c.t, c.Cluster.StartAPIServer(c.t.Context()))
}

// NewNamespace makes a namespace with one unique name in all the clusters.
func NewNamespace(first *TestCluster, others ...*TestCluster) string {
	first.t.Helper()
	name := UniqueName("ns")
	for _, cluster := range append([]*TestCluster{first}, others...) {
		cluster.CreateNamespace(name)
	}
	return name
}

// CreateNamespace makes a namespace. Its Services, their endpoints and its Pods
// go when the test ends, so that later daemons don't meet them.
func (c *TestCluster) CreateNamespace(name string) {
	c.t.Helper()
	Check(c.t, c.Cluster.CreateNamespace(c.t.Context(), name))
	c.t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		_ = c.emptyNamespace(ctx, name) // the test may have stopped the API server
	})
}

// DeleteNamespace deletes a namespace and waits until it has gone.
func (c *TestCluster) DeleteNamespace(name string) {
	c.t.Helper()
	Check(c.t, c.Cluster.DeleteNamespace(c.t.Context(), name))
}

// Account gives a new token for a ServiceAccount, which is made if need be.
func (c *TestCluster) Account(namespace, name string) *Account {
	c.t.Helper()
	return Must(c.Cluster.Account(c.t.Context(), namespace, name))(c.t)
}

// NewAccount makes a ServiceAccount with a unique name, and binds the
// ClusterRoles to it everywhere.
func (c *TestCluster) NewAccount(namespace string, clusterRoles ...string) *Account {
	c.t.Helper()
	account := c.Account(namespace, UniqueName("account"))
	for _, role := range clusterRoles {
		c.Grant(account, metav1.NamespaceAll, role)
	}
	return account
}

// Grant binds a ClusterRole in one namespace or, given "", everywhere.
func (c *TestCluster) Grant(account *Account, namespace, clusterRole string) {
	c.t.Helper()
	Check(c.t, c.Cluster.Grant(c.t.Context(), account, namespace, clusterRole))
}

// Audit marks an account's requests. The function returns those made since:
//
//	requests := west.Audit(account)
//	...
//	if writes := requests().Writes(); len(writes) != 1 {
func (c *TestCluster) Audit(account *Account) func() Requests {
	c.t.Helper()
	audit := Must(c.Cluster.Audit(account))(c.t)
	return func() Requests {
		c.t.Helper()
		return Must(audit.Requests(c.t.Context()))(c.t)
	}
}

// Kubectl runs kubectl as the administrator, and returns its standard output.
func (c *TestCluster) Kubectl(args ...string) string {
	c.t.Helper()
	return Must(c.Cluster.Kubectl(c.t.Context(), args...))(c.t)
}

// ApplyKustomization applies a folder, named from the top of the checkout.
func (c *TestCluster) ApplyKustomization(dir string) {
	c.t.Helper()
	Check(c.t, c.Cluster.ApplyKustomization(c.t.Context(), RepoPath(c.t, dir)))
}

// ApplyYAML applies the objects in a YAML text.
func (c *TestCluster) ApplyYAML(yaml string) {
	c.t.Helper()
	Check(c.t, c.Cluster.ApplyYAML(c.t.Context(), yaml))
}

// CreateService creates a [Service], and returns it as stored.
func (c *TestCluster) CreateService(namespace, name string, edits ...ServiceEdit) *corev1.Service {
	c.t.Helper()
	return Must(c.Client.CoreV1().Services(namespace).
		Create(c.t.Context(), Service(namespace, name, edits...), metav1.CreateOptions{}))(c.t)
}

// CreateServing creates a [Service] whose endpoints are in place before it.
func (c *TestCluster) CreateServing(namespace, name string, addresses []string, edits ...ServiceEdit) *corev1.Service {
	c.t.Helper()
	c.SetAddresses(Service(namespace, name, edits...), addresses...)
	return c.CreateService(namespace, name, edits...)
}

// Service waits for a Service to exist, and returns it.
func (c *TestCluster) Service(namespace, name string) (service *corev1.Service) {
	c.t.Helper()
	Eventually(c.t, c.HasService(namespace, name, func(s *corev1.Service) error {
		service = s
		return nil
	}))
	return service
}

// EditService updates a Service.
func (c *TestCluster) EditService(namespace, name string, edits ...ServiceEdit) {
	c.t.Helper()
	Check(c.t, c.Cluster.EditService(c.t.Context(), namespace, name, edits...))
}

// DeleteService deletes a Service. Its hand-written slices stay.
func (c *TestCluster) DeleteService(namespace, name string) {
	c.t.Helper()
	Check(c.t, c.Client.CoreV1().Services(namespace).Delete(c.t.Context(), name, metav1.DeleteOptions{}))
}

// SetAddresses writes one [Slice] for the Service, under the Service's name.
func (c *TestCluster) SetAddresses(service *corev1.Service, addresses ...string) {
	c.t.Helper()
	c.PutSlice(Slice(service, service.Name, addresses...))
}

// PutSlice creates a slice, or replaces the one of that name.
func (c *TestCluster) PutSlice(slice *discoveryv1.EndpointSlice) {
	c.t.Helper()
	Check(c.t, c.Cluster.PutSlice(c.t.Context(), slice))
}

// EditSlice updates a slice.
func (c *TestCluster) EditSlice(namespace, name string, change func(*discoveryv1.EndpointSlice)) {
	c.t.Helper()
	Check(c.t, c.Cluster.EditSlice(c.t.Context(), namespace, name, change))
}

// DeleteSlice deletes a slice.
func (c *TestCluster) DeleteSlice(namespace, name string) {
	c.t.Helper()
	Check(c.t, c.Client.DiscoveryV1().EndpointSlices(namespace).Delete(c.t.Context(), name, metav1.DeleteOptions{}))
}

// Slices returns a Service's slices, whoever made them, in order of name.
func (c *TestCluster) Slices(namespace, service string) []discoveryv1.EndpointSlice {
	c.t.Helper()
	return Must(c.Cluster.Slices(c.t.Context(), namespace, service))(c.t)
}

// CreatePod makes a Pod that seems to run.
func (c *TestCluster) CreatePod(pod Pod) {
	c.t.Helper()
	Check(c.t, c.Cluster.CreatePod(c.t.Context(), pod))
}

// SetPodReady sets a Pod's Ready condition.
func (c *TestCluster) SetPodReady(namespace, name string, ready bool) {
	c.t.Helper()
	Check(c.t, c.Cluster.SetPodReady(c.t.Context(), namespace, name, ready))
}

// DeletePod deletes a Pod at once.
func (c *TestCluster) DeletePod(namespace, name string) {
	c.t.Helper()
	Check(c.t, c.Client.CoreV1().Pods(namespace).Delete(c.t.Context(), name, metav1.DeleteOptions{}))
}

// HasAddresses is the condition that a Service exists and has exactly these
// ready addresses, in any order.
func (c *TestCluster) HasAddresses(namespace, service string, want ...string) func() error {
	return func() error { return c.CheckAddresses(c.t.Context(), namespace, service, want...) }
}

// HasService is the condition that a Service exists and passes the checks.
func (c *TestCluster) HasService(namespace, name string, checks ...func(*corev1.Service) error) func() error {
	return func() error {
		service, err := c.Client.CoreV1().Services(namespace).Get(c.t.Context(), name, metav1.GetOptions{})
		for i := 0; err == nil && i < len(checks); i++ {
			err = checks[i](service)
		}
		if err != nil {
			return fmt.Errorf("%s/%s in %s: %w", namespace, name, c.Name, err)
		}
		return nil
	}
}

// HasEvent is the condition that the object of a name has an Event with the reason.
func (c *TestCluster) HasEvent(namespace, name, reason string) func() error {
	return func() error {
		events, err := c.Client.CoreV1().Events(namespace).List(c.t.Context(),
			metav1.ListOptions{FieldSelector: "involvedObject.name=" + name + ",reason=" + reason})
		if err == nil && len(events.Items) == 0 {
			return fmt.Errorf("%s/%s in %s has no Event %s", namespace, name, c.Name, reason)
		}
		return err
	}
}

// HasNoService is the condition that neither a Service nor a slice for it exists.
func (c *TestCluster) HasNoService(namespace, name string) func() error {
	return func() error {
		err := c.HasService(namespace, name)()
		if err == nil {
			return fmt.Errorf("%s/%s exists in %s", namespace, name, c.Name)
		} else if !apierrors.IsNotFound(err) {
			return err
		}
		left, err := c.Cluster.Slices(c.t.Context(), namespace, name)
		if len(left) > 0 {
			return fmt.Errorf("%s/%s has gone from %s, but its slice %s has not", namespace, name, c.Name, left[0].Name)
		}
		return err
	}
}
