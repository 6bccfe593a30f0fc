package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// apiService is the Service whose UID identifies a cluster. Every cluster has
// it, and the role of a link may read it.
var apiService = cache.NewObjectName(metav1.NamespaceDefault, "kubernetes")

var errReplaced = errors.New("another cluster now answers at this address")

// identity makes sure that all caches of a remote hold objects of one cluster,
// and that this is not the local one.
type identity struct {
	// read returns the cluster's ID, or "" if that can't be known.
	read func(context.Context) (string, error)

	id atomic.Pointer[string]
	// replaced asks for a new Cluster, since this one's caches are of another.
	replaced atomic.Bool
}

// check comes before every list and every resumed watch. A nil identity passes.
func (i *identity) check(ctx context.Context) error {
	if i == nil {
		return nil
	}
	id, err := i.read(ctx)
	if err != nil {
		return err
	}
	if id != "" && !i.id.CompareAndSwap(nil, &id) && *i.id.Load() != id {
		i.replaced.Store(true)
	}
	if i.replaced.Load() {
		return errReplaced
	}
	return nil
}

// ID tells a remote cluster from any other that has had its name. It is "" for
// the local cluster, and if the account may not read the Service default/kubernetes.
func (c *Cluster) ID() string {
	if c.identity == nil || c.identity.id.Load() == nil {
		return ""
	}
	return *c.identity.id.Load()
}

// ReadClusterID returns the ID of a client's cluster, or "" if it can't be known.
func ReadClusterID(ctx context.Context, client *Client) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	svc, err := client.CoreV1().Services(apiService.Namespace).Get(ctx, apiService.Name, metav1.GetOptions{})
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("identify the cluster: %w", err)
	}
	return string(svc.UID), nil
}

// NoClusterID is the warning for a remote whose ID can't be known.
const NoClusterID = "its account may not get the Service default/kubernetes, so it goes unnoticed if this name comes to point at another cluster; grant that right"

// FindLandmark reads a Service for CheckDistinct from a namespace, or from the
// default one. It returns nil if it finds none.
func FindLandmark(ctx context.Context, local *Client, namespace string) *corev1.Service {
	list, err := local.CoreV1().Services(cmp.Or(namespace, metav1.NamespaceDefault)).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil || len(list.Items) == 0 {
		return nil
	}
	return &list.Items[0]
}

// ErrSameCluster means that a remote is the local cluster under another name.
var ErrSameCluster = errors.New("this remote is the local cluster itself; point its kubeconfig at the other cluster")

// CheckDistinct returns ErrSameCluster if a remote has the local cluster's
// address, or has the very object that landmark is. landmark may be nil.
func CheckDistinct(ctx context.Context, local, remote *Client, landmark *corev1.Service) error {
	if local.Config.Host == remote.Config.Host && local.Config.ServerName == remote.Config.ServerName {
		return ErrSameCluster
	}
	if landmark == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	twin, err := remote.CoreV1().Services(landmark.Namespace).Get(ctx, landmark.Name, metav1.GetOptions{})
	if err == nil && twin.UID == landmark.UID {
		return ErrSameCluster
	}
	if err = ignoreNotFound(err); err != nil {
		return fmt.Errorf("identify the cluster: %w", err)
	}
	return nil
}
