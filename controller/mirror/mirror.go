package mirror

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
	"github.com/svcbridge/svcbridge/kube/writer"
	"github.com/svcbridge/svcbridge/queue"
)

const name = "mirror"

func setup(m *controller.Manager, opts *options) {
	stages := m.ZoneStages()
	stages.Paths = m.CheckPaths(controller.Failover{})
	m.Remotes.OnAdd(name, func(remote *informers.Cluster, own remotes.Options) { follow(m, remote, own, opts, stages) })
}

// follow gives one remote its informers and its loop.
func follow(m *controller.Manager, remote *informers.Cluster, own remotes.Options, opts *options, stages controller.Stages) {
	var loop *controller.Loop
	planner := opts.planner(remote.Name, own)
	planner.stages, planner.addresses = stages, m.Addresses(remote, own, func() { loop.AddAll() })
	services := remote.Services(opts.copiers.OptedIn(opts.selector.Selector))
	targets := newTargets(&planner, m.Writer, services)
	endpoints := remote.Slices().NewFollower(func(key plan.Key) { loop.Add(key, queue.Live) })
	endpoints.OnUpdate(func(key plan.Key, slice string) { loop.SliceUpdated(key, plan.SliceName{Name: slice}, queue.Live) })

	loop = m.NewLoop(remote, controller.Source{
		Producer: meta.Producer{Controller: name, Source: remote.Name},
		Health:   remote.Health,
		Keys:     services.Names,
		Plan: func(key plan.Key, _ time.Time) plan.Plan {
			sliceList, loaded := endpoints.Of(key)
			source := services.Get(key)
			planned := planner.plan(source, sliceList, loaded, m.Writer.Slices(loop.Origin(key)))
			planned.Amend = planner.amender(source, planned, func(slice string) *discoveryv1.EndpointSlice { return endpoints.Slice(key, slice) })
			planned.AfterWrite = func(context.Context, writer.Result, error) error {
				targets.requeueAliases(loop, key)
				return nil
			}
			return planned
		},
		Confirm:       services.Confirm,
		GoesStale:     true,
		DelaysRemoval: true,
	})
	services.OnChange(func(change informers.Change[*corev1.Service]) {
		endpoints.Follow(change.Name, planner.takes(change.New))
		loop.Changed(change.Name, change.Listed)
	})
}
