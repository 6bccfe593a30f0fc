package backends

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
	"github.com/svcbridge/svcbridge/queue"
)

// drains reads the drains that apply to the mirrors among the backends. A mirror itself obeys none, so its
// slices don't show them.
type drains struct {
	manager *controller.Manager
	local   controller.DrainReader

	mu      sync.RWMutex
	remotes map[string]remoteDrains
}

type remoteDrains struct {
	controller.DrainReader
	health *informers.Health
}

func watchDrains(m *controller.Manager, requeueAll func(queue.Lane)) *drains {
	changed := func(informers.Change[*corev1.Service]) { requeueAll(queue.Live) }
	d := &drains{
		manager: m, remotes: map[string]remoteDrains{},
		local: controller.WatchDrains(m.Local, m.Local.Services(labels.Everything()), changed),
	}
	m.OnHubDrains(func() { requeueAll(queue.Live) })
	m.Remotes.OnAdd(name, func(remote *informers.Cluster, _ remotes.Options) {
		reader := controller.WatchDrains(remote, remote.Services(remote.Originals), changed)
		remote.Health.OnChange(func() { requeueAll(queue.Bulk) })
		// A successor of the same name is added only after this one has stopped.
		remote.OnStop(func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			delete(d.remotes, remote.Name)
		})
		d.mu.Lock()
		defer d.mu.Unlock()
		d.remotes[remote.Name] = remoteDrains{reader, remote.Health}
	})
	return d
}

// of returns the drains of a remote's Service. stored are those that its slices were written with. They
// stand in for what can't be read, so that a drain outlasts the maintenance that it was begun for.
func (d *drains) of(remote string, service plan.Key, stored []report.Drain) (found []report.Drain) {
	d.mu.RLock()
	reader, linked := d.remotes[remote]
	d.mu.RUnlock()
	readable := linked && reader.health.State().Healthy
	var drainers []*corev1.Service
	if readable {
		drainers = reader.Drainers(service, nil)
	}
	for _, svc := range drainers {
		if drained, _ := meta.IsDrained(svc); drained {
			found = append(found, report.DrainOf(cache.MetaObjectToName(svc)))
		}
	}
	for _, drain := range stored {
		// A Service's own drain is stored on it, and must not end because the Service went missing.
		isMissing := drain.Name != "" && meta.FindService(drainers, drain.Service()) == nil
		if drain.Source == "" && (!readable || isMissing) {
			found = append(found, drain)
		}
	}
	onHubs := d.manager.HubDrains(func() []report.Drain { return slices.Clone(stored) })
	for _, drain := range append(d.local.OfSources(service), onHubs...) {
		if drain.Source == remote && drain.Covers(service) {
			found = append(found, drain)
		}
	}
	slices.SortFunc(found, report.CompareDrains)
	return slices.Compact(found)
}

func (d *drains) list() map[string]report.Drains {
	d.mu.RLock()
	linked := maps.Clone(d.remotes)
	d.mu.RUnlock()
	ofRemotes := map[string]report.Drains{}
	for remote, reader := range linked {
		ofRemotes[remote] = reader.Own()
	}
	return d.manager.ListDrains(d.local, ofRemotes)
}
