package consulexport

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/guard"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/queue"
)

// name is the name of the controller. The status also shows Consul's health under it.
const name = "consul-export"

// maxConnections stays well below the 200 that an agent allows for each client address.
const maxConnections = 128

// exporter connects the planner to the local cluster and to Consul.
type exporter struct {
	manager *controller.Manager
	opts    *options
	runner  *controller.Runner
	// health is that of our cache of Consul.
	health *informers.Health
	guard  *guard.Guard
	limit  *guard.Limit[plan.Key, string]

	services *informers.Informer[*corev1.Service]
	members  *members
	lastList lastList
	slices   *informers.SliceFollower
	// These are nil if their flags are off.
	nodes       *informers.Informer[*corev1.Node]
	ingressesOf func(service string) []*networkingv1.Ingress

	consul       output
	catalog      *catalog
	readRequests chan struct{}
}

func setup(m *controller.Manager, opts *options) error {
	// Each worker has a connection, so that a live change never waits behind bulk work.
	consul, err := opts.connect(min(2*opts.workers+1, maxConnections), m.Local.Client.Fenced)
	if err != nil {
		return err
	}
	register(m, opts, consul)
	return nil
}

// register gives the manager an exporter that writes to consul.
func register(m *controller.Manager, opts *options, consul output) {
	e := &exporter{
		manager: m, opts: opts, services: m.Local.Services(labels.Everything()), members: newMembers(),
		consul: consul, catalog: newCatalog(), readRequests: make(chan struct{}, 1),
	}
	e.slices = m.Local.DetailedSlices().NewFollower(e.inputChanged)
	e.services.OnChange(e.serviceChanged)
	if opts.nodePorts != off {
		e.watchNodes()
	}
	if opts.ingress != off {
		e.watchIngresses()
	}

	e.health = informers.NewHealth(name)
	status := e.health.NewStream("instances in Consul")
	e.runner = m.Register(m.Local, controller.Registration{
		Producer: meta.Producer{Controller: name, Source: name}, Output: controller.ExternalSink,
		Queue: name + "/" + kube.LocalName,
	}, e)
	e.health.OnChange(e.runner.AddAll)
	m.Local.Health.OnChange(e.runner.AddAll)
	e.limit = guard.NewLimit[plan.Key](m.MaxServices(), func(string) int { return e.catalog.Total() })
	e.guard = guard.New(guard.Config{
		Inventory: e.catalog, Presence: e.presence, Working: e.runner.Working, ClusterID: m.Local.ID,
		HoldFor: opts.removalHold,
	})
	m.Local.Health.OnListing(e.guard.BeforeList)
	m.Local.Go(func(ctx context.Context) {
		defer consul.Close()
		if opts.withoutConsul {
			status.Loaded() // The planner's remarks are of use even so.
			return
		}
		e.follow(ctx, status)
	})
}

func (e *exporter) Keys() []plan.Key {
	return e.members.allKeys().Union(e.catalog.Keys()).UnsortedList()
}

func (e *exporter) plan(key plan.Key, registered map[string]instance) wanted {
	return e.opts.plan(input{
		key: key, services: e.members.of(key), registered: registered,
		slices: func(svc *corev1.Service) ([]*discoveryv1.EndpointSlice, bool) {
			return e.slices.Of(cache.MetaObjectToName(svc))
		},
		ingresses: func(svc *corev1.Service) []*networkingv1.Ingress {
			return e.ingressesOf(cache.MetaObjectToName(svc).String())
		},
		node: func(node string) *corev1.Node { return e.nodes.Get(cache.ObjectName{Name: node}) },
	})
}

func (e *exporter) presence(key plan.Key) guard.Presence {
	exported := func(svc *corev1.Service) bool { return e.opts.exports(svc, &remarks{}) }
	if !e.manager.Local.Health.State().Loaded || slices.ContainsFunc(e.members.of(key), exported) {
		return guard.Present
	}
	return guard.Missing
}

func (e *exporter) Describe(key plan.Key) controller.Description {
	instances := e.catalog.instances(key)
	sink := &controller.SinkState{Exists: len(instances) > 0, Held: !e.catalog.Of(key).HeldSince.IsZero()}
	for _, i := range instances {
		if i.isPassing() {
			sink.Ready++
		}
	}
	return controller.Description{Services: e.members.of(key), Sink: sink}
}

func (e *exporter) Health() controller.Health {
	return controller.Health{Source: e.health.State(), Local: e.manager.Local.Health.State(), Warnings: e.warnings()}
}

func (e *exporter) serviceChanged(change informers.Change[*corev1.Service]) {
	var r remarks
	var key plan.Key
	svc, valid := change.New, false
	exported := svc != nil && e.opts.exports(svc, &r)
	if exported || !r.isEmpty() {
		key, valid = e.opts.keyOf(svc)
	} else {
		svc = nil
	}
	e.slices.Follow(change.Name, exported)
	for _, changed := range e.members.set(change.Name, svc, key, valid) {
		if change.Listed {
			e.enqueue(changed, queue.Bulk)
		} else {
			e.guard.ObserveEvent(changed)
			e.enqueue(changed, queue.Live)
		}
	}
}

// inputChanged queues the key of a Service whose slices or Ingresses have changed.
func (e *exporter) inputChanged(service cache.ObjectName) {
	if key, known := e.members.keyOf(service); known {
		e.runner.Add(key, queue.Live)
	}
}

func (e *exporter) watchNodes() {
	e.nodes = controller.Nodes(e.manager.Local)
	types := nodeAddressTypes[e.opts.nodePorts]
	e.nodes.OnChange(func(change informers.Change[*corev1.Node]) {
		if change.Listed && change.Old == nil || nodeAddress(change.Old, types) == nodeAddress(change.New, types) {
			return
		}
		for key := range e.members.allKeys() {
			if slices.ContainsFunc(e.members.of(key), func(svc *corev1.Service) bool {
				return svc.Spec.Type == corev1.ServiceTypeNodePort
			}) {
				e.runner.Add(key, queue.Bulk)
			}
		}
	})
}

func (e *exporter) watchIngresses() {
	local := e.manager.Local
	ingresses := informers.Inform(local, "ingresses", local.Client.NetworkingV1().Ingresses,
		informers.Options[*networkingv1.Ingress]{
			Trim: func(ingress *networkingv1.Ingress) { ingress.Labels, ingress.Annotations = nil, nil },
		})
	e.ingressesOf = ingresses.Index(func(ingress *networkingv1.Ingress) (services []string) {
		for _, service := range backendsOf(ingress) {
			services = append(services, service.String())
		}
		return services
	})
	ingresses.OnChange(func(change informers.Change[*networkingv1.Ingress]) {
		for _, service := range slices.Concat(backendsOf(change.Old), backendsOf(change.New)) {
			e.inputChanged(service)
		}
	})
}
