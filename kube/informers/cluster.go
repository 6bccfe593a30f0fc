package informers

import (
	"context"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/kube"
)

// ClusterOptions apply to all informers of a cluster.
type ClusterOptions struct {
	// Namespace is the only namespace that informers see, or "" for all.
	Namespace string
	// AuditPeriod is how often each cache is compared with the server, or 0 for
	// only after a watch was interrupted.
	AuditPeriod time.Duration
	// Originals selects the objects that were not imported from another cluster. SliceCache
	// holds only such slices.
	Originals labels.Selector
	// PodNames makes SliceCache keep the name of each endpoint's Pod.
	PodNames bool
	// PodReferences makes it keep the kind and the name of what each endpoint refers to. Such endpoints must
	// not be copied.
	PodReferences bool
	// OnForbidden, if set, hears of each resource that may not be listed. That resource then counts as
	// empty, which is safe only in a dry run.
	OnForbidden func(Forbidden)
	// NodeNames makes it keep each endpoint's node. Such endpoints must not be copied.
	NodeNames bool
	// MaxEndpoints, unless it is 0, is the most that SliceCache holds. With more, it fails.
	MaxEndpoints int
}

// Forbidden describes a list that was refused.
type Forbidden struct {
	Cluster, Resource string
	// Namespace and Name are set if the list was narrowed to them.
	Namespace, Name string
	// Optional is true if the resource has a CRD, which may not be installed at all.
	Optional bool
}

// Cluster is one API server with the informers and goroutines that depend on
// it. It is set up first, by one goroutine, and then started.
type Cluster struct {
	*sharedCluster
	// Health covers the informers that were requested through this value. See For.
	Health *Health
}

// sharedCluster is the part of a Cluster that all controllers have in common.
type sharedCluster struct {
	ClusterOptions
	Name   string
	Client *kube.Client

	// identity is nil for the local cluster.
	identity   *identity
	consistent consistentRead
	// feed is nil if the cluster's own API server is read.
	feed *Feed
	// reconnect ends the client's connections, and with them all watches.
	reconnect func()
	// overall covers the informers of all controllers.
	overall     *Health
	controllers []controllerHealth
	// shared has each informer, for all who ask for the same objects. client-go's factory
	// tells informers apart only by their type, and would link those of every API group.
	shared                 map[scope]sharedInformer
	slices, detailedSlices *SliceCache
	// informers holds the status of each Informer.
	informers []*StreamStatus
	tasks     []func(context.Context)
	onStop    []func()
}

// scope is what an informer lists and watches.
type scope struct{ resource, namespace, name, selector string }

// sharedInformer is an Informer of any type.
type sharedInformer interface{ run(context.Context) }

type controllerHealth struct {
	name   string
	health *Health
}

// NewCluster returns a cluster with no informers.
func NewCluster(name string, client *kube.Client, opts ClusterOptions) *Cluster {
	c := &Cluster{Health: NewHealth(""), sharedCluster: &sharedCluster{
		ClusterOptions: opts, Name: name, Client: client, reconnect: client.Close,
		overall: NewHealth(name), shared: map[scope]sharedInformer{},
	}}
	// This stream has nothing to load, and the informers' first lists are consistent reads too.
	c.consistent.status = c.NewStream("consistent reads")
	c.consistent.status.state.loaded = true
	return c
}

// For returns the cluster as one controller sees it. The informers are still shared, but
// the result's Health covers only those that c has so far and those that the controller
// requests. A failing watch thus stops only the controllers that need it.
func (c *Cluster) For(controller string) *Cluster {
	health := NewHealth("")
	health.include(c.Health.streams...)
	c.controllers = append(c.controllers, controllerHealth{controller, health})
	return &Cluster{c.sharedCluster, health}
}

// OverallState returns the health of all informers together. If some
// controllers are not affected by a failure, the reason names those that are.
func (c *Cluster) OverallState() HealthState {
	state := c.overall.State()
	var affected []string
	for _, controller := range c.controllers {
		if !controller.health.State().Healthy {
			affected = append(affected, controller.name)
		}
	}
	if state.Failing() && len(affected) > 0 && len(affected) < len(c.controllers) {
		state.Reason += "; this stops only " + strings.Join(affected, " and ")
	}
	return state
}

// NewStream adds a stream that lasts as long as the cluster does.
func (c *Cluster) NewStream(what string) *StreamStatus { return c.include(newStreamStatus(what)) }

func (c *Cluster) include(status *StreamStatus) *StreamStatus {
	// The controller's health is updated first, so it is never behind the overall health.
	c.Health.include(status)
	c.overall.include(status)
	return status
}

// Go adds a task that runs for as long as the cluster does, on every replica.
func (c *Cluster) Go(task func(context.Context)) { c.tasks = append(c.tasks, task) }

// ReadOnce keeps the cluster from being loaded until read has succeeded, and tries it until then. It
// returns a channel that is then closed.
func (c *Cluster) ReadOnce(what string, read func(context.Context) error) <-chan struct{} {
	status, done := c.NewStream(what), make(chan struct{})
	c.Go(func(ctx context.Context) {
		for backoff := kube.Reconnect; ; {
			err := read(ctx)
			if err == nil {
				break
			}
			if ctx.Err() == nil {
				status.Fail(err)
			}
			if kube.Pause(ctx, backoff.Step()) != nil {
				return
			}
		}
		status.ClearFailure()
		status.Loaded()
		close(done)
	})
	return done
}

// OnStop adds a function that is called when the cluster stops. It must not block.
func (c *Cluster) OnStop(f func()) { c.onStop = append(c.onStop, f) }

// Run runs the informers and tasks until ctx ends, and waits for them.
func (c *Cluster) Run(ctx context.Context) {
	defer c.Client.Close()
	var running sync.WaitGroup
	for _, informer := range c.shared {
		running.Go(func() { informer.run(ctx) })
	}
	for _, task := range c.tasks {
		running.Go(func() { task(ctx) })
	}
	defer c.startConsistentReads(ctx)()
	<-ctx.Done()
	for _, status := range c.overall.streams {
		status.Stop()
	}
	for _, f := range c.onStop {
		f()
	}
	running.Wait()
	klog.V(2).InfoS("Stopped watching", "cluster", c.Name)
}

// Services returns the informer for the Services that selector matches.
func (c *Cluster) Services(selector labels.Selector) *Informer[*corev1.Service] {
	return Inform(c, "services", c.Client.CoreV1().Services, Options[*corev1.Service]{
		Selector: selector, Trim: trimService,
	})
}

// Slices returns the cluster's shared cache of source EndpointSlices.
func (c *Cluster) Slices() *SliceCache {
	if c.slices == nil {
		c.slices = newSliceCache(c, c.Originals, func(slice *discoveryv1.EndpointSlice) {
			trimSourceSlice(slice, c.ClusterOptions)
		})
	}
	c.Health.include(c.slices.lw.status, c.slices.fetches)
	return c.slices
}

// DetailedSlices returns a second shared cache of EndpointSlices, with a watch of its own. Unlike
// the first it has imported slices too, and keeps each endpoint's node and Pod.
func (c *Cluster) DetailedSlices() *SliceCache {
	if c.detailedSlices == nil {
		ofAnyService, err := labels.Parse(discoveryv1.LabelServiceName)
		utilruntime.Must(err)
		c.detailedSlices = newSliceCache(c, ofAnyService, trimDetailedSlice)
	}
	c.Health.include(c.detailedSlices.lw.status, c.detailedSlices.fetches)
	return c.detailedSlices
}
