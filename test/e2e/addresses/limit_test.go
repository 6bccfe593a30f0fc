package addresses

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var probedAt9000 = lab.WithAnnotation("svcbridge.io/probe", "http:9000/healthz")

// healthServer answers the probes of all servers of a network, and counts them.
type healthServer struct {
	t       *testing.T
	network *lab.TestNetwork

	mu      sync.Mutex
	failing []string
	probes  map[string]int
}

func newProbedWorld(t *testing.T) (*world, *healthServer) {
	t.Parallel()
	network := lab.NewNetwork(t)
	w := newWorld(t, shared[0].For(t), shared[1].For(t), network.Node)
	lab.Check(t, network.Reach(w.west.Address()))
	lab.Check(t, network.Reach(w.east.Address()))
	health := &healthServer{t: t, network: network, probes: map[string]int{}}
	server := &http.Server{Handler: health}
	listener := lab.Must(network.Servers.Listen(":9000"))(t)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	w.args = append(w.args, "--probe", "--probe-period=100ms")
	return w, health
}

func (h *healthServer) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	address, _, _ := strings.Cut(r.Host, ":")
	h.mu.Lock()
	defer h.mu.Unlock()
	h.probes[address]++
	if slices.Contains(h.failing, address) {
		out.WriteHeader(http.StatusServiceUnavailable)
	}
}

func (h *healthServer) failOnly(addresses ...string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failing = addresses
}

func (h *healthServer) probesOf(address string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.probes[address]
}

// awaitProbes waits until an address has been probed often enough for the daemon to have acted on the results.
func (h *healthServer) awaitProbes(address string) {
	h.t.Helper()
	want := h.probesOf(address) + 10
	lab.Eventually(h.t, func() error {
		if got := h.probesOf(address); got < want {
			return fmt.Errorf("%s was probed %d times, want %d", address, got, want)
		}
		return nil
	})
}

// verifyFindsOnlyTheLimit expects that verify reports the lack of room, and agrees with the Service's slices.
func (w *world) verifyFindsOnlyTheLimit(name string) {
	w.t.Helper()
	result := lab.Expect(w.t, lab.RunSvcbridge(w.t, lab.Command{
		Args: append([]string{"verify"}, w.Args(w.args...)...), Netns: w.netns,
	}), 3, meta.ReasonTooManyEndpoints)
	for _, slice := range w.west.Slices(w.ns, name) {
		if strings.Contains(result.Stdout, slice.Name) {
			w.t.Fatalf("verify disagrees with the daemon on %s:\n%s", slice.Name, result.Stdout)
		}
	}
}

// limitedService is a Service in west that has room for two endpoints.
type limitedService struct {
	name, source string
	// offer sets the addresses at the source.
	offer func(addresses ...string)
}

func TestAtTheLimitAFailingEndpointWaitsForOneThatPasses(t *testing.T) {
	fromHosts := func(w *world, edits ...lab.ServiceEdit) limitedService {
		w.west.CreateService(w.ns, "web", append(edits, probedAt9000)...)
		w.args = append(w.args, "--controllers=external", "--max-endpoints-per-source=2")
		return limitedService{"web", "local", func(addresses ...string) {
			w.west.EditService(w.ns, "web", hosts(strings.Join(addresses, ",")))
		}}
	}
	fromEast := func(w *world, limit string, edits ...lab.ServiceEdit) func(...string) {
		web := w.east.CreateService(w.ns, "web", edits...)
		w.readEast("east=pods")
		w.args = append(w.args, "--max-endpoints-per-source="+limit)
		return func(addresses ...string) { w.east.SetAddresses(web, addresses...) }
	}
	for kind, create := range map[string]func(*world) limitedService{
		"hosts": func(w *world) limitedService { return fromHosts(w) },
		"hosts with publishNotReadyAddresses": func(w *world) limitedService {
			return fromHosts(w, publishesNotReady)
		},
		"mirror": func(w *world) limitedService {
			return limitedService{"web-east", "east", fromEast(w, "2", exported, probedAt9000)}
		},
		"merged": func(w *world) limitedService {
			return limitedService{"web-global", "local", fromEast(w, "2", global, probedAt9000)}
		},
		"in place": func(w *world) limitedService {
			w.west.CreateService(w.ns, "web", global, probedAt9000, inPlace("standby"))
			// The merged Service takes the other half of the room.
			return limitedService{"web", "local", fromEast(w, "4", global)}
		},
		"in place with publishNotReadyAddresses": func(w *world) limitedService {
			w.west.CreateService(w.ns, "web", global, probedAt9000, inPlace("active"), publishesNotReady)
			return limitedService{"web", "local", fromEast(w, "4", global)}
		},
	} {
		t.Run(kind, func(t *testing.T) {
			const a, b, spare = lab.ServerA, lab.ServerB, lab.ServerC
			w, health := newProbedWorld(t)
			svc := create(w)
			svc.offer(a, b)
			w.start()
			w.routesTo(svc.name, a+":8080", b+":8080")
			svc.offer(a, b, spare)
			w.expectState(svc.source, "web", plan.StateDegraded, rig.Problem(meta.ReasonTooManyEndpoints))

			health.failOnly(b, spare)
			w.routesTo(svc.name, a+":8080")
			health.awaitProbes(spare)
			w.ExpectNoWrite(func() {
				health.awaitProbes(spare)
				// A new leader has no results yet, and must make the same choice.
				w.start()
				health.awaitProbes(spare)
			})
			w.verifyFindsOnlyTheLimit(svc.name)

			health.failOnly(b)
			w.routesTo(svc.name, a+":8080", spare+":8080")
			// With no listed endpoint failing, the one that was replaced is not probed any more.
			lab.Eventually(t, w.daemon.HasMetric(2, "svcbridge_probe_targets"))
			w.verifyFindsOnlyTheLimit(svc.name)

			// While all listed endpoints fail they stay ready, and the search for a spare must go on.
			health.failOnly(a, spare)
			w.routesTo(svc.name, b+":8080")
		})
	}
}

