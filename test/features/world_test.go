package features

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	k8stesting "k8s.io/client-go/testing"
	"pgregory.net/rapid"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/backends"
	"github.com/svcbridge/svcbridge/controller/clusterset"
	"github.com/svcbridge/svcbridge/controller/clusterset/planner"
	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/controller/mirror"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
	"github.com/svcbridge/svcbridge/test/fakeapi"
	"github.com/svcbridge/svcbridge/test/fakeapi/daemon"
)

// This file draws three clusters, and the steps that change them. The daemon runs in west.

// world is the clusters, the daemon, and all faults between them.
type world struct {
	t        *rapid.T
	west     *cluster
	clusters []*cluster
	daemon   *daemon.Daemon

	// large is true if each cluster's first slice is large.
	large bool
	// alike is true for a large world in which nothing keeps a controller from the incremental path at first.
	alike         bool
	endpointLimit int
	probes        bool
	// weights are those of the Service with backends, by the backend's name.
	weights map[string]string

	// mu protects what the daemon reads: these fields, and a cluster's away and pathLost.
	mu sync.Mutex
	// failing has the addresses that fail their probes.
	failing sets.Set[string]
	refusal refusal
	writes  int
}

// refusal is a policy that denies some writes. The zero value denies none.
type refusal struct {
	service string
	// cluster is the one whose slices are denied, or "" if the Service itself is.
	cluster string
}

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

