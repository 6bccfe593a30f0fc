package kube

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
)

// LocalName is the source name of the cluster that svcbridge writes to.
const LocalName = "local"

// Cluster is one API server with the informers and goroutines that depend on
// it. Like an informer factory it is set up first, by one goroutine, and then
// started.
type Cluster struct {
	Name   string
	Client *Client
	Health *Health
	// Namespace is the only namespace that informers see, or "" for all.
	Namespace string

	admit     func(context.Context) error
	services  map[string]*Informer[*corev1.Service]
	slices    *SliceCache
	tasks     []func(context.Context)
	informers sync.WaitGroup // those that have not loaded yet
}

// NewCluster returns a cluster with no informers.
func NewCluster(name string, client *Client, namespace string) *Cluster {
	return &Cluster{
		Name:      name,
		Client:    client,
		Health:    NewHealth(name),
		Namespace: namespace,
		admit:     func(context.Context) error { return nil },
		services:  map[string]*Informer[*corev1.Service]{},
	}
}

// Go adds a task that runs for as long as the cluster does, on every replica.
func (c *Cluster) Go(task func(context.Context)) { c.tasks = append(c.tasks, task) }

// Run runs the informers and tasks until ctx ends, and waits for them.
func (c *Cluster) Run(ctx context.Context) {
	defer c.Client.Close()
	var running sync.WaitGroup
	for _, task := range c.tasks {
		running.Go(func() { task(ctx) })
	}
	running.Wait()
	klog.V(2).InfoS("Stopped watching", "cluster", c.Name)
}

// Services returns the informer for the Services that selector matches. All
// who ask with the same selector share one.
func (c *Cluster) Services(selector labels.Selector) *Informer[*corev1.Service] {
	key := selector.String()
	if c.services[key] == nil {
		c.services[key] = Inform(c, "services", c.Client.CoreV1().Services,
			Options[*corev1.Service]{Selector: selector, Trim: trimService})
	}
	return c.services[key]
}

// Slices returns the cluster's shared cache of source EndpointSlices.
func (c *Cluster) Slices() *SliceCache {
	if c.slices == nil {
		c.slices = newSliceCache(c)
	}
	return c.slices
}
