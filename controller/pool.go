package controller

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/queue"
)

// Job describes the work of a Pool.
type Job struct {
	// Name names the queue in metrics and logs.
	Name string
	// Keys lists every key, for the start and for each resync.
	Keys func() []plan.Key
	// Sync works on one key. After an error it is retried for ever, with backoff. If wakeAt
	// is set, it runs again at that time. A Sync that succeeds without a wakeAt cancels the
	// timer of an earlier one.
	Sync func(ctx context.Context, key plan.Key) (wakeAt time.Time, err error)
}

// Pool is a queue and its workers, which run only on the leader.
type Pool struct {
	job     Job
	manager *Manager
	queue   *queue.Queue[plan.Key]
	// amendable is used only by a Loop. Adding a key has it planned whole.
	amendable amendable
	// active is false on a standby, whose queue would only ever grow.
	active atomic.Bool
}

// NewPool returns a pool that lasts as long as a cluster does.
func (m *Manager) NewPool(cluster *informers.Cluster, job Job) *Pool {
	m.jobs = append(m.jobs, ownedJob{job, meta.Producer{Controller: m.controller, Source: cluster.Name}})
	return m.newPool(cluster, job)
}

func (m *Manager) newPool(cluster *informers.Cluster, job Job) *Pool {
	p := &Pool{job: job, manager: m, queue: queue.New[plan.Key](job.Name, m.config.Workers)}
	p.queue.Share(&m.bulkLimit)
	p.amendable.byKey = map[plan.Key]amendment{}
	cluster.Go(func(ctx context.Context) {
		m.whileLeading(ctx, p.run)
		p.queue.ShutDown()
	})
	return p
}

// Add queues a key. On a standby it does nothing.
func (p *Pool) Add(key plan.Key, lane queue.Lane) { p.AddFrom("", key, lane) }

// AddFrom is Add for a pool that has several senders, which are served round-robin.
func (p *Pool) AddFrom(sender string, key plan.Key, lane queue.Lane) {
	if p.active.Load() {
		p.amendable.forget(key)
		p.queue.AddFrom(sender, key, lane)
	}
}

// Working reports whether a key is with a worker.
func (p *Pool) Working(key plan.Key) bool { return p.queue.Working(key) }

// AddAll queues every key in the bulk lane.
func (p *Pool) AddAll() {
	if p.active.Load() {
		for _, key := range p.job.Keys() {
			p.Add(key, queue.Bulk)
		}
	}
}

func (p *Pool) run(ctx context.Context) {
	p.active.Store(true)
	defer p.active.Store(false)
	// The queue gives bulk keys to at most --workers workers, so the rest are free for live
	// keys.
	defer p.queue.Serve(p.manager.config.Workers+p.manager.reservedWorkers(), func(item queue.Item[plan.Key]) { p.process(ctx, item) })()
	if period := p.manager.config.ResyncPeriod; period > 0 {
		wait.Until(p.AddAll, period, ctx.Done())
	} else {
		p.AddAll()
	}
	<-ctx.Done()
}

func (p *Pool) process(ctx context.Context, item queue.Item[plan.Key]) {
	if ctx.Err() != nil {
		return
	}
	logger := klog.FromContext(ctx).WithValues("queue", p.job.Name, "key", item.Key.String())
	work := klog.NewContext(ctx, logger)
	if item.Lane == queue.Bulk {
		work = kube.AsBulk(work)
	}

	wakeAt, err := p.job.Sync(work, item.Key)
	if !wakeAt.IsZero() {
		p.queue.AddAfter(item.Key, queue.Live, time.Until(wakeAt))
	} else if err == nil {
		// An earlier Sync's timer would keep a pruned key in memory until its hold ends.
		p.queue.CancelTimer(item.Key)
	}
	switch {
	case ctx.Err() != nil:
	case err == nil:
		p.queue.Forget(item.Key)
	case p.queue.Retry(item, kube.RetryAfter(err)) && !kube.IsRace(err):
		logger.Error(nil, "Failed, trying again until it works", "reason", kube.Redact(err))
	default:
		logger.V(2).Info("Trying again", "reason", kube.Redact(err))
	}
}
