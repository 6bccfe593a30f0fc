package consulexport

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/remotes"
	"github.com/svcbridge/svcbridge/test/fakeapi"
	"github.com/svcbridge/svcbridge/test/lab"
)

const shop = "shop"

var (
	servicesResource = corev1.SchemeGroupVersion.WithResource("services")
	slicesResource   = discoveryv1.SchemeGroupVersion.WithResource("endpointslices")
)

// fakeConsul is our node, in memory.
type fakeConsul struct {
	mu        sync.Mutex
	index     uint64
	instances map[ref]instance
	// refused is an address whose changes Consul refuses.
	refused string
	// writes has each change that was made, as in "register web 10.1.0.1".
	writes []string
}

func (c *fakeConsul) Close() {}

func (c *fakeConsul) version(ctx context.Context) (version, error) {
	read, err := c.read(ctx)
	return read.version, err
}

func (c *fakeConsul) read(context.Context) (snapshot, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	read := snapshot{
		version:  version{nodeCreated: 1, servicesIndex: c.index},
		services: map[plan.Key]map[string]instance{},
	}
	for r, i := range c.instances {
		put(read.services, r, i, true)
	}
	return read, nil
}

func (c *fakeConsul) apply(_ context.Context, namespace string, changes []change) (result outcome, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ch := range changes {
		if ch.Address == c.refused {
			err = fmt.Errorf("%w %s", errRefused, ch.Address)
			continue
		}
		r := ref{keyOfInstance(namespace, ch.registration), ch.ID}
		if ch.verb == remove {
			delete(c.instances, r)
		} else {
			c.instances[r] = ch.applyTo(c.instances[r])
		}
		c.index++
		c.writes = append(c.writes, fmt.Sprintf("%s %s %s", ch.verb, ch.Service, ch.Address))
		result.applied = append(result.applied, ch)
	}
	return result, err
}

// edit changes the node as someone else would.
func (c *fakeConsul) edit(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.index++
}

// fixture runs the controller between a fake cluster and a fake Consul, on a fake clock.
type fixture struct {
	t      *testing.T
	api    *fakeapi.Server
	consul *fakeConsul

	// These apply to the next start.
	dryRun      bool
	maxServices int
	removalHold time.Duration

	runner *controller.Runner
	// localStream lets a test make the local cluster unhealthy while its events still arrive.
	localStream *informers.StreamStatus
	stop        func()
}

func withFixture(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{
			t: t, api: fakeapi.New(), consul: &fakeConsul{instances: map[ref]instance{}},
			maxServices: 100, removalHold: time.Hour, stop: func() {},
		}
		defer func() { f.stop() }()
		test(f)
	})
}

// start runs a new leader in place of the last one, until it has nothing left to do.
func (f *fixture) start(flags ...string) {
	f.stop()
	opts := parseOptions(f.t, append(flags, "--consul-export-node-ports=off")...)
	opts.removalHold = f.removalHold
	s := &config.Settings{}
	s.Provider = remotes.Static(nil)
	s.Workers = 1
	s.Instance = "default"
	s.DryRun = f.dryRun
	s.PathCheck = true
	s.MaxServicesPerSource = f.maxServices
	definition := controller.Definition{Name: name, Setup: func(m *controller.Manager, _ *config.Settings) error {
		f.localStream = m.Local.Health.NewStream("test")
		f.localStream.Loaded()
		register(m, opts, f.consul)
		return nil
	}}
	client := &kube.Client{Clientset: f.api}
	m := lab.Must(controller.NewManagerWithClient(client, s, []controller.Definition{definition}))(f.t)
	f.runner = m.Runners()[0]

	ctx, cancel := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	f.stop = func() {
		cancel()
		running.Wait()
	}
	running.Go(func() { m.Run(ctx) })
	running.Go(func() {
		if m.AwaitReady(ctx) {
			m.Lead(ctx)
		}
	})
	f.advance(time.Second)
}

// advance moves the fake clock, and returns once all that was due has been done.
func (f *fixture) advance(by time.Duration) {
	time.Sleep(by)
	synctest.Wait()
}

// export makes an exported Service with ready endpoints.
func (f *fixture) export(service string, addresses ...string) {
	f.t.Helper()
	f.setAddresses(service, addresses...)
	lab.Check(f.t, f.api.Put(servicesResource, lab.Service(shop, service, annotated("sync", "true"))))
	synctest.Wait()
}

func (f *fixture) setAddresses(service string, addresses ...string) {
	f.t.Helper()
	slice := lab.Slice(lab.Service(shop, service), service, addresses...)
	if old := f.api.Find(slicesResource, shop, service); old != nil {
		slice.UID = old.GetUID()
	}
	lab.Check(f.t, f.api.Put(slicesResource, slice))
}

func (f *fixture) deleteService(service string) {
	f.t.Helper()
	lab.Check(f.t, f.api.CoreV1().Services(shop).Delete(f.t.Context(), service, metav1.DeleteOptions{}))
}

// expectWrites wants exactly these changes in Consul since the last call, in any order.
func (f *fixture) expectWrites(want ...string) {
	f.t.Helper()
	f.advance(time.Second)
	f.consul.mu.Lock()
	defer f.consul.mu.Unlock()
	if got := slices.Sorted(slices.Values(f.consul.writes)); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		f.t.Fatalf("Consul got %q, want %q", got, want)
	}
	f.consul.writes = nil
}

// expectReport wants a service to be in a state, with problems of exactly these reasons.
func (f *fixture) expectReport(service string, want plan.State, wantReasons ...string) {
	f.t.Helper()
	key := plan.Key{Name: service}
	last := f.runner.Reports()[key]
	var reasons []string
	for _, problem := range last.Problems {
		reasons = append(reasons, problem.Reason)
	}
	state, text := last.Describe(f.runner.Reconciler.Describe(key).Sink.Exists)
	if state != want || !slices.Equal(reasons, wantReasons) {
		f.t.Fatalf("%s is %s with %q, want %s with %q: %s", service, state, reasons, want, wantReasons, text)
	}
}

// instance returns what Consul has for an address of a service.
func (f *fixture) instance(service, address string) instance {
	f.consul.mu.Lock()
	defer f.consul.mu.Unlock()
	return f.consul.instances[refOf(service, address)]
}

func refOf(service, address string) ref {
	return ref{plan.Key{Name: service}, instanceID(service, address)}
}
