package chaos

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/consul/api"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
)

const consulExport = "consul-export"

// consulExportSource is Services in west that are registered in the agent that the consul controller
// reads. They have the tag that it selects, so a loop would show as a surplus Service.
type consulExportSource struct {
	*world
	agent    *lab.TestConsul
	services []*registeredService
}

type registeredService struct {
	name    string
	service *corev1.Service // nil while deleted
	slice   *discoveryv1.EndpointSlice
}

func newConsulExportSource(w *world, agent *lab.TestConsul) *consulExportSource {
	s := &consulExportSource{world: w, agent: agent}
	for i := range 3 {
		r := &registeredService{name: fmt.Sprint("registered", i)}
		s.services = append(s.services, r)
		s.create(r)
		r.slice = s.refill(s.west, r.service, nil, true)
	}
	return s
}

func (*consulExportSource) args() []string { return []string{"--controllers=" + consulExport} }

func (s *consulExportSource) create(r *registeredService) {
	r.service = s.saveService(s.west, lab.Service(s.ns, r.name,
		lab.WithAnnotation("consul.hashicorp.com/service-sync", "true"),
		lab.WithAnnotation("consul.hashicorp.com/service-tags", "chaos")))
}

func (s *consulExportSource) change() {
	switch r, roll := pick(s.random, s.services), s.random.IntN(12); {
	case r.service == nil:
		s.note("  create %s", r.name)
		s.create(r)
	case roll == 0:
		s.note("  delete %s", r.name)
		s.removeService(s.west, r.service)
		r.service = nil
	case roll == 1:
		s.note("  deregister the node of the exports by hand")
		lab.Check(s.t, s.agent.DeregisterNode(s.t.Context(), "k8s-sync"))
	case roll < 7:
		s.note("  turn the readiness of %s over", r.name)
		slice := r.slice.DeepCopy()
		slice.Endpoints[0].Conditions.Ready = new(!meta.IsReady(slice.Endpoints[0]))
		r.slice = save(s.world, s.west.up().Client.DiscoveryV1().EndpointSlices(s.ns), slice)
		s.addForeign(r.slice)
	default:
		s.note("  replace the Pod of %s", r.name)
		r.slice = s.refill(s.west, r.service, r.slice, true)
	}
}

func (s *consulExportSource) remember(c *cluster) func() {
	return undoIf(c == s.west, &s.services, cloneEach(s.services, func(*registeredService) {}))
}

func (*consulExportSource) want() map[cache.ObjectName]service { return nil }

// registrations are the instances that each exported name must have in an agent.
type registrations struct {
	agent     *lab.Consul
	instances map[string][]string
}

func (s *consulExportSource) registrations() registrations {
	want := registrations{s.agent.Consul, map[string][]string{}}
	for _, r := range s.services {
		want.instances[r.name] = nil
		if r.service != nil {
			e, status := r.slice.Endpoints[0], api.HealthCritical
			if meta.IsReady(e) {
				status = api.HealthPassing
			}
			want.instances[r.name] = []string{fmt.Sprintf("%s:%d %s", e.Addresses[0], lab.TargetPort, status)}
		}
	}
	return want
}

func (r registrations) check(ctx context.Context) (err error) {
	for name, instances := range r.instances {
		err = errors.Join(err, r.agent.CheckInstances(ctx, name, instances...))
	}
	return err
}

// addMisreported adds each name that is wrong in Consul, while the status gives no reason to doubt it.
func (r registrations) addMisreported(
	ctx context.Context, status report.Status, differences map[cache.ObjectName]string,
) {
	for name, instances := range r.instances {
		if err := r.agent.CheckInstances(ctx, name, instances...); err != nil &&
			looksFine(status, service{Controller: consulExport, Origin: consulExport + "/" + name}) {
			differences[cache.ObjectName{Name: name}] = err.Error()
		}
	}
}
