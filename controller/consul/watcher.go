package consul

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/consul/api"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/queue"
)

const (
	readers = 6
	// Bulk reads, which readAll queues for every service, use only some of the readers. Under
	// constant churn they make at most bulkRate requests a second.
	bulkReaders = 2
	bulkRate    = 200
	bulkBurst   = 1000
)

// watcher keeps a catalog up to date over a fixed number of connections.
//
// One blocking query lists the services. In endpoints mode two more, on all nodes and all checks,
// tell which services to read again. A write to an instance changes the list's index without
// naming the service, so every service is then read in the bulk lane. Reads that a node or a check
// caused use the live lane, and go first.
type watcher struct {
	client  *client
	opts    *options
	catalog catalog
	health  *informers.Health
	changed func(service string, lane queue.Lane)

	listStatus, nodeStatus, checkStatus *informers.StreamStatus
	// reads is nil in externalname mode.
	reads       *queue.Queue[string]
	bulkLimiter flowcontrol.RateLimiter
	// nodeChanges counts the answers in which a node or its checks changed.
	nodeChanges atomic.Uint64

	// These hold each query's last answer. Only that query's goroutine uses them.
	tags      map[string]string
	addresses map[string]string
	checks    map[checkID]checkState
}

type checkID struct{ node, id, service string }

// checkState includes the modify index. A check can fail and recover between two answers, and a
// read of its service in between would otherwise leave the failure in the cache.
type checkState struct {
	status   string
	modified uint64
}

func newWatcher(client *client, opts *options, changed func(string, queue.Lane)) *watcher {
	w := &watcher{client: client, opts: opts, health: informers.NewHealth(name), changed: changed}
	w.listStatus = w.health.NewStream("services")
	if opts.mode == modeEndpoints {
		w.nodeStatus, w.checkStatus = w.health.NewStream("nodes"), w.health.NewStream("checks")
		w.reads = queue.New[string](name+"/reads", bulkReaders)
		w.bulkLimiter = flowcontrol.NewTokenBucketRateLimiter(bulkRate, bulkBurst)
	}
	return w
}

func (w *watcher) run(ctx context.Context) {
	defer w.client.close()
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { follow(ctx, w.listStatus, w.client.services, w.applyList) })
	if w.reads == nil {
		return
	}
	context.AfterFunc(ctx, w.reads.ShutDown)
	running.Go(func() { follow(ctx, w.nodeStatus, w.client.nodes, w.applyNodes) })
	running.Go(func() { follow(ctx, w.checkStatus, w.client.checks, w.applyChecks) })
	for range readers {
		running.Go(func() {
			for w.readNext(ctx) {
			}
		})
	}
}

func (w *watcher) applyList(answer map[string][]string, indexChanged bool) {
	tags := make(map[string]string, len(answer))
	for service, list := range answer {
		if w.opts.selects(list) {
			slices.Sort(list)
			tags[service] = strings.Join(list, ",")
		}
	}
	changed, lane := changedKeys(w.tags, tags), queue.Live
	if w.tags == nil {
		lane = queue.Bulk
	}
	if w.tags == nil || slices.ContainsFunc(changed, func(service string) bool { _, listed := tags[service]; return !listed }) {
		w.listStatus.Listing()
	}
	w.catalog.list(tags)
	w.tags = tags

	for _, service := range changed {
		if _, listed := tags[service]; listed && w.reads != nil {
			w.reads.Add(service, lane)
		} else {
			w.changed(service, lane)
		}
	}
	if indexChanged {
		w.readAll()
	}
}

func (w *watcher) applyNodes(answer []*api.Node, _ bool) {
	addresses := make(map[string]string, len(answer))
	for _, node := range answer {
		addresses[node.Node] = node.Address
	}
	changed := changedKeys(w.addresses, addresses)
	w.enqueueReads(nil, sets.New(changed...), w.addresses == nil)
	w.addresses = addresses
	// If the token has just gained the right to see a node, we don't know which services run
	// there, so read all of them.
	if len(changed) > 0 {
		w.readAll()
	}
}

