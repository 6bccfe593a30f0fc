package chaos

import (
	"fmt"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/test/lab"
)

const instancePort = 7000

// roll is the model that Consul and the Lease registry share: names, and
// instances that come and go.
type roll struct {
	*world
	names []*registered
	// add registers an instance, and returns whether it is ready.
	add    func(name, address string) (ready bool)
	remove func(name, address string)
}

type registered struct {
	name      string
	instances []instance
	life      int
}

type instance struct {
	address string
	ready   bool
}

func (r *roll) fill(names ...string) {
	for _, name := range names {
		entry := &registered{name: name}
		r.names = append(r.names, entry)
		r.grow(entry)
	}
}

func (r *roll) grow(entry *registered) {
	address := r.newAddress()
	r.note("  register %s at %s", entry.name, address)
	entry.instances = append(entry.instances, instance{address, r.add(entry.name, address)})
}

func (r *roll) change() {
	entry := pick(r.random, r.names)
	// One change in eight takes a last instance, and its Service with it.
	if n := len(entry.instances); n == 0 || n == 1 && r.random.IntN(8) > 0 {
		r.grow(entry)
		return
	}
	r.note("  deregister %s at %s", entry.name, entry.instances[0].address)
	r.remove(entry.name, entry.instances[0].address)
	entry.instances = entry.instances[1:]
	if len(entry.instances) == 0 {
		entry.life++
	}
}

// services completes the Service that start returns for each name in use.
func (r *roll) services(start func(*registered) service) map[cache.ObjectName]service {
	want, only := map[cache.ObjectName]service{}, port("default", instancePort, corev1.ProtocolTCP)
	for _, entry := range r.names {
		svc := start(entry)
		svc.Ports = []string{only}
		for _, i := range entry.instances {
			svc.Endpoints = append(svc.Endpoints, endpoint(i.address, i.ready, only))
		}
		if len(entry.instances) > 0 {
			want[cache.NewObjectName(r.ns, entry.name)] = svc
		}
	}
	return want
}

// consulSource is a catalog behind a link of its own.
type consulSource struct {
	roll
	agent *lab.TestConsul
	link  *lab.TestLink
}

func newConsulSource(w *world) *consulSource {
	c := &consulSource{agent: lab.NewConsul(w.t, lab.ConsulOptions{})}
	c.link = w.addLink(c.agent.NewLink())
	c.roll = roll{world: w, add: c.register, remove: func(name, address string) {
		c.agent.Deregister(lab.ConsulInstance{Service: name, ID: address})
	}}
	// The last two are also the names of a mirror and of a merged Service.
	c.fill("catalog0", "catalog1", contested, "web8-east", "set0-global")
	// This is one of our own Services, as a sync to Consul would register it.
	c.agent.Register(lab.ConsulInstance{
		Service: "synced", Address: w.newAddress(), Port: instancePort, Tags: []string{"chaos", "k8s"},
	})
	return c
}

func (c *consulSource) register(name, address string) bool {
	status := pick(c.random, []string{"passing", "warning", "critical"})
	c.agent.Register(lab.ConsulInstance{
		Service: name, ID: address, Address: address, Port: instancePort, Tags: []string{"chaos"}, Status: status,
	})
	return status != "critical"
}

func (c *consulSource) args() []string {
	return []string{
		"--controllers=consul", "--consul-mode=endpoints", "--consul-address=" + c.link.URL,
		"--consul-write-namespace=" + c.ns, "--consul-tag=chaos",
	}
}

func (*consulSource) remember(*cluster) func() { return func() {} }

func (c *consulSource) want() map[cache.ObjectName]service {
	return c.services(func(entry *registered) service {
		return service{
			Controller: "consul", Origin: "consul/" + entry.name, Labels: map[string]string{"consul": "true"},
			life: entry.life,
		}
	})
}

// leaseSource is a registry in west. Nothing renews its Leases: one either
// outlasts the test or soon expires.
type leaseSource struct{ roll }

func newLeaseSource(w *world) *leaseSource {
	const day = 24 * 60 * 60
	l := &leaseSource{}
	l.roll = roll{
		world: w,
		add:   func(name, address string) bool { l.register(name, address, day); return true },
		remove: func(_, address string) {
			lab.Check(w.t, w.west.up().Client.CoordinationV1().Leases(w.ns).
				Delete(w.t.Context(), address, metav1.DeleteOptions{}))
		},
	}
	w.west.up().Grant(w.installation.Account, w.ns, "svcbridge-lease")
	l.fill("leased0", "leased1", contested, "web9-north") // the last is a mirror's name
	return l
}

func (l *leaseSource) register(name, address string, seconds int32) {
	save(l.world, l.west.up().Client.CoordinationV1().Leases(l.ns), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: address, Labels: map[string]string{
			"serviceName": name, "serviceId": address, "serviceAddress": address,
			"servicePort": fmt.Sprint(instancePort),
		}},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &address, LeaseDurationSeconds: &seconds, RenewTime: new(metav1.NowMicro()),
		},
	})
}

func (l *leaseSource) args() []string {
	return []string{"--controllers=lease", "--registry-namespace=" + l.ns, "--registry-keep=1s"}
}

func (l *leaseSource) change() {
	if l.random.IntN(6) > 0 {
		l.roll.change()
	} else if i := slices.IndexFunc(l.names, func(entry *registered) bool { return len(entry.instances) > 0 }); i >= 0 {
		l.note("  an instance of %s registers and dies", l.names[i].name)
		l.register(l.names[i].name, l.newAddress(), 1)
	}
}

func (l *leaseSource) remember(c *cluster) func() {
	return undoIf(c == l.west, &l.names,
		cloneEach(l.names, func(entry *registered) { entry.instances = slices.Clone(entry.instances) }))
}

func (l *leaseSource) want() map[cache.ObjectName]service {
	return l.services(func(entry *registered) service { return l.local("lease", entry.name, entry.life) })
}
