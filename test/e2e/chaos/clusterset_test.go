package chaos

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// joinLabel is not one of svcbridge's own keys, which are never copied.
const joinLabel = "global"

// clustersetSource is Services in both clusters that join and leave their sets.
type clustersetSource struct {
	*world
	sets []*set
}

type set struct {
	name                 string
	byExport, localFirst bool
	home, away           member
	life                 int
}

type member struct {
	cluster *cluster
	service *corev1.Service
	slice   *discoveryv1.EndpointSlice
	joined  bool
	// toggled is the round in which it last joined or left.
	toggled int
}

func (m member) clone() member {
	m.service = m.service.DeepCopy()
	return m
}

func newClustersetSource(w *world) *clustersetSource {
	c := &clustersetSource{world: w}
	for i := range 4 {
		s := &set{
			name: fmt.Sprint("set", i), byExport: i%2 == 1, localFirst: i >= 2, home: member{cluster: w.west},
			away: member{cluster: w.east},
		}
		c.sets = append(c.sets, s)
		for _, m := range []*member{&s.home, &s.away} {
			svc := lab.Service(w.ns, s.name)
			if s.localFirst {
				lab.WithAnnotation(meta.Prefix+"failover", "local-first")(svc)
			}
			m.service = w.saveService(m.cluster, svc)
			m.slice = w.refill(m.cluster, m.service, nil, true)
			c.toggle(s, m)
		}
	}
	return c
}

func (*clustersetSource) args() []string {
	return []string{
		"--controllers=clusterset", "--cluster-name=west", "--global-selector=" + joinLabel + "=true",
		"--failback-after=200ms",
	}
}

func (c *clustersetSource) change() {
	s := pick(c.random, c.sets)
	m := pick(c.random, []*member{&s.home, &s.away})
	if !m.joined || c.random.IntN(3) == 0 {
		c.note("  %s of %s joins: %t", s.name, m.cluster.c.Name, !m.joined)
		c.toggle(s, m)
		return
	}
	c.note("  scale %s of %s", s.name, m.cluster.c.Name)
	m.slice = c.refill(m.cluster, m.service, m.slice, c.random.IntN(3) > 0)
}

func (c *clustersetSource) toggle(s *set, m *member) {
	m.joined = !m.joined
	switch {
	case !s.byExport:
		m.service = c.saveService(m.cluster, m.service, lab.WithLabel(joinLabel, fmt.Sprint(m.joined)))
	case m.joined:
		lab.Check(c.t, rig.Export(c.t.Context(), m.cluster.up().Cluster, c.ns, s.name, mcs.ServiceExportSpec{}))
	default:
		lab.Check(c.t,
			rig.MCS(m.cluster.up().Cluster).ServiceExports(c.ns).Delete(c.t.Context(), s.name, metav1.DeleteOptions{}))
	}
	m.toggled = c.round
	// The daemon may see one cluster leave before it sees that the other has joined.
	anchors := func(m member) bool { return m.joined && m.toggled < c.round }
	if !m.joined && !anchors(s.home) && !anchors(s.away) {
		s.life++
	}
}

func (c *clustersetSource) remember(restored *cluster) func() {
	was := map[*member]member{}
	for _, s := range c.sets {
		for _, m := range []*member{&s.home, &s.away} {
			if m.cluster == restored {
				was[m] = m.clone()
			}
		}
	}
	return func() {
		for m, old := range was {
			old.toggled = m.toggled // The daemon may have seen it leave.
			*m = old
		}
	}
}

func (c *clustersetSource) want() map[cache.ObjectName]service {
	want := map[cache.ObjectName]service{}
	for _, s := range c.sets {
		if serving := s.serving(len(c.remotesToEast())); len(serving) > 0 {
			merged := c.merged(s.home.service, s.life, serving...)
			if s.byExport {
				merged.ImportEndpoints = merged.Endpoints
			}
			want[cache.NewObjectName(c.ns, s.name+"-global")] = merged
		}
	}
	return want
}

// serving has east's slice once for each remote that leads there.
func (s *set) serving(remotesToEast int) (serving []*discoveryv1.EndpointSlice) {
	if s.home.joined {
		serving = append(serving, s.home.slice)
	}
	if !s.away.joined || remotesToEast == 0 {
		return serving
	}
	away := s.away.slice
	switch {
	case s.localFirst && meta.CountReady(serving) > 0:
		away = standingBy(away)
	case s.localFirst && meta.IsReady(away.Endpoints[0]):
		serving = nil // Home stands by, and has no ready endpoint to list.
	}
	return append(serving, slices.Repeat([]*discoveryv1.EndpointSlice{away}, remotesToEast)...)
}

// standingBy lists the ready endpoints as not ready, and leaves out the others.
func standingBy(slice *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
	slice = slice.DeepCopy()
	slice.Endpoints = slices.DeleteFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return !meta.IsReady(e) })
	for i := range slice.Endpoints {
		slice.Endpoints[i].Conditions.Ready = new(false)
	}
	return slice
}

func (w *world) merged(member *corev1.Service, life int, serving ...*discoveryv1.EndpointSlice) service {
	svc := w.local("clusterset", member.Name, life)
	svc.Ports = describe(member).Ports
	for _, slice := range serving {
		svc.Endpoints = append(svc.Endpoints, endpointsOf(slice)...)
	}
	return svc
}
