package consul

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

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
// naming the service, so followWrites finds what to read, in the bulk lane. Reads that a node or a
// check caused use the live lane, and go first.
type watcher struct {
	client  *client
	opts    *options
	catalog catalog
	health  *informers.Health
	// changed queues one spelling of a service to be planned, and changedAll queues every key.
	changed    func(service string, lane queue.Lane)
	changedAll func()

	listStatus, nodeStatus, checkStatus *informers.StreamStatus
	// reads is nil in externalname mode.
	reads       *queue.Queue[string]
	bulkLimiter flowcontrol.RateLimiter
	// nodeChanges counts the answers in which a node or its checks changed.
	nodeChanges atomic.Uint64
	// nodesFiltered is true if the token's ACLs hide some nodes.
	nodesFiltered atomic.Bool

	// written holds a signal while a dump is due.
	written chan struct{}

	history history

	// These hold each query's last answer. The readers use only the last two.
	selected map[string]string
	nodes    map[string]nodeState
	checks   atomic.Pointer[checkStates]
	dump     atomic.Pointer[dump]
}

func newWatcher(client *client, opts *options, changed func(string, queue.Lane), changedAll func()) *watcher {
	w := &watcher{
		client: client, opts: opts, health: informers.NewHealth(name), changed: changed, changedAll: changedAll,
	}
	w.catalog.readsInstances = opts.mode == modeEndpoints
	w.listStatus = w.health.NewStream("services")
	if opts.mode == modeEndpoints {
		w.nodeStatus, w.checkStatus = w.health.NewStream("nodes"), w.health.NewStream("checks")
		w.reads = queue.New[string](name+"/reads", bulkReaders)
		w.dump.Store(&dump{})
		w.written = make(chan struct{}, 1)
		w.bulkLimiter = flowcontrol.NewTokenBucketRateLimiter(bulkRate, bulkBurst)
	}
	return w
}

func (w *watcher) run(ctx context.Context) {
	defer w.client.Close()
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { follow(ctx, w.listStatus, w.listServices, w.applyList) })
	if w.reads == nil {
		return
	}
	running.Go(func() { follow(ctx, w.nodeStatus, w.client.nodes, w.applyNodes) })
	running.Go(func() { follow(ctx, w.checkStatus, w.client.checks, w.applyChecks) })
	running.Go(func() { w.followWrites(ctx) })
	stop := w.reads.Serve(readers, func(item queue.Item[string]) { w.read(ctx, item) })
	defer stop()
	<-ctx.Done()
}

// warnings returns what the status says about the source.
func (w *watcher) warnings() (warnings []string) {
	if w.catalog.listing().aclFiltered {
		warnings = append(warnings, hiddenServices)
	}
	if w.nodesFiltered.Load() {
		warnings = append(warnings, hiddenNodes)
	}
	return warnings
}

func (w *watcher) readAll() {
	if w.reads == nil {
		return
	}
	for service := range w.catalog.snapshot() {
		w.reads.Add(service, queue.Bulk)
	}
}

// read brings one service's instances up to date.
func (w *watcher) read(ctx context.Context, item queue.Item[string]) {
	if item.Lane == queue.Bulk && w.bulkLimiter.Wait(ctx) != nil {
		return
	}
	old := w.catalog.get(item.Key)
	if old == nil {
		w.reads.Forget(item.Key)
		return
	}
	nodeChanges, checks, dumped := w.nodeChanges.Load(), w.checks.Load(), w.dump.Load()
	svc, err := w.readService(ctx, item.Key, old)
	if err != nil {
		svc = new(*old)
		svc.failure, svc.fix = kube.CauseAndFix(err)
		svc.badFilter = errors.Is(err, errBadFilter)
	}
	if svc.excluded && !old.excluded && old.read {
		w.listStatus.Listing() // The removal guard counts the Services before one goes missing.
	}
	lane := queue.Live
	if !old.read {
		lane = item.Lane
	}
	if w.catalog.put(item.Key, svc) {
		w.changed(w.catalog.spelling(item.Key), lane)
	}
	w.noteProgress()
	// If this read found a new node, and some node changed meanwhile, enqueueReads could not know
	// that the change affects this service. Read it again.
	if w.nodeChanges.Load() != nodeChanges && !sets.KeySet(old.nodes).Equal(sets.KeySet(svc.nodes)) {
		w.reads.Add(item.Key, item.Lane)
	}
	// An answer that arrived during this read was compared with what the read has now replaced.
	if latest := w.checks.Load(); latest != checks && svc.failsWithout(*latest) {
		w.reads.Add(item.Key, item.Lane)
	}
	if latest := w.dump.Load(); latest != dumped && w.differs(svc, (*latest)[item.Key]) {
		w.reads.Add(item.Key, queue.Bulk)
	}
	// No query wakes when a token regains its permissions, so poll a service that shows no instance.
	// That may be every service, so use the rate-limited bulk lane.
	if err != nil || svc.showsNothing() && isReadable(item.Key) {
		w.reads.Retry(queue.Item[string]{Key: item.Key, Lane: queue.Bulk}, 0)
	} else {
		w.reads.Forget(item.Key)
	}
}

// readService reads a service's instances. If the answer was filtered by ACLs and lacks some of
// old's, it also reads the nodes, to tell a hidden instance from a deregistered one. The cached
// nodes can't tell, because a change of permissions wakes no query.
func (w *watcher) readService(ctx context.Context, name string, old *service) (*service, error) {
	svc, err := w.client.instances(ctx, w.catalog.spelling(name), query{})
	if err != nil || !svc.aclFiltered {
		return svc, err
	}
	visible := sets.New[string]()
	if len(svc.missingSince(old)) > 0 {
		nodes, _, err := w.client.nodes(ctx, query{})
		if err != nil {
			return nil, err
		}
		for _, node := range nodes.Value {
			visible.Insert(node.Node)
		}
	}
	svc.absences = w.opts.nextAbsences(old, svc, visible, time.Now())
	return svc, nil
}

// confirm returns an error if a consistent read disagrees with the cached state of a service.
func (w *watcher) confirm(ctx context.Context, service string) error {
	cached := w.catalog.get(service)
	var agrees bool
	if cached != nil && w.reads != nil {
		svc, err := w.client.instances(ctx, w.catalog.spelling(service), query{Consistent: true})
		if err != nil {
			return err
		}
		agrees = svc.equal(cached)
	} else {
		// Read the whole list: a read of one service is empty both when it is gone and when the
		// token has lost all permissions.
		answer, _, err := w.client.services(ctx, query{Consistent: true})
		if err != nil {
			return err
		}
		live, listed := answer.services[fold(service)]
		agrees = (listed && w.opts.selects(live.tags)) == (cached != nil) &&
			answer.mayHide(service) == w.catalog.listing().mayHide(service)
	}
	if !agrees {
		return fmt.Errorf("confirm the Consul service %q: %w", service, kube.ErrCacheBehind)
	}
	return nil
}
