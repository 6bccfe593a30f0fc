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
	// A sweep reads every service. It gets few of the readers, and under constant
	// churn no more than sweepRate requests a second.
	bulkReaders = 2
	bulkRate    = 200
	bulkBurst   = 1000
)

// watcher keeps a catalog up to date over a fixed number of connections.
//
// One blocking query lists the services. In endpoints mode two more, on all
// nodes and all checks, tell which services to read again. A write to an
// instance moves the list's index without naming the service, so it starts a
// sweep, which the reads with a known cause overtake.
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

	// The last answers, each for its own query's goroutine.
	tags      map[string]string
	addresses map[string]string
	checks    map[checkID]checkState
}

type checkID struct{ node, id, service string }

// checkState has the index because a status can change and change back between
// two answers, and a read of its service fall in between.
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

func (w *watcher) applyList(answer map[string][]string, moved bool) {
	tags := make(map[string]string, len(answer))
	for service, list := range answer {
		if w.opts.takes(list) {
			slices.Sort(list)
			tags[service] = strings.Join(list, ",")
		}
	}
	changed, lane := differing(w.tags, tags), queue.Live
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
	if moved {
		w.readAll()
	}
}

func (w *watcher) applyNodes(answer []*api.Node, _ bool) {
	addresses := make(map[string]string, len(answer))
	for _, node := range answer {
		addresses[node.Node] = node.Address
	}
	changed := differing(w.addresses, addresses)
	w.readAgain(nil, sets.New(changed...), w.addresses == nil)
	w.addresses = addresses
	// A node that the token may newly see has instances that we don't know of.
	if len(changed) > 0 {
		w.readAll()
	}
}

func (w *watcher) applyChecks(answer api.HealthChecks, moved bool) {
	checks := make(map[checkID]checkState, len(answer))
	for _, check := range answer {
		checks[checkID{check.Node, check.CheckID, check.ServiceName}] = checkState{check.Status, check.ModifyIndex}
	}
	services, nodes := sets.New[string](), sets.New[string]()
	changed := differing(w.checks, checks)
	for _, check := range changed {
		if check.service == "" {
			nodes.Insert(check.node)
		} else {
			services.Insert(strings.ToLower(check.service))
		}
	}
	w.readAgain(services, nodes, w.checks == nil)
	w.checks = checks
	if moved && len(changed) == 0 {
		w.readAll() // a check has come and gone, as for a moment of maintenance
	}
}

// readAgain has some services read, and those on some nodes. Consul ignores
// case when it looks a service up, so services holds lower-case names.
func (w *watcher) readAgain(services, nodes sets.Set[string], first bool) {
	if first {
		w.readAll() // what was read before this answer may be older than it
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
	// A node may have changed during the read, before it was known to matter here.
	if w.nodeChanges.Load() != nodeChanges && !slices.Equal(old.nodes, svc.nodes) {
		w.reads.Add(item.Key, item.Lane)
	}
	// Nothing announces that a token has its rights back. All services may be
	// waiting for that, so they are paced like a sweep.
	if len(svc.instances) == 0 && !svc.proxies {
		w.reads.Retry(queue.Item[string]{Key: item.Key, Lane: queue.Bulk}, 0)
	} else {
		w.reads.Forget(item.Key)
	}
	return true
}

// confirm checks what is cached of a service against a consistent read.
func (w *watcher) confirm(ctx context.Context, service string) error {
	cached := w.catalog.get(service)
	var agrees bool
	if cached != nil && w.reads != nil {
		svc, err := w.client.instances(ctx, service, query{consistent: true})
		if err != nil {
			return err
		}
		agrees = svc.plansAs(cached)
	} else {
		// Only the whole list tells a service that is gone from a loss of rights.
		answer, _, err := w.client.services(ctx, query{consistent: true})
		if err != nil {
			return err
		}
		tags, listed := answer[service]
		agrees = (listed && w.opts.takes(tags)) == (cached != nil)
	}
	if !agrees {
		return fmt.Errorf("confirm the Consul service %q: %w", service, kube.ErrCacheBehind)
	}
	return nil
}
