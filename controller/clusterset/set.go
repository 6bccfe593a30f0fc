package clusterset

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/clusterset/planner"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
	"github.com/svcbridge/svcbridge/kube/writer"
	"github.com/svcbridge/svcbridge/queue"
)

// set connects the caches of all clusters to one loop. The loop uses the local cluster's
// health, so a dead remote blocks nothing. The planner looks at each remote's health
// itself.
type set struct {
	manager  *controller.Manager
	planner  planner.Planner
	selector labels.Selector
	partial  bool
	loop     *controller.Loop
	local    *cluster
	// inPlace finds the local Services that have annotationInPlace.
	inPlace func(string) []*corev1.Service
	imports *writer.MutationCache[*mcs.ServiceImport]
	// exports has the local ServiceExports with the conditions that we wrote.
	exports *writer.MutationCache[*mcs.ServiceExport]

	mu       sync.RWMutex
	clusters map[string]*cluster
	// unlinked has the time at which each cluster left the configuration, if that was after started.
	unlinked map[string]time.Time
	started  time.Time
}

func setup(m *controller.Manager, opts *options) (err error) {
	s := &set{manager: m, selector: opts.copiers.OptedIn(opts.selector.Selector), partial: opts.partial, planner: planner.Planner{
		LocalName: opts.clusterName, FlatNamespace: opts.flatNamespace, Stages: m.ZoneStages(),
		FailbackAfter: opts.failbackAfter, FailoverAfter: opts.failoverAfter, LocalFirst: opts.localFirst.Selector,
		UnansweredAfter: opts.unansweredAfter(),
	}}
	s.planner.Stages.Paths = m.CheckPaths(controller.Failover{KeepsOut: planner.KeepsOut, FailbackAfter: opts.failbackAfter})
	s.unlinked, s.started = map[string]time.Time{}, time.Now()
	s.loop = m.NewLoop(m.Local, controller.Source{
		Producer:         producer,
		Health:           m.Local.Health,
		Keys:             s.keys,
		Plan:             s.plan,
		Confirm:          s.confirm,
		ClusterOverLimit: s.clusterOverLimit,
		DelaysRemoval:    true,
		Drains:           s.listDrains,
	})
	if s.local, err = s.watch(opts.clusterName, m.Local, remotes.Options{}, labels.Everything()); err != nil {
		return err
	}
	s.clusters = map[string]*cluster{opts.clusterName: s.local}
	s.inPlace = s.local.services.Index(func(svc *corev1.Service) []string {
		if planner.AsksInPlace(svc) {
			return []string{planner.AnnotationInPlace}
		}
		return nil
	})
	// A local Service sets the failover and the probe even if it has not joined.
	s.local.services.OnChange(func(change informers.Change[*corev1.Service]) {
		if s.planner.FailoverOf(change.Old) != s.planner.FailoverOf(change.New) || planner.ProbeOf(change.Old) != planner.ProbeOf(change.New) {
			s.loop.AddFrom(s.local.name, change.Name, queue.Live)
		}
	})
	imports := informers.Inform(m.Local, mcs.ServiceImportPluralName, s.local.importAPI.in, informers.Options[*mcs.ServiceImport]{Optional: true})
	s.imports = writer.NewMutationCache(m.Writer, imports, s.local.importAPI.in,
		func(change informers.Change[*mcs.ServiceImport]) { s.loop.Add(change.Name, queue.Bulk) })
	s.exports = writer.NewMutationCache(m.Writer, s.local.exports, s.local.exportAPI.in,
		func(change informers.Change[*mcs.ServiceExport]) { s.loop.Add(change.Name, queue.Bulk) })
	s.imports.OnInstall(s.loop.AddAll)
	m.Remotes.OnAdd(name, s.addRemote)
	return nil
}

func (s *set) addRemote(remote *informers.Cluster, options remotes.Options) {
	if remote.Name == s.local.name {
		klog.ErrorS(nil, "A remote with this cluster's own name is left out of the clusterset; rename it, or correct --cluster-name", "source", remote.Name)
		return
	}
	c, err := s.watch(remote.Name, remote, options, remote.Originals)
	if err != nil {
		remote.Health.NewStream(mcs.ServiceExportPluralName).Fail(err)
		return
	}
	remote.Health.OnChange(s.loop.AddAll)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clusters[c.name] = c
	delete(s.unlinked, c.name)
	remote.Go(func(context.Context) { s.loop.AddAll() })
	// A successor of the same name is added only after this one has stopped.
	remote.OnStop(func() {
		s.mu.Lock()
		delete(s.clusters, c.name)
		s.unlinked[c.name] = time.Now()
		s.mu.Unlock()
		s.loop.AddAll()
	})
}

func (s *set) unlinkedSince(cluster string) time.Time {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return cmp.Or(s.unlinked[cluster], s.started)
}

// changed queues a key after a watch event in one cluster. All clusters share the workers
// and are served round-robin.
func (s *set) changed(from string, key plan.Key) { s.loop.AddFrom(from, key, s.laneOf(key)) }

// laneOf puts a key without output into the bulk lane, so that creating many Services doesn't
// delay a failover.
func (s *set) laneOf(key plan.Key) queue.Lane {
	if len(s.manager.Writer.Slices(s.loop.Origin(key))) == 0 {
		return queue.Bulk
	}
	return queue.Live
}

