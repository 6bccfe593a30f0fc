package chaos

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
)

const (
	exportCount = 16
	// The first few exports are never removed, so that faults always find a victim.
	lastingExports = 6
	slicesEach     = 2
)

// plainInSouth are the Services that south always exports. East has the first name too.
var plainInSouth = []string{"web2", "visitor"}

// mirrorSource is a set of Services in east that come, change and go.
type mirrorSource struct {
	*world
	exports []*export
	// inSouth is what a remote has instead, while it leads there.
	inSouth []*export
	// taken are the names that foreign Services have.
	taken map[string]bool
}

type export struct {
	name     string
	lasting  bool
	service  *corev1.Service // nil while deleted
	exported bool
	slices   [slicesEach]*discoveryv1.EndpointSlice
	life     int
}

func newMirrorSource(w *world) *mirrorSource {
	m := &mirrorSource{world: w, taken: map[string]bool{"web0-east": true, "web1-north": true}}
	west := w.west.up()
	plain := west.CreateService(w.ns, "web0-east")
	west.SetAddresses(plain, "192.0.2.7")
	w.addForeign(plain)
	w.addForeign(&west.Slices(w.ns, plain.Name)[0])
	w.addForeign(west.CreateService(w.ns, "web1-north", // as another installation would make it
		lab.WithLabel(meta.LabelManagedBy, meta.ManagedBy), lab.WithLabel(meta.LabelInstance, "other"),
		lab.WithLabel(meta.LabelController, "mirror"), lab.WithLabel(meta.LabelSource, "north"),
		lab.WithAnnotation(meta.AnnotationOrigin, "north/"+w.ns+"/web1")))

	for i := range exportCount {
		e := &export{name: fmt.Sprint("web", i), lasting: i < lastingExports}
		m.exports = append(m.exports, e)
		m.create(e)
	}
	for _, name := range plainInSouth {
		e := &export{
			name: name, exported: true,
			service: w.south.CreateService(w.ns, name, lab.WithLabel(meta.LabelExport, "true")),
		}
		e.slices[0] = lab.Slice(e.service, name, w.newAddress())
		w.south.PutSlice(e.slices[0].DeepCopy())
		m.inSouth = append(m.inSouth, e)
	}
	return m
}

func (*mirrorSource) args() []string { return []string{"--controllers=mirror"} }

func (m *mirrorSource) change() {
	e, east := pick(m.random, m.exports), m.east.up()
	switch roll := m.random.IntN(10); {
	case e.service == nil:
		m.note("  create %s", e.name)
		m.create(e)
	case !e.exported:
		m.note("  export %s", e.name)
		m.putSlice(e, 0)
		east.EditService(m.ns, e.name, lab.WithLabel(meta.LabelExport, "true"))
		e.exported, e.life = true, e.life+1
	case roll == 0 && !e.lasting:
		m.note("  unexport %s", e.name)
		east.EditService(m.ns, e.name, lab.WithoutLabel(meta.LabelExport))
		e.exported = false
	case roll == 1 && !e.lasting:
		m.note("  delete %s", e.name)
		east.DeleteService(m.ns, e.name)
		for i := range e.slices {
			m.dropSlice(e, i)
		}
		e.service, e.exported = nil, false
	case roll == 2:
		m.note("  change the ports of %s", e.name)
		ports := m.newPorts()
		east.EditService(m.ns, e.name, ports)
		ports(e.service)
		m.putSlice(e, 0)
	case roll == 3:
		m.note("  drop a slice of %s", e.name)
		m.dropSlice(e, m.random.IntN(slicesEach))
	default:
		m.note("  scale %s", e.name)
		m.putSlice(e, m.random.IntN(slicesEach))
	}
}

func (m *mirrorSource) create(e *export) {
	edits := []lab.ServiceEdit{lab.WithLabel(meta.LabelExport, "true"), m.newPorts()}
	if m.random.IntN(4) == 0 {
		edits = append(edits, lab.Headless)
	}
	e.service, e.exported, e.life = m.east.up().CreateService(m.ns, e.name, edits...), true, e.life+1
	m.putSlice(e, 0)
}

func (m *mirrorSource) newPorts() lab.ServiceEdit {
	number := 1 + m.random.Int32N(1000)
	ports := []corev1.ServicePort{lab.TCP("tcp", number, 8000+number), lab.UDP("udp", number, 9000+number)}
	return lab.WithPorts(ports[:1+m.random.IntN(2)]...)
}

func (m *mirrorSource) putSlice(e *export, i int) {
	addresses := make([]string, 1+m.random.IntN(3))
	for n := range addresses {
		addresses[n] = m.newAddress()
	}
	e.slices[i] = lab.Slice(e.service, fmt.Sprint(e.name, "-", i), addresses...)
	e.slices[i].Endpoints[0].Conditions.Ready = new(m.random.IntN(4) > 0)
	m.east.up().PutSlice(e.slices[i].DeepCopy())
}

func (m *mirrorSource) dropSlice(e *export, i int) {
	if e.slices[i] != nil {
		m.east.up().DeleteSlice(m.ns, e.slices[i].Name)
		e.slices[i] = nil
	}
}

func (m *mirrorSource) remember(c *cluster) func() {
	return undoIf(c == m.east, &m.exports, cloneEach(m.exports, func(e *export) { e.service = e.service.DeepCopy() }))
}

func (m *mirrorSource) want() map[cache.ObjectName]service {
	want := map[cache.ObjectName]service{}
	for _, remote := range remotes {
		exports := m.exports
		if m.remoteLinks[remote].Redirected() {
			exports = m.inSouth
		}
		for _, e := range exports {
			name := e.name + "-" + remote
			if !e.exported || m.taken[name] {
				continue
			}
			svc := describe(e.service)
			svc.Controller, svc.Origin, svc.life = "mirror", remote+"/"+m.ns+"/"+e.name, e.life
			svc.Labels = map[string]string{meta.LabelMirrored: "true", meta.LabelMirrorPrefix: remote}
			for _, slice := range e.slices {
				if slice != nil {
					svc.Endpoints = append(svc.Endpoints, endpointsOf(slice)...)
				}
			}
			want[cache.NewObjectName(m.ns, name)] = svc
		}
	}
	return want
}