func drawWorld(t *rapid.T) *world {
	w := &world{t: t, failing: sets.New[string](), large: pick(t, "large", false, false, true)}
	// Most large worlds have only features that allow the incremental path, or it would hardly be used.
	plain := w.large && pick(t, "plain", true, true, false)
	w.alike = plain && rapid.Bool().Draw(t, "alike")
	switch {
	case w.alike:
		w.endpointLimit = 100_000
	case w.large:
		w.endpointLimit = pick(t, "large endpoint limit", 100_000, 100_000, largeSlice+6)
	default:
		w.endpointLimit = pick(t, "endpoint limit", 100_000, 100_000, 6)
	}
	w.probes = !plain && rapid.Bool().Draw(t, "probes")
	for i, name := range []string{"west", "east", "north"} {
		c := &cluster{
			name: name, number: 1 + i, server: fakeapi.New(), mode: remotes.Pods, annotations: map[string]string{},
		}
		if i > 0 && w.alike {
			c.families, c.ports = w.clusters[0].families, w.clusters[0].ports
		} else {
			c.families = pick(t, "families", []discoveryv1.AddressType{ipv4, ipv6}, []discoveryv1.AddressType{ipv4})
			c.ports = pick(t, "ports", []string{"http", "admin"}, []string{"http"})
		}
		c.joins = w.alike || pick(t, "joins", true, true, true, false)
		if i > 0 && !plain {
			c.mode = pick(t, "mode", remotes.Pods, remotes.Pods, remotes.External, remotes.NodePort)
			c.limitsRanges = pick(t, "ranges", false, false, true)
			c.trust = pick(t, "trust", remotes.FullTrust, remotes.FullTrust, remotes.FullTrust, remotes.EndpointsOnly)
		}
		w.clusters = append(w.clusters, c)
		for index := range c.slices {
			w.drawSlice(c, index)
		}
		w.drawEntrances(c)
	}
	w.west = w.clusters[0]
	w.check(w.west.server.Put(fakeapi.Namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	if w.probes {
		w.west.annotations[probe.Annotation] = "tcp:http"
	}
	w.drawOrder()
	w.drawWeights()
	if !plain {
		w.drawInPlace()
		// A refusal matters most while the slices are still to be made, and a step seldom comes that early.
		w.refusal = pick(t, "first refusal", refusal{}, refusal{}, refusal{}, refusal{},
			refusal{"web-global", "west"}, refusal{"web-global", "east"})
	}
	return w
}

func (w *world) check(err error) {
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) drawSlice(c *cluster, index int) {
	// A slice's family can't change, and the second one has the cluster's last.
	slice := podSlice{
		family: c.families[index%len(c.families)],
		ports:  pick(w.t, "slice ports", c.ports, c.ports, c.ports[:1], c.ports[len(c.ports)-1:]),
	}
	size := rapid.IntRange(0, 3).Draw(w.t, "pods")
	if w.large && index == 0 {
		size = largeSlice
	}
	for n := range size {
		slice.pods = append(slice.pods, pod{
			c.address(slice.family, index, 1+n), n > 3 || pick(w.t, "ready", true, true, false),
		})
	}
	if !w.large && size == 1 && slice.family == ipv4 && c.number > 1 && pick(w.t, "invalid", false, false, true) {
		slice.pods[0].address = "127.0.0.1"
	}
	c.slices[index] = slice
	w.check(c.putSlice(index))
}

func (w *world) drawEntrances(c *cluster) {
	c.loadBalancer = pick(w.t, "load balancer", c.address(ipv4, loadBalancerGroup, 1),
		c.address(ipv4, loadBalancerGroup, 3), "0.0.0.0", "")
	c.nodes = pick(w.t, "nodes", 1, maxNodes, 0)
	w.check(errors.Join(c.putNodes(), c.putService()))
}

func (w *world) drawOrder() {
	w.west.annotations[planner.AnnotationFailover] = pick(w.t, "order", planner.LocalFirst, "east,west,north",
		"north,*", "east,north", "")
	// With a higher min-ready, a standby that serves one port or family needs whole plans.
	if !w.alike || w.daemon != nil {
		w.west.annotations[planner.AnnotationMinReady] = pick(w.t, "min-ready", "1", "1", "3")
	}
	w.check(w.west.putService())
}

func (w *world) drawInPlace() {
	delete(w.west.annotations, planner.AnnotationInPlace)
	if mode := pick(w.t, "in place", "standby", "active", ""); mode != "" {
		w.west.annotations[planner.AnnotationInPlace] = mode
	}
	w.check(w.west.putService())
}

func (w *world) cluster(name string) *cluster {
	return w.clusters[slices.IndexFunc(w.clusters, func(c *cluster) bool { return c.name == name })]
}

// start runs the daemon. The results of probes and path checks come from the model, so nothing is dialled.
func (w *world) start() {
	var linked []remotes.Remote
	for _, c := range w.clusters[1:] {
		c.server.Intercept = func(k8stesting.Action) error { return w.failIfAway(c) }
		linked = append(linked, remotes.Remote{
			Name: c.name, Connection: &remotes.Connection{Config: c.server.Config(c.name)},
			Options: remotes.Options{
				Addresses: c.mode, NodeAddress: corev1.NodeInternalIP, AllowedCIDRs: c.allowedCIDRs(), Trust: c.trust,
			},
		})
	}
	w.west.server.Intercept = w.admit
	controllers := []controller.Definition{mirror.New(), clusterset.New(), backends.New()}
	for i, c := range controllers {
		controllers[i].Setup = func(m *controller.Manager, s *config.Settings) error {
			m.Caches.Probes, m.Caches.Paths = w.probeResult, w.pathState
			return c.Setup(m, s)
		}
	}
	var err error
	w.daemon, err = daemon.Start(w.west.server, linked, controllers,
		"--cluster-name=west", fmt.Sprint("--max-endpoints-per-source=", w.endpointLimit))
	w.check(err)
}

func (w *world) probeResult(target probe.Target) probe.Result {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failing.Has(target.Address.Addr().String()) {
		return probe.Result{Streak: -3}
	}
	return probe.Result{Streak: 3}
}

func (w *world) pathState(remote string) probe.PathState {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cluster(remote).pathLost {
		return probe.PathLost
	}
	return probe.PathAnswers
}

var errAway = apierrors.NewInternalError(errors.New("the server is away"))

func (w *world) failIfAway(c *cluster) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if c.away {
		return errAway
	}
	return nil
}

// admit applies the refusal to a request in west, and counts the writes that it lets through.
func (w *world) admit(action k8stesting.Action) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var written fakeapi.Object
	switch action := action.(type) {
	case k8stesting.DeleteAction:
		if action.GetVerb() == "delete" {
			written = w.west.server.Find(action.GetResource(), namespace, action.GetName())
		}
	case k8stesting.CreateAction: // An update has the same methods.
		written = action.GetObject().(fakeapi.Object)
	}
	if written == nil {
		return nil
	}
	affected := refusal{service: written.GetName()}
	if slice, ok := written.(*discoveryv1.EndpointSlice); ok {
		affected = refusal{meta.ServiceOf(slice).Name, sourceOf(slice)}
	}
	if affected == w.refusal {
		return apierrors.NewForbidden(action.GetResource().GroupResource(), written.GetName(),
			errors.New("a policy denies it"))
	}
	w.writes++
	if w.writes > maxWrites {
		return apierrors.NewInternalError(errors.New("the test has ended a loop of writes"))
	}
	return nil
}

