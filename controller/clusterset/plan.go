package clusterset

import (
	"context"
	"errors"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/controller/clusterset/planner"
	"github.com/svcbridge/svcbridge/controller/core/endpoints"
	"github.com/svcbridge/svcbridge/controller/core/guard"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
	"github.com/svcbridge/svcbridge/queue"
)

// This file gives the planner its input, and acts on what it has decided.

// input reads all that the planner needs for a key from the caches. It also returns the members
// that have a view in it.
func (s *set) input(key plan.Key, now time.Time) (planner.Input, map[string]guardedMember) {
	origin, w := s.reconciler.Origin(key), s.manager.Writer
	in := planner.Input{
		Key: key, Views: map[string]planner.View{}, Local: s.local.services.Get(key), Services: w.Services(origin),
		LocalDrains: s.local.drains.OfSources(key), UnlinkedSince: s.members.unlinkedSince, Partial: s.partial,
	}
	in.LocalFailover = s.planner.FailoverOf(in.Local)
	named := []string{s.local.name}
	for _, slice := range w.Slices(origin) {
		named = append(named, slice.Labels[meta.LabelSourceCluster])
		if meta.IsAttached(slice) {
			in.Attached = append(in.Attached, slice)
		} else {
			in.Slices = append(in.Slices, slice)
		}
	}
	in.LocalDrains = append(in.LocalDrains, s.manager.HubDrains(func() (obeyed []report.Drain) {
		for _, slice := range slices.Concat(in.Slices, in.Attached) {
			obeyed = append(obeyed, report.DrainsOn(slice.Annotations)...)
		}
		return obeyed
	})...)
	viewed, linked := s.members.of(key, named...)
	in.Linked = linked
	for name, m := range viewed {
		v := m.view(key)
		if v.Health.Healthy && !v.Joins() {
			if hold := m.guard.Decide(key, now); hold.Active(now) {
				v.Hold = &hold
			}
		}
		in.Views[name] = v
	}
	if imported := s.imports.Get(key); imported != nil {
		in.HasImport = w.Owns(origin, imported)
		in.ImportTaken = !in.HasImport
		in.KeepsImportLabel = in.HasImport && s.needsImportLabel(in.Slices)
	}
	in.OVN = s.hasOVN()
	if s.manager.Leading() {
		in.LeadingSince = s.manager.ElectedAt()
	}
	if w.Adopt && s.planner.FlatNamespace != "" {
		existing := s.local.services.Get(s.planner.FlatName(key))
		in.Adopting = existing != nil && (!meta.IsGenerated(existing) || w.HasOldEndpoints(existing))
	}
	return in, viewed
}

func (s *set) plan(key plan.Key, pipeline *endpoints.Pipeline, now time.Time) plan.Plan {
	in, viewed := s.input(key, now)
	planned, d := s.planner.Plan(pipeline, in, now)
	d.AddIncremental(&planned, pipeline, func(slice plan.SliceName) *discoveryv1.EndpointSlice {
		m, linked := s.members.get(slice.Cluster)
		if !linked || !m.health().Healthy {
			return nil
		}
		return m.slice(key, slice.Name)
	})
	if planned.Incremental != nil {
		planned.Incremental = s.withImportSlices(key, planned.Incremental)
	}
	planned.AfterWrite = func(ctx context.Context, result writer.Result, err error) error {
		var errs []error
		willBeAppliedAgain := err != nil && kube.IsRace(err) || err == nil && result.Withheld
		if !d.Skipped && !willBeAppliedAgain {
			errs = append(errs, s.publish(ctx, d, result), s.settleHolds(ctx, d, viewed))
		}
		return errors.Join(append(errs, s.importSlices.Sync(ctx, s.reconciler.Origin(key), s.importOf(key)))...)
	}
	return planned
}

// settleHolds asks each cluster whose slices are held tentatively whether its Service is gone.
func (s *set) settleHolds(ctx context.Context, d planner.Decision, viewed map[string]guardedMember) error {
	var errs []error
	for name, m := range viewed {
		m.guard.ObservePlanned(d.Key)
		if hold := d.Views[name].Hold; hold == nil || !hold.Tentative {
			continue
		}
		confirm := func(ctx context.Context) (bool, error) {
			return m.confirm(ctx, d.Key, d.Record().Members[name].Exported)
		}
		if _, err := m.guard.Authorize(ctx, guard.Removal{Key: d.Key, Confirm: confirm}, time.Now()); err != nil {
			errs = append(errs, err)
		} else {
			s.reconciler.Add(d.Key, queue.Live)
		}
	}
	return errors.Join(errs...)
}

// confirm checks the caches of the clusters that are about to lose their slices. If there
// are none, the Service is about to be recreated, so it checks every member.
func (s *set) confirm(ctx context.Context, key plan.Key) (bool, error) {
	in, viewed := s.input(key, time.Now())
	if len(in.Attached) > 0 {
		if _, err := s.local.services.Confirm(ctx, key); err != nil {
			return false, err
		}
		in.Slices = append(in.Slices, in.Attached...)
	}
	var present, losing []member
	for name, m := range viewed {
		v, written := in.Views[name], in.SlicesOf(name)
		if !v.Health.Healthy || len(written) == 0 {
			continue
		}
		present = append(present, m)
		if !v.Joins() || meta.CountReady(written) > 0 && meta.CountReady(v.Slices) == 0 {
			losing = append(losing, m)
		}
	}
	if len(losing) == 0 {
		losing = present
	}
	for _, m := range losing {
		if _, err := m.confirm(ctx, key, false); err != nil {
			return false, err
		}
	}
	return false, nil
}
