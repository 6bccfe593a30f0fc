package chaos

import (
	"net/http"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
)

var probedServers = [2]string{lab.ServerA, lab.ServerB}

// probeSource is a Service whose two hosts fail and recover. It needs the daemon to run on
// a network's node.
type probeSource struct {
	*world
	service *corev1.Service
	failing [2]atomic.Bool
}

func newProbeSource(w *world, network *lab.TestNetwork) *probeSource {
	p := &probeSource{world: w, service: w.saveService(w.west, lab.Service(w.ns, "probed",
		lab.WithAnnotation(meta.Prefix+"hosts", strings.Join(probedServers[:], ",")),
		lab.WithAnnotation(meta.Prefix+"probe", "http:9000/")))}
	for i, ip := range probedServers {
		listener := lab.Must(network.Servers.Listen(ip + ":9000"))(w.t)
		server := &http.Server{Handler: http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
			if p.failing[i].Load() {
				out.WriteHeader(http.StatusServiceUnavailable)
			}
		})}
		go func() { _ = server.Serve(listener) }()
		w.t.Cleanup(func() { _ = server.Close() })
	}
	return p
}

func (*probeSource) args() []string { return []string{"--probe", "--probe-period=100ms"} }

func (p *probeSource) change() {
	i := p.random.IntN(len(probedServers))
	p.failing[i].Store(!p.failing[i].Load())
	p.note("  %s fails its probe: %t", probedServers[i], p.failing[i].Load())
}

// remember has nothing to do, since no cluster stores how the hosts are.
func (*probeSource) remember(*cluster) func() { return func() {} }

func (p *probeSource) want() map[cache.ObjectName]service {
	slice := lab.Slice(p.service, "", probedServers[:]...)
	for i := range slice.Endpoints {
		// If both fail, both stay ready.
		slice.Endpoints[i].Conditions.Ready = new(!p.failing[i].Load() || p.failing[1-i].Load())
	}
	svc := p.attachedTo("external", "probed")
	svc.Endpoints = endpointsOf(slice)
	return map[cache.ObjectName]service{cache.MetaObjectToName(p.service): svc}
}