func (w *watcher) applyChecks(answer api.HealthChecks, indexChanged bool) {
	checks := make(map[checkID]checkState, len(answer))
	for _, check := range answer {
		checks[checkID{check.Node, check.CheckID, check.ServiceName}] = checkState{check.Status, check.ModifyIndex}
	}
	services, nodes := sets.New[string](), sets.New[string]()
	changed := changedKeys(w.checks, checks)
	for _, check := range changed {
		if check.service == "" {
			nodes.Insert(check.node)
		} else {
			services.Insert(strings.ToLower(check.service))
		}
	}
	w.enqueueReads(services, nodes, w.checks == nil)
	w.checks = checks
	if indexChanged && len(changed) == 0 {
		w.readAll() // A check was added and removed between two answers, as by a short maintenance.
	}
}

// enqueueReads queues a read of the named services, and of every service on the named nodes.
// services holds lower-case names, because Consul ignores case. first is true for a query's first
// answer.
func (w *watcher) enqueueReads(services, nodes sets.Set[string], first bool) {
	if first {
		w.readAll() // Earlier reads may have missed changes that this answer already includes.
		return
	}
	if len(nodes) > 0 {
		w.nodeChanges.Add(1)
	} else if len(services) == 0 {
		return
	}
	for service, known := range w.catalog.snapshot() {
		if services.Has(strings.ToLower(service)) || slices.ContainsFunc(known.nodes, nodes.Has) {
			w.reads.Add(service, queue.Live)
		}
	}
}

func (w *watcher) readAll() {
	if w.reads == nil {
		return
	}
	for service := range w.catalog.snapshot() {
		w.reads.Add(service, queue.Bulk)
	}
}

func (w *watcher) readNext(ctx context.Context) bool {
	item, ok := w.reads.Get()
	if !ok {
		return false
	}
	defer w.reads.Done(item)
	if item.Lane == queue.Bulk && w.bulkLimiter.Wait(ctx) != nil {
		return false
	}
	old := w.catalog.get(item.Key)
	if old == nil {
		w.reads.Forget(item.Key)
		return true
	}
	nodeChanges := w.nodeChanges.Load()
	svc, err := w.client.instances(ctx, item.Key, query{})
	if err != nil {
		svc = &service{read: old.read, failure: kube.Redact(err)}
	}
	lane := queue.Live
	if !old.read {
		lane = item.Lane
	}
	if w.catalog.put(item.Key, svc) {
		w.changed(item.Key, lane)
	}
	// If this read found a new node, and some node changed meanwhile, enqueueReads could not know
	// that the change affects this service. Read it again.
	if w.nodeChanges.Load() != nodeChanges && !slices.Equal(old.nodes, svc.nodes) {
		w.reads.Add(item.Key, item.Lane)
	}
	// No query wakes when a token regains its rights, so poll a service that shows no instance.
	// That may be every service, so use the rate-limited bulk lane.
	if len(svc.instances) == 0 && !svc.proxies {
		w.reads.Retry(queue.Item[string]{Key: item.Key, Lane: queue.Bulk}, 0)
	} else {
		w.reads.Forget(item.Key)
	}
	return true
}

// confirm returns an error if a consistent read disagrees with the cached state of a service.
func (w *watcher) confirm(ctx context.Context, service string) error {
	cached := w.catalog.get(service)
	var agrees bool
	if cached != nil && w.reads != nil {
		svc, err := w.client.instances(ctx, service, query{consistent: true})
		if err != nil {
			return err
		}
		agrees = svc.equal(cached)
	} else {
		// Read the whole list: a read of one service is empty both when it is gone and when the
		// token has lost all rights.
		answer, _, err := w.client.services(ctx, query{consistent: true})
		if err != nil {
			return err
		}
		tags, listed := answer[service]
		agrees = (listed && w.opts.selects(tags)) == (cached != nil)
	}
	if !agrees {
		return fmt.Errorf("confirm the Consul service %q: %w", service, kube.ErrCacheBehind)
	}
	return nil
}
