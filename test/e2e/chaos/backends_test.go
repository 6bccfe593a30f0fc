package chaos

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/publisher"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

const (
	annotationBackends = meta.Prefix + "backends"
	// ownBackend is a user's Service in west, and mirroredBackend the mirror of one that east may drain.
	ownBackend, mirroredBackend = "own", "moved-east"
	// maxBackendPods is small enough for the model to try all numbers of endpoints.
	maxBackendPods = 8
)

// backendsSource is Services in west whose weights change. Two of their backends are its own, and the
// others are the output of other sources.
type backendsSource struct {
	*world
	// upstream are the sources whose Services are backends.
	upstream   []source
	surrogates *surrogateSource
	home, away member
	splits     []*split
}

type split struct {
	service *corev1.Service
	// One of the first two backends may always serve, and both exist whenever all is healed. Weights that
	// name only missing Services would be refused, and the outcome would depend on what the daemon saw before.
	backends []string
	// weights is nil without the annotation.
	weights []weight
}

func newBackendsSource(w *world, surrogates *surrogateSource, upstream ...source) *backendsSource {
	b := &backendsSource{
		world: w, upstream: append(upstream, surrogates), surrogates: surrogates,
		home: member{cluster: w.west}, away: member{cluster: w.east},
	}
	b.home.service = w.saveService(w.west, lab.Service(w.ns, ownBackend, lab.WithSelector("app", ownBackend)))
	b.away.service = w.saveService(w.east, lab.Service(w.ns, "moved", lab.WithLabel(meta.LabelExport, "true")))
	b.scale(&b.home)
	b.scale(&b.away)
	b.add("divided0", ownBackend, mirroredBackend)
	b.add("divided1", ownBackend, "hosts", "catalog0", "leased0")
	b.add("divided2", mirroredBackend, "balanced-south", "set1-global", "set2-global", "split0-canary")
	return b
}

// add makes a split Service.
func (b *backendsSource) add(name string, backends ...string) *corev1.Service {
	s := &split{service: lab.Service(b.ns, name), backends: backends}
	b.splits = append(b.splits, s)
	b.annotate(s, b.drawWeights(s))
	return s.service
}

func (*backendsSource) args() []string { return []string{"--controllers=backends"} }

// change makes up to three changes, so that new weights also meet new endpoints in one plan.
func (b *backendsSource) change() {
	for range 1 + b.random.IntN(3) {
		switch s, roll := pick(b.random, b.splits), b.random.IntN(12); {
		case roll == 0 && !isUnderLoad(s.service.Name):
			b.annotate(s, nil)
		case roll < 3:
			drained, _ := meta.IsDrained(b.away.service)
			b.note("  moved is drained: %t", !drained)
			b.away.service = b.saveService(b.east, b.away.service.DeepCopy(),
				lab.WithAnnotation(meta.AnnotationDrain, fmt.Sprint(!drained)))
		case roll < 6:
			b.scale(pick(b.random, []*member{&b.home, &b.away}))
		default:
			b.annotate(s, b.drawWeights(s))
		}
	}
}

func (b *backendsSource) drawWeights(s *split) (weights []weight) {
	for i, backend := range s.backends {
		if i < 2 || b.random.IntN(4) > 0 {
			weights = append(weights, weight{backend, pick(b.random, []int{standby, 0, 0, 1, 10, 50, 50, 90})})
		}
	}
	if weights[0].value == 0 && weights[1].value == 0 {
		weights[b.random.IntN(2)].value = 100
	}
	return weights
}

func (b *backendsSource) annotate(s *split, weights []weight) {
	b.note("  the backends of %s are %v", s.service.Name, weights)
	svc := s.service.DeepCopy()
	svc.Annotations = nil
	if weights != nil {
		texts := make([]string, len(weights))
		for i, w := range weights {
			texts[i] = w.String()
		}
		svc.Annotations = map[string]string{annotationBackends: strings.Join(texts, ", ")}
	}
	s.service, s.weights = b.saveService(b.west, svc), weights
}

// scale keeps some of a backend's Pods, so that the daemon has earlier choices to hold on to.
func (b *backendsSource) scale(m *member) {
	addresses, noneReady := make([]string, 1+b.random.IntN(maxBackendPods)), b.random.IntN(6) == 0
	for i := range addresses {
		addresses[i] = b.newAddress()
		if m.slice != nil && i < len(m.slice.Endpoints) && b.random.IntN(4) > 0 {
			addresses[i] = m.slice.Endpoints[i].Addresses[0]
		}
	}
	slice := lab.Slice(m.service, m.service.Name, addresses...)
	for i := range slice.Endpoints {
		slice.Endpoints[i].Zone = new(fmt.Sprint("zone-", i%3))
		slice.Endpoints[i].Conditions.Ready = new(b.random.IntN(5) > 0 && !noneReady)
	}
	if m.slice != nil {
		slice.ObjectMeta = m.slice.ObjectMeta
	}
	b.note("  scale %s to %v", m.service.Name, endpointsOf(slice))
	m.slice = save(b.world, m.cluster.up().Client.DiscoveryV1().EndpointSlices(b.ns), slice)
	if m.cluster == b.west {
		b.addForeign(m.slice)
	}
}

func (b *backendsSource) remember(c *cluster) func() {
	if c == b.east {
		return undoIf(true, &b.away, b.away)
	}
	home, splits := b.home, cloneEach(b.splits, func(*split) {})
	return func() { b.home, b.splits = home, splits }
}

