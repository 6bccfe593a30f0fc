package addresses

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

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
	fromEast := func(w *world, limit string, edits ...lab.ServiceEdit) func(...string) {
		web := w.east.CreateService(w.ns, "web", edits...)
		w.readEast("east=pods")
		w.args = append(w.args, "--max-endpoints-per-source="+limit)
		return func(addresses ...string) { w.east.SetAddresses(web, addresses...) }
	}
	for kind, create := range map[string]func(*world) limitedService{
		"hosts": func(w *world) limitedService {
			w.west.CreateService(w.ns, "web", probedAt9000)
			w.args = append(w.args, "--controllers=external", "--max-endpoints-per-source=2")
			return limitedService{"web", "local", func(addresses ...string) {
				w.west.EditService(w.ns, "web", hosts(strings.Join(addresses, ",")))
			}}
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

func inPlace(mode string) lab.ServiceEdit {
	return lab.WithAnnotation("svcbridge.io/remote-endpoints", mode)
}
