package chaos

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
)

const (
	splitTag        = "split"
	surrogatePrefix = "surrogatesvc.nect.com/"
)

// surrogateSource is origins in west whose canaries fail and recover. It writes
// the canaries' slices, as Kubernetes would.
type surrogateSource struct {
	*world
	origins []*origin
}

type origin struct {
	name     string
	service  *corev1.Service // nil while deleted
	canaries *discoveryv1.EndpointSlice
	life     int
}

func newSurrogateSource(w *world) *surrogateSource {
	s := &surrogateSource{world: w}
	for i := range 3 {
		o := &origin{name: fmt.Sprint("split", i)}
		s.origins = append(s.origins, o)
		s.create(o)
		s.setReady(o, true)
	}
	return s
}

func (*surrogateSource) args() []string {
	return []string{
		"--controllers=surrogate", "--surrogate-tag=" + splitTag, "--surrogate-label=track",
		"--surrogate-suffixes=canary", "--surrogate-recover-after=200ms",
	}
}

func (s *surrogateSource) create(o *origin) {
	o.service = s.saveService(s.west,
		lab.Service(s.ns, o.name, lab.WithSelector("app", o.name), lab.WithLabel(splitTag, "true")))
	o.life++
}

func (s *surrogateSource) setReady(o *origin, ready bool) {
	s.note("  the canary of %s is ready: %t", o.name, ready)
	o.canaries = s.refill(s.west, lab.Service(s.ns, o.name+"-canary"), o.canaries, ready)
}

func (s *surrogateSource) change() {
	switch o, roll := pick(s.random, s.origins), s.random.IntN(8); {
	case o.service == nil:
		s.note("  create %s", o.name)
		s.create(o)
	case roll == 0:
		s.note("  delete %s", o.name)
		s.removeService(s.west, o.service)
		o.service = nil
	case roll < 3:
		s.note("  change the port of %s", o.name)
		o.service = s.saveService(s.west, o.service, lab.WithPorts(lab.TCP("http", 1+s.random.Int32N(1000), 8080)))
	default:
		s.setReady(o, !meta.IsReady(o.canaries.Endpoints[0]))
	}
}

func (s *surrogateSource) remember(c *cluster) func() {
	return undoIf(c == s.west, &s.origins, cloneEach(s.origins, func(o *origin) { o.service = o.service.DeepCopy() }))
}

func (s *surrogateSource) want() map[cache.ObjectName]service {
	want := map[cache.ObjectName]service{}
	for _, o := range s.origins {
		if o.service != nil {
			s.addSurrogates(want, o.service, o.life, meta.IsReady(o.canaries.Endpoints[0]))
		}
	}
	return want
}

func (w *world) addSurrogates(want map[cache.ObjectName]service, origin *corev1.Service, life int, ready bool) {
	name := origin.Name + "-canary"
	strict := w.local("surrogate", origin.Name, life)
	strict.Ports = describe(origin).Ports
	strict.Selector = labels.Merge(origin.Spec.Selector, labels.Set{"track": "canary"})
	strict.Labels = labels.Merge(origin.Labels, labels.Set{
		surrogatePrefix + "origin": origin.Name, surrogatePrefix + "label": "track",
		surrogatePrefix + "value": "canary",
	})
	delete(strict.Labels, meta.LabelExport)
	twin := strict
	twin.Labels = labels.Merge(strict.Labels, labels.Set{surrogatePrefix + "fallback-for": name})
	if !ready {
		twin.Selector = origin.Spec.Selector
	}
	want[cache.NewObjectName(w.ns, name)], want[cache.NewObjectName(w.ns, name+"-fb")] = strict, twin
}
