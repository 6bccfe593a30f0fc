package chaos

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
)

// exposeSource is annotated Deployments in west, and one Service whose
// endpoints must be copied.
type exposeSource struct {
	*world
	workloads []*workload
	legacy    *corev1.Service
	slice     *discoveryv1.EndpointSlice
}

type workload struct {
	*appsv1.Deployment
	// port is 0 while it is not exposed.
	port int32
	life int
}

func newExposeSource(w *world) *exposeSource {
	e := &exposeSource{world: w}
	for _, name := range []string{"app0", "app1", contested} {
		pods := map[string]string{"app": name}
		load := &workload{
			Deployment: &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DeploymentSpec{
				Selector: &metav1.LabelSelector{MatchLabels: pods},
				Template: corev1.PodTemplateSpec{
					ObjectMeta: metav1.ObjectMeta{Labels: pods},
					Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
				},
			}},
		}
		e.workloads = append(e.workloads, load)
		e.annotate(load, 80)
	}
	e.legacy = w.saveService(w.west, lab.Service(w.ns, "legacy", lab.WithAnnotation(meta.Prefix+"expose", "tcp")))
	e.slice = w.refill(w.west, e.legacy, nil, true)
	return e
}

// args turn on Skupper's annotations because those, unlike ours, get copied.
func (*exposeSource) args() []string { return []string{"--controllers=expose", "--expose-skupper"} }

func (e *exposeSource) annotate(load *workload, number int32) {
	e.note("  expose %s on port %d, where 0 ends that", load.Name, number)
	load.port = number
	load.Annotations = map[string]string{meta.Prefix + "expose": "tcp", meta.Prefix + "port": fmt.Sprint(number)}
	if number == 0 {
		load.Annotations = nil
		load.life++
	}
	load.Deployment = save(e.world, e.west.up().Client.AppsV1().Deployments(e.ns), load.Deployment)
}

func (e *exposeSource) change() {
	switch load, roll := pick(e.random, e.workloads), e.random.IntN(8); roll {
	case 0:
		e.note("  delete the definitions")
		e.checkHarm(e.west.up().Client.CoreV1().ConfigMaps(e.ns).
			Delete(e.t.Context(), "skupper-services", metav1.DeleteOptions{}))
	case 1, 2:
		e.note("  scale %s", e.legacy.Name)
		e.slice = e.refill(e.west, e.legacy, e.slice, e.random.IntN(4) > 0)
	case 3, 4:
		e.annotate(load, 0)
	default:
		e.annotate(load, 1+e.random.Int32N(1000))
	}
}

func (e *exposeSource) remember(c *cluster) func() {
	was := *e
	was.workloads = cloneEach(e.workloads, func(load *workload) { load.Deployment = load.DeepCopy() })
	return undoIf(c == e.west, e, was)
}

func (e *exposeSource) want() map[cache.ObjectName]service {
	copied, from := e.exposed(e.legacy.Name, 0, 80, nil), e.slice.Endpoints[0]
	copied.Endpoints = []string{
		endpoint(from.Addresses[0], meta.IsReady(from), port("port-80", lab.TargetPort, corev1.ProtocolTCP)),
	}
	want := map[cache.ObjectName]service{cache.NewObjectName(e.ns, e.legacy.Name+"-exposed"): copied}
	for _, load := range e.workloads {
		if load.port != 0 {
			want[cache.NewObjectName(e.ns, load.Name)] = e.exposed(load.Name, load.life, load.port,
				load.Spec.Selector.MatchLabels)
		}
	}
	return want
}

func (w *world) exposed(address string, life int, number int32, selector map[string]string) service {
	svc := w.local("expose", address, life)
	svc.Labels, svc.Selector = map[string]string{meta.LabelExport: "true"}, selector
	svc.Ports = []string{port(fmt.Sprint("port-", number), number, corev1.ProtocolTCP)}
	return svc
}
