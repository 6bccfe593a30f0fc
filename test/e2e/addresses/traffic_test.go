package addresses

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// Both clusters have a real kube-proxy, and their Pod ranges overlap.
func TestTrafficCrossesANodePortAndProbesMoveIt(t *testing.T) {
	t.Parallel()
	near, far := lab.NewNetwork(t), lab.NewNetwork(t)
	far.SetAnswerPrefix("east ")
	uplink := lab.Must(near.Uplink(t.Context(), far.Network))(t)
	w := newWorld(t, ownCluster(t, "west"), ownCluster(t, "east"), near.Node)
	near.Join(w.west, lab.DNSOptions{})
	far.Join(w.east, lab.DNSOptions{})
	lab.Check(t, near.Reach(w.east.Address()))
	w.east.AddNode(lab.Node("far", "", lab.FarNodeIP, ""))
	w.grantNodes()

	w.east.SetAddresses(w.east.CreateService(w.ns, "web", exported, global, nodePort), lab.ServerB)
	w.west.SetAddresses(w.west.CreateService(w.ns, "web", global,
		lab.WithAnnotation("svcbridge.io/failover", "east,west"),
		lab.WithAnnotation("svcbridge.io/probe", "http:/healthz")), lab.ServerA)
	w.readEast("east=nodeport")
	w.start("--probe", "--probe-period=200ms")
	mirror, merged := w.west.Service(w.ns, "web-east").Spec.ClusterIP, w.west.Service(w.ns, "web-global").Spec.ClusterIP
	lab.Eventually(t, near.IsAnsweredBy(mirror, "east "+lab.ServerB))
	lab.Eventually(t, near.IsAnsweredBy(merged, "east "+lab.ServerB))

	lab.Check(t, uplink.Cut(t.Context()))
	w.routesTo("web-global", lab.ServerA+":8080")
	lab.Eventually(t, near.IsAnsweredBy(merged, lab.ServerA))
	w.expectState("local", "web", plan.StateSynced, rig.Serves("west"), rig.Says("probes fail for "+lab.FarNodeIP))
	lab.Check(t, w.daemon.HasMetric(1, "svcbridge_source_healthy", "source=east")())
	w.run("verify", 0)

	// A new leader has no results yet, and must not send the traffic back into the cut.
	w.ExpectNoWrite(func() {
		w.start()
		lab.Eventually(t, w.daemon.HasMetricAtLeast(4, "svcbridge_probes_total", "result=error"))
	})

	lab.Check(t, uplink.Heal(t.Context()))
	lab.Eventually(t, near.IsAnsweredBy(merged, "east "+lab.ServerB))
}

func TestProbesFailOpenAndFollowNoRedirect(t *testing.T) {
	t.Parallel()
	network := lab.NewNetwork(t)
	w := newWorld(t, shared[0].For(t), shared[1].For(t), network.Node)
	lab.Check(t, network.Reach(w.west.Address()))
	lab.Check(t, network.Reach(w.east.Address()))

	var failing atomic.Pointer[sets.Set[string]]
	var redirected atomic.Bool
	fail := func(addresses ...string) { failing.Store(new(sets.New(addresses...))) }
	fail()
	server := &http.Server{Handler: http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		address, _, _ := strings.Cut(r.Host, ":")
		switch {
		case r.URL.Path != "/healthz":
			redirected.Store(true)
		case failing.Load().Has(address):
			out.WriteHeader(http.StatusServiceUnavailable)
		default:
			http.Redirect(out, r, "/elsewhere", http.StatusFound)
		}
	})}
	listener := lab.Must(network.Servers.Listen(":9000"))(t)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })

	a, b := lab.ServerA+":8080", lab.ServerB+":8080"
	probed := lab.WithAnnotation("svcbridge.io/probe", " HTTP:9000/healthz\n")
	w.west.CreateService(w.ns, "db", probed, hosts(lab.ServerA+","+lab.ServerB))
	w.west.CreateService(w.ns, "closed", lab.WithAnnotation("svcbridge.io/probe", "tcp"),
		hosts(lab.ServerA+","+lab.ServerB+":9001"))
	web := w.east.CreateService(w.ns, "web", probed, exported)
	slice := lab.Slice(web, "web", lab.ServerA, lab.ServerB, lab.ServerC)
	slice.Endpoints[2].Conditions.Ready = new(false)
	w.east.PutSlice(slice)
	w.readEast("east=pods")
	w.start("--controllers=external")
	w.expectState("local", "db", plan.StateSynced, rig.Says("no effect without --probe"))

	w.start("--probe", "--probe-period=100ms")
	w.routesTo("closed", a)
	w.expectState("local", "closed", plan.StateSynced, rig.Says("connection refused"))
	// db and web share their two targets, and an endpoint that is not ready is not probed.
	lab.Eventually(t, w.daemon.HasMetric(4, "svcbridge_probe_targets"))

	fail(lab.ServerB)
	w.routesTo("db", a)
	w.routesTo("web-east", a)
	fail(lab.ServerA, lab.ServerB)
	w.routesTo("db", a, b)
	w.routesTo("web-east", a, b)
	w.expectState("east", "web", plan.StateDegraded, rig.Problem("ProbesFailing", "HTTP status 503"))
	fail()
	w.expectState("local", "db", plan.StateSynced)
	w.routesTo("db", a, b)
	if redirected.Load() {
		t.Error("a probe followed a redirect")
	}
}

func TestAnHTTPProbeOfAHostNameSendsTheName(t *testing.T) {
	t.Parallel()
	network := lab.NewNetwork(t)
	w := newWorld(t, shared[0].For(t), shared[1].For(t), network.Node)
	lab.Check(t, network.Reach(w.west.Address()))
	var asked sync.Map
	server := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked.Store(fmt.Sprint(r.Host, " at ", r.Context().Value(http.LocalAddrContextKey)), true)
	})}
	listener := lab.Must(network.Servers.Listen(":9000"))(t)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })

	// Two sites share one address.
	for _, site := range []string{"shop", "blog"} {
		w.dns.Set(site+".example.com", lab.ServerA)
		w.west.CreateService(w.ns, site, lab.WithAnnotation("svcbridge.io/probe", "http:9000/healthz"),
			hosts(site+".example.com,"+lab.ServerB))
	}
	w.start("--controllers=external", "--probe", "--probe-period=100ms")
	for host, address := range map[string]string{
		"shop.example.com": lab.ServerA, "blog.example.com": lab.ServerA, lab.ServerB: lab.ServerB,
	} {
		lab.Eventually(t, func() error {
			if _, found := asked.Load(host + ":9000 at " + address + ":9000"); !found {
				return fmt.Errorf("no probe of %s has had the Host %s", address, host)
			}
			return nil
		})
	}
}