// maxWrites is far more than one step needs, and fits into the buffer of a watch. The fake clock stands
// still during a loop of writes, so only a count can end one.
const maxWrites = 90

// settle lets the daemon finish what a change has begun.
func (w *world) settle() {
	daemon.Run(settleTime)
	var writes int
	w.locked(func() { writes = w.writes })
	if writes > maxWrites {
		w.t.Fatalf("the daemon has made over %d writes for one change", maxWrites)
	}
}

// sourceOf returns the cluster that a slice's endpoints are in.
func sourceOf(slice *discoveryv1.EndpointSlice) string {
	for _, label := range []string{meta.LabelSourceCluster, meta.LabelSource} {
		if name := slice.Labels[label]; name != "" {
			return name
		}
	}
	return "west"
}

// locked makes a change that the daemon reads.
func (w *world) locked(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// steps has each way in which the world can change. Its argument is a cluster that is not away.
var steps = map[string]func(*world, *cluster){
	"readiness": func(w *world, c *cluster) {
		index := rapid.IntRange(0, len(c.slices)-1).Draw(w.t, "slice")
		if pods := c.slices[index].pods; len(pods) > 0 {
			changed := &pods[rapid.IntRange(0, min(len(pods), 4)-1).Draw(w.t, "pod")]
			changed.ready = !changed.ready
			w.check(c.putSlice(index))
		}
	},
	"all Pods fail": func(w *world, c *cluster) {
		for index, slice := range c.slices {
			for n := range slice.pods {
				slice.pods[n].ready = false
			}
			w.check(c.putSlice(index))
		}
	},
	"slice":     func(w *world, c *cluster) { w.drawSlice(c, rapid.IntRange(0, len(c.slices)-1).Draw(w.t, "slice")) },
	"entrances": (*world).drawEntrances,
	"order":     func(w *world, _ *cluster) { w.drawOrder() },
	"in place":  func(w *world, _ *cluster) { w.drawInPlace() },
	"weights":   func(w *world, _ *cluster) { w.drawWeights() },
	"join": func(w *world, c *cluster) {
		c.joins, c.held = !c.joins || c.held, false
		w.check(c.putService())
	},
	"hold": func(w *world, c *cluster) {
		if !c.joins || c == w.west {
			return
		}
		c.held, c.server.Late = true, true
		w.check(c.putService())
		c.server.DropPending()
		c.server.FailWatches(fakeapi.Services, apierrors.NewResourceExpired("it is too old"))
	},
	"drain": func(w *world, c *cluster) {
		c.drain = pick(w.t, "drain", "web", meta.DrainMarker, "")
		w.check(errors.Join(c.putService(), c.putDrainMarker()))
	},
	"path": func(w *world, c *cluster) {
		w.locked(func() { c.pathLost = !c.pathLost && c != w.west })
		w.daemon.Requeue()
	},
	"overlap": func(w *world, c *cluster) {
		if c == w.west {
			return
		}
		family := pick(w.t, "family", c.families...)
		c.overlap = pick(w.t, "overlap", c.address(family, 0, 1), c.address(family, 1, 1),
			c.address(ipv4, loadBalancerGroup, 1), c.address(family, nodeGroup, 1), "")
		w.check(w.west.putOverlap(c))
		// The slices must follow unasked. An address that is in none is reported only by the next plan.
		w.settle()
		if writes := w.planWhole(); writes > 0 {
			w.t.Fatalf("whole plans have made %d writes after the overlap with %s changed", writes, c.name)
		}
	},
	"probes": func(w *world, c *cluster) {
		for _, o := range c.offers()[:min(4, len(c.offers()))] {
			// The daemon can't take a user's own Pods out.
			fails := w.probes && c != w.west && rapid.Bool().Draw(w.t, "fails")
			w.locked(func() {
				w.failing.Delete(o.address)
				if fails {
					w.failing.Insert(o.address)
				}
			})
		}
		w.daemon.Requeue()
	},
	"refusal": func(w *world, c *cluster) {
		next := pick(w.t, "refusal", refusal{}, refusal{service: "web-global"}, refusal{"web-global", c.name},
			refusal{"web", c.name}, refusal{splitService, c.name})
		w.locked(func() { w.refusal = next })
	},
	"merged Service is deleted": func(w *world, _ *cluster) {
		// Nothing could bring back the endpoints of a cluster that can't be read.
		if slices.ContainsFunc(w.clusters, (*cluster).isFrozen) {
			return
		}
		owned := w.slicesOf("web-global")
		w.check(w.west.server.Remove(fakeapi.Services, namespace, "web-global"))
		// The garbage collector deletes the slices, unless the user has asked for --cascade=orphan.
		if rapid.Bool().Draw(w.t, "cascade") {
			for _, slice := range owned {
				w.check(w.west.server.Remove(fakeapi.EndpointSlices, namespace, slice.Name))
			}
		}
	},
	"outage": func(w *world, c *cluster) {
		if c != w.west {
			w.locked(func() { c.away = true })
			c.server.FailWatches(fakeapi.Services, errAway)
		}
	},
	"restart": func(w *world, _ *cluster) {
		w.daemon.Stop()
		// A new daemon has not seen a cluster leave, so it holds the slices that the last one could not remove.
		for _, slice := range slices.Concat(w.slicesOf("web-global"), w.slicesOf("web")) {
			c := w.cluster(sourceOf(&slice))
			// Slices also stay while those of the cluster that replaces them are refused.
			isStuck := c.away || w.refusal.service == meta.ServiceOf(&slice).Name && w.refusal.cluster != ""
			if !c.joins && isStuck && slice.Labels[meta.LabelSourceCluster] != "" {
				c.joins, c.held = true, true
			}
		}
		w.start()
	},
}

// slicesOf returns the slices of a Service in west.
func (w *world) slicesOf(service string) []discoveryv1.EndpointSlice {
	return slices.DeleteFunc(w.west.server.Slices(namespace), func(slice discoveryv1.EndpointSlice) bool {
		return meta.ServiceOf(&slice).Name != service
	})
}

// isFrozen reports whether the daemon keeps what it last wrote for the cluster.
func (c *cluster) isFrozen() bool { return c.away || c.held }

func (w *world) step() {
	c := w.cluster(pick(w.t, "cluster", "east", "north", "west"))
	if c.away {
		w.locked(func() { c.away = false })
		return
	}
	names := slices.Sorted(maps.Keys(steps))
	if w.large {
		names = append(names, slices.Repeat([]string{"readiness"}, len(names))...)
	}
	steps[pick(w.t, "step", names...)](w, c)
}