func TestAtTheLimitUnlistedEndpointsKeepTheirRoom(t *testing.T) {
	w := sharedWorld(t)
	w.west.CreateService(w.ns, "web", global, inPlace("active"), publishesNotReady)
	web := w.east.CreateService(w.ns, "web", global)
	w.east.SetAddresses(web, "10.1.0.1", "10.1.0.2")
	link := w.east.NewLink(w.reader)
	w.reader.Kubeconfig = link.Kubeconfig
	w.readEast("east=pods")
	w.start("--max-endpoints-per-source=4")
	w.routesTo("web", "10.1.0.1:8080", "10.1.0.2:8080")

	// The merged Service would take the room for two more endpoints, if that were free.
	all := []string{"10.1.0.1", "10.1.0.2", "10.1.0.3", "10.1.0.4"}
	unready := lab.Slice(web, "web", all...)
	for i := range unready.Endpoints {
		unready.Endpoints[i].Conditions.Ready = new(false)
	}
	w.east.PutSlice(unready)
	w.routesTo("web")
	w.routesTo("web-global")

	link.Refuse()
	w.start()
	w.expectState("local", "web", plan.StateWaiting)
	link.Heal()
	w.expectState("local", "web", plan.StateDegraded, rig.Problem(meta.ReasonTooManyEndpoints))

	w.east.SetAddresses(web, all...)
	w.routesTo("web", "10.1.0.1:8080", "10.1.0.2:8080")
	w.routesTo("web-global", "10.1.0.1:8080", "10.1.0.2:8080")
}

func TestAtTheLimitEndpointsThatServeNoPortTakeNoRoom(t *testing.T) {
	admin := corev1.ServicePort{Name: "admin", Port: 9090}
	for name, test := range map[string]struct {
		service string
		ports   []discoveryv1.EndpointPort
	}{
		"a port that the Service lacks": {"web", []discoveryv1.EndpointPort{{Name: &admin.Name, Port: &admin.Port}}},
		"no port, in a merged Service":  {"web-global", nil},
		"no port, in a mirror":          {"web-east", nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := sharedWorld(t)
			w.west.CreateService(w.ns, "web", global, inPlace("active"))
			web := w.east.CreateService(w.ns, "web", global, exported)
			w.east.SetAddresses(web, "10.1.0.1", "10.1.0.2")
			w.east.EditService(w.ns, "web", lab.WithPorts(web.Spec.Ports[0], admin))
			w.readEast("east=pods")
			w.start("--max-endpoints-per-source=4")
			w.routesTo(test.service, "10.1.0.1:8080", "10.1.0.2:8080")

			other := lab.Slice(web, "a-other", "10.1.1.1", "10.1.1.2", "10.1.1.3")
			other.Ports = test.ports
			w.east.PutSlice(other)
			w.east.SetAddresses(web, "10.1.0.3", "10.1.0.4")
			w.routesTo(test.service, "10.1.0.3:8080", "10.1.0.4:8080")
		})
	}
}

func TestAtTheLimitAMirrorDoesNotGrowWhileItsRemoteIsAway(t *testing.T) {
	const listed, spare = lab.ServerB, lab.ServerA
	w, health := newProbedWorld(t)
	link := w.east.NewLink(w.reader)
	w.reader.Kubeconfig = link.Kubeconfig
	lab.Check(t, health.network.Reach(strings.TrimPrefix(link.URL, "https://")))
	web := w.east.CreateService(w.ns, "web", exported, probedAt9000)
	w.east.SetAddresses(web, listed)
	w.readEast("east=pods")
	w.start("--max-endpoints-per-source=1")
	w.routesTo("web-east", listed+":8080")
	w.east.PutSlice(lab.Slice(web, "spare", spare))
	w.expectState("east", "web", plan.StateDegraded, rig.Problem(meta.ReasonTooManyEndpoints))

	link.Refuse()
	lab.Eventually(t, w.daemon.HasMetric(0, "svcbridge_source_healthy", "source=east"))
	health.failOnly(listed)
	health.awaitProbes(listed)
	health.awaitProbes(listed)
	lab.Check(t, w.hasRoutes("web-east", listed+":8080")())

	link.Heal()
	w.routesTo("web-east", spare+":8080")
}

func publishesNotReady(svc *corev1.Service) { svc.Spec.PublishNotReadyAddresses = true }

func inPlace(mode string) lab.ServiceEdit {
	return lab.WithAnnotation("svcbridge.io/remote-endpoints", mode)
}