// clusterOverLimit returns one member of a key if all its members offer too many Services,
// and otherwise "".
func (s *set) clusterOverLimit(key plan.Key) (name string) {
	for _, c := range s.snapshot() {
		if c.joins(key) {
			if !s.overLimit(c) {
				return ""
			}
			name = max(name, c.name) // The same member is named each time.
		}
	}
	return name
}

func (s *set) overLimit(c *cluster) bool { return c.endpoints.Count() > s.manager.MaxServices() }

func (s *set) snapshot() []*cluster {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.clusters))
}

func (s *set) inPlaceKeys() (keys []plan.Key) {
	for _, svc := range s.inPlace(planner.AnnotationInPlace) {
		keys = append(keys, cache.MetaObjectToName(svc))
	}
	return keys
}

func (s *set) keys() []plan.Key {
	keys := append(s.imports.Names(), s.inPlaceKeys()...)
	for _, c := range s.snapshot() {
		keys = append(keys, c.keys()...)
	}
	return keys
}

// input reads all that the planner needs for a key from the caches.
func (s *set) input(key plan.Key, now time.Time) planner.Input {
	origin, writer := s.loop.Origin(key), s.manager.Writer
	in := planner.Input{Key: key, Views: map[string]planner.View{}, Local: s.local.services.Get(key), Services: writer.Services(origin)}
	in.Partial, in.UnlinkedSince = s.partial, s.unlinkedSince
	in.LocalFailover = s.planner.FailoverOf(in.Local)
	in.LocalDrains = s.local.drains.ofSources(key)
	for _, slice := range writer.Slices(origin) {
		if meta.IsAttached(slice) {
			in.Attached = append(in.Attached, slice)
		} else {
			in.Slices = append(in.Slices, slice)
		}
	}
	for _, c := range s.snapshot() {
		v := planner.View{Health: c.health.State(), Addresses: c.addresses}
		if v.Health.Loaded {
			v.Candidate, v.ClusterID = c.candidate(key), c.id()
			v.Drainers = c.drains.of(key, v.Service)
			v.Slices, v.SlicesLoaded = c.endpoints.Of(key)
		}
		if v.Health.Healthy && !v.Joins() {
			if hold := c.guard.Decide(key, now); hold.Active(now) {
				v.Hold = &hold
			}
		}
		in.Views[c.name] = v
	}
	if imported := s.imports.Get(key); imported != nil {
		in.ImportTaken = !writer.Owns(origin, imported)
	}
	if s.manager.Writer.Adopt && s.planner.FlatNamespace != "" {
		existing := s.local.services.Get(s.planner.FlatName(key))
		in.Adopting = existing != nil && (!meta.IsGenerated(existing) || s.manager.Writer.HasOldEndpoints(existing))
	}
	return in
}

// confirm checks the caches of the clusters that are about to lose their slices. If there
// are none, the Service is about to be recreated, so it checks every member.
func (s *set) confirm(ctx context.Context, key plan.Key) (bool, error) {
	in := s.input(key, time.Now())
	if len(in.Attached) > 0 {
		if _, err := s.local.services.Confirm(ctx, key); err != nil {
			return false, err
		}
		in.Slices = append(in.Slices, in.Attached...)
	}
	var members, losing []*cluster
	for _, c := range s.snapshot() {
		v, written := in.Views[c.name], in.SlicesOf(c.name)
		if !v.Health.Healthy || len(written) == 0 {
			continue
		}
		members = append(members, c)
		if !v.Joins() || meta.CountReady(written) > 0 && meta.CountReady(v.Slices) == 0 {
			losing = append(losing, c)
		}
	}
	if len(losing) == 0 {
		losing = members
	}
	for _, c := range losing {
		if _, err := c.confirm(ctx, key, false); err != nil {
			return false, err
		}
	}
	return false, nil
}

func (s *set) plan(key plan.Key, now time.Time) plan.Plan {
	planned, d := s.planner.Plan(s.input(key, now), now)
	planned.Amend = s.planner.Amender(&planned, d, func(slice plan.SliceName) *discoveryv1.EndpointSlice {
		s.mu.RLock()
		c := s.clusters[slice.Cluster]
		s.mu.RUnlock()
		if c == nil || !c.health.State().Healthy {
			return nil
		}
		return c.endpoints.Slice(key, slice.Name)
	})
	if planned.Verdict != plan.Skip {
		planned.AfterWrite = func(ctx context.Context, result writer.Result, err error) error {
			return s.afterWrite(ctx, d, result, err)
		}
	}
	return planned
}

func (s *set) afterWrite(ctx context.Context, d planner.Decision, result writer.Result, writeErr error) error {
	if writeErr == nil && result.Withheld || writeErr != nil && kube.IsRace(writeErr) {
		return nil // The plan is about to be applied again.
	}
	if err := s.publish(ctx, d, result, writeErr); err != nil || writeErr != nil {
		return err
	}
	key := d.Key
	for _, c := range s.snapshot() {
		c.guard.ObservePlanned(key)
		if hold := d.Views[c.name].Hold; hold != nil && hold.Tentative {
			notFound, err := c.confirm(ctx, key, d.Record().Members[c.name].Exported)
			if err != nil {
				return err
			}
			c.guard.Resolve(key, notFound)
			s.loop.Add(key, queue.Live)
		}
	}
	return nil
}