func (b *backendsSource) want() map[cache.ObjectName]service {
	want := map[cache.ObjectName]service{}
	for _, remote := range b.remotesToEast() {
		want[cache.NewObjectName(b.ns, "moved-"+remote)] = service{
			Controller: "mirror", Origin: remote + "/" + b.ns + "/moved", Ports: describe(b.away.service).Ports,
			Labels:    map[string]string{meta.LabelMirrored: "true", meta.LabelMirrorPrefix: remote},
			Endpoints: endpointsOf(b.away.slice),
		}
	}
	made := maps.Clone(want)
	for _, s := range b.upstream {
		maps.Copy(made, s.want())
	}
	for _, s := range b.splits {
		svc := b.attachedTo("backends", s.service.Name)
		for _, w := range s.weights {
			svc.offers = append(svc.offers, b.offerOf(w, made))
			svc.inputs = append(svc.inputs, b.makerOf(w.backend)...)
		}
		if s.weights != nil {
			want[cache.MetaObjectToName(s.service)] = svc
		}
	}
	return want
}

// offerOf takes a backend's endpoints from the models of the sources, and never from the cluster.
func (b *backendsSource) offerOf(w weight, made map[cache.ObjectName]service) offer {
	svc, exists := made[cache.NewObjectName(b.ns, w.backend)]
	var byUser *discoveryv1.EndpointSlice
	switch w.backend {
	case ownBackend:
		byUser, exists = b.home.slice, true
	case served:
		byUser, exists = b.traffic.home.slice, true
	case "hosts":
		exists = true
	case "split0-canary":
		byUser = b.surrogates.origins[0].canaries
	}
	if byUser != nil && exists {
		svc.Endpoints = endpointsOf(byUser)
	}
	renamed := make([]string, len(svc.Endpoints))
	for i, e := range svc.Endpoints {
		renamed[i] = strings.Replace(e, " default:", " http:", 1) // A registry's only port matches any name.
	}
	drained, _ := meta.IsDrained(b.away.service)
	drained = drained || b.hub.drained
	return offer{weight: w, missing: !exists, drained: drained && w.backend == mirroredBackend, ready: readyOf(renamed)}
}

// makerOf returns a backend's controller and origin, also while that should not exist. A user's own
// Service has none.
func (b *backendsSource) makerOf(backend string) []service {
	name, suffix, _ := strings.Cut(backend, "-")
	switch {
	case suffix == "east" || suffix == "south":
		// The backends controller reads the remote too, for its drains, and has its own health there.
		origin := suffix + "/" + b.ns + "/" + name
		return []service{{Controller: "mirror", Origin: origin}, {Controller: "backends", Origin: origin}}
	case suffix == "global":
		return []service{b.local("clusterset", name, 0)}
	case suffix == "canary":
		return []service{b.local("surrogate", name, 0)}
	case name == "hosts":
		return []service{b.local("external", name, 0)}
	case name == "leased0":
		return []service{b.local("lease", name, 0)}
	case name == "catalog0":
		return []service{{Controller: "consul", Origin: "consul/" + name}}
	}
	return nil
}

// checkShares wants the status of each split Service to say what its slices have. It must also be synced
// unless a backend is missing, since any other state would excuse it from the monitor.
func checkShares(status report.Status, want map[cache.ObjectName]service) (err error) {
	for name, svc := range want {
		if svc.offers == nil {
			continue
		}
		i := slices.IndexFunc(status.Services, func(s report.ServiceStatus) bool {
			return s.Controller == svc.Controller && s.Origin == svc.Origin
		})
		if i < 0 {
			return fmt.Errorf("the status has no row for %s", name)
		}
		row, used := status.Services[i], 0
		for _, backend := range row.Backends {
			used += backend.UsedEndpoints
		}
		if listed := readyOf(svc.Endpoints).Len(); used != listed || len(row.Backends) != len(svc.offers) {
			err = errors.Join(err, fmt.Errorf("%s lists %d of %v, and reports %+v", name, listed, svc.offers, row))
		}
		if slices.ContainsFunc(svc.offers, func(o offer) bool { return o.missing }) {
			err = errors.Join(err, rig.Problem("BackendUnusable")(row))
		} else if row.State != plan.StateSynced {
			err = errors.Join(err, fmt.Errorf("%s has all of its backends, and reports %+v", name, row))
		}
	}
	return err
}

// expectSplitsVerified has a process without the daemon's history plan the split Services, and west's
// records on the hub. Other differences are expected, since some names are contested or taken.
func (w *world) expectSplitsVerified() {
	w.eventually(func() error {
		result := lab.RunSvcbridge(w.t, lab.Command{
			Args: append([]string{"verify", "--output=json"}, w.installation.Args(w.args...)...), Netns: w.netns,
		})
		var found struct {
			Differences []struct{ Controller, Origin, Difference string }
		}
		if err := json.Unmarshal([]byte(result.Stdout), &found); err != nil {
			return fmt.Errorf("verify exited with %d: %s", result.Code, result.Stderr)
		}
		for _, d := range found.Differences {
			if d.Controller == "backends" || d.Controller == publisher.Controller {
				return fmt.Errorf("verify disagrees on %s: %s", d.Origin, d.Difference)
			}
		}
		return nil
	})
}
