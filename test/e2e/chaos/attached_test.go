package chaos

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
)

// attachedTo starts the model of a user's Service that has our slices. The Service itself
// is foreign, so the snapshot has only the slices.
func (w *world) attachedTo(controller, name string) service {
	svc := w.local(controller, name, 0)
	svc.Attached = true
	return svc
}

// externalSource is a Service whose hosts, and whose host's addresses, change.
type externalSource struct {
	*world
	resolved string
	input    externalInput
}

// externalInput is the part that is stored in west.
type externalInput struct {
	service *corev1.Service
	// literal is the annotation's address, or "" without the annotation.
	literal string
}

const externalHost = "db.example"

func newExternalSource(w *world) *externalSource {
	e := &externalSource{world: w, resolved: w.newAddress()}
	e.dns.Set(externalHost, e.resolved)
	e.input.service = w.saveService(w.west, lab.Service(w.ns, "hosts"))
	e.annotate(w.newAddress())
	return e
}

func (e *externalSource) args() []string {
	return []string{"--controllers=external"}
}

func (e *externalSource) change() {
	switch e.random.IntN(5) {
	case 0:
		e.note("  remove the hosts")
		e.annotate("")
	case 1, 2:
		e.note("  change the hosts")
		e.annotate(e.newAddress())
	default:
		e.note("  change the DNS answer")
		e.resolved = e.newAddress()
		e.dns.Set(externalHost, e.resolved)
	}
}

func (e *externalSource) annotate(literal string) {
	svc := e.input.service.DeepCopy()
	svc.Annotations = nil
	if literal != "" {
		svc.Annotations = map[string]string{meta.Prefix + "hosts": externalHost + "," + literal}
	}
	e.input = externalInput{e.saveService(e.west, svc), literal}
}

func (e *externalSource) remember(c *cluster) func() { return undoIf(c == e.west, &e.input, e.input) }

func (e *externalSource) want() map[cache.ObjectName]service {
	if e.input.literal == "" {
		return nil
	}
	svc := e.attachedTo("external", "hosts")
	svc.Endpoints = endpointsOf(lab.Slice(e.input.service, "", e.resolved, e.input.literal))
	return map[cache.ObjectName]service{cache.NewObjectName(e.ns, "hosts"): svc}
}

// inPlaceSource is a Service in west that takes east's endpoints, and that east may drain.
type inPlaceSource struct {
	*world
	home, away member
}

const annotationInPlace = meta.Prefix + "remote-endpoints"

func newInPlaceSource(w *world) *inPlaceSource {
	s := &inPlaceSource{world: w, home: member{cluster: w.west}, away: member{cluster: w.east}}
	s.home.service = w.saveService(w.west,
		lab.Service(w.ns, "inplace", lab.WithAnnotation(annotationInPlace, "standby")))
	s.away.service = w.saveService(w.east, lab.Service(w.ns, "inplace", lab.WithLabel(joinLabel, "true")))
	for _, m := range []*member{&s.home, &s.away} {
		m.slice = w.refill(m.cluster, m.service, nil, true)
	}
	return s
}

func (*inPlaceSource) args() []string { return nil }

func (s *inPlaceSource) change() {
	switch s.random.IntN(4) {
	case 0:
		mode := pick(s.random, []string{"standby", "active"})
		s.note("  inplace is %s", mode)
		s.home.service = s.saveService(s.west, s.home.service, lab.WithAnnotation(annotationInPlace, mode))
	case 1:
		drained := fmt.Sprint(s.random.IntN(2) == 0)
		s.note("  inplace is drained: %s", drained)
		s.away.service = s.saveService(s.east, s.away.service, lab.WithAnnotation(meta.AnnotationDrain, drained))
	case 2:
		s.note("  scale inplace in west")
		s.home.slice = s.refill(s.west, s.home.service, s.home.slice, s.random.IntN(2) == 0)
	default:
		s.note("  scale inplace in east")
		s.away.slice = s.refill(s.east, s.away.service, s.away.slice, true)
	}
}

func (s *inPlaceSource) remember(c *cluster) func() {
	if c == s.west {
		return undoIf(true, &s.home, s.home.clone())
	}
	return undoIf(true, &s.away, s.away.clone())
}

func (s *inPlaceSource) want() map[cache.ObjectName]service {
	remotes := len(s.remotesToEast())
	if remotes == 0 {
		return nil
	}
	drained, _ := meta.IsDrained(s.away.service)
	added := s.away.slice.DeepCopy()
	added.Endpoints[0].Conditions.Ready = new(!meta.IsReady(s.home.slice.Endpoints[0]) ||
		!drained && s.home.service.Annotations[annotationInPlace] == "active")
	attached := s.attachedTo("clusterset", "inplace")
	attached.Endpoints = slices.Repeat(endpointsOf(added), remotes)
	return map[cache.ObjectName]service{
		cache.NewObjectName(s.ns, "inplace"): attached,
		// East has the merged Service's only endpoints, so no drain takes them.
		cache.NewObjectName(s.ns, "inplace-global"): s.merged(s.away.service, 0,
			slices.Repeat([]*discoveryv1.EndpointSlice{s.away.slice}, remotes)...),
	}
}
