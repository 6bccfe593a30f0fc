package backends

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/svcbridge/svcbridge/controller/core/endpoints"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
)

// fixture is the namespace shop of the cluster west, in which the Service web has backends.
type fixture struct {
	web      *corev1.Service
	services map[string]*corev1.Service
	slices   map[string][]*discoveryv1.EndpointSlice
	written  []*discoveryv1.EndpointSlice
	version  int

	drained, lost, failing []string
	hasOVN                 bool
	failures               endpoints.Failures
}

// newFixture has the backends local, with the addresses 10.1.0.x, and the mirrors east and north, with
// 10.2.0.x and 10.3.0.x. Each has as many ready endpoints as its argument says.
func newFixture(local, east, north int, edits ...lab.ServiceEdit) *fixture {
	f := &fixture{services: map[string]*corev1.Service{}, slices: map[string][]*discoveryv1.EndpointSlice{}}
	f.web = f.add("web", nil, edits...)
	f.web.UID = "uid-in-west"
	f.add("local", addresses(1, local), edits...)
	for i, count := range []int{east, north} {
		remote := []string{"east", "north"}[i]
		f.add(remote, addresses(2+i, count), edits...)
		for _, slice := range f.slices[remote] {
			markAsOurs(slice, "mirror", remote)
		}
	}
	return f
}

func addresses(cluster, count int) (list []string) {
	for n := range count {
		list = append(list, fmt.Sprintf("10.%d.%d.%d", cluster, n/250, 1+n%250))
	}
	return list
}

func markAsOurs(slice *discoveryv1.EndpointSlice, controller, source string) {
	slice.Labels = labels.Merge(slice.Labels, labels.Set{
		discoveryv1.LabelManagedBy: meta.SliceManager, meta.LabelController: controller, meta.LabelSource: source,
	})
	slice.Annotations = labels.Merge(slice.Annotations, labels.Set{meta.AnnotationOrigin: source + "/shop/web"})
}

func (f *fixture) add(service string, ready []string, edits ...lab.ServiceEdit) *corev1.Service {
	svc := lab.Service("shop", service, edits...)
	svc.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}
	f.services[service], f.slices[service] = svc, nil
	if len(ready) > 0 {
		f.slices[service] = []*discoveryv1.EndpointSlice{lab.Slice(svc, service, ready...)}
	}
	return svc
}

// endpoints returns those of a backend, to be changed in place.
func (f *fixture) endpoints(backend string) []discoveryv1.Endpoint {
	return f.slices[backend][0].Endpoints
}

// apply plans with some weights, and stores the slices as the writer would.
func (f *fixture) apply(weights string) plan.Plan {
	lab.WithAnnotation(annotationBackends, weights)(f.web)
	return f.replan()
}

func (f *fixture) replan() plan.Plan {
	p := planner{
		clusterName: "west", importers: []string{"mirror", "clusterset"},
		service: func(key plan.Key) *corev1.Service { return f.services[key.Name] },
		slicesOf: func(key plan.Key) ([]*discoveryv1.EndpointSlice, bool) {
			return slices.Clone(f.slices[key.Name]), true
		},
		drainsOf: func(remote string, _ plan.Key, _ []report.Drain) []report.Drain {
			if slices.Contains(f.drained, remote) {
				return []report.Drain{{}}
			}
			return nil
		},
		hasOVN: func() bool { return f.hasOVN },
	}
	planned := p.plan(&endpoints.Pipeline{
		Caches: endpoints.Caches{Paths: f.path, Probes: f.probe}, LastFailures: f.failures,
	}, f.web, f.written)
	if planned.Verdict != plan.Skip {
		f.written = nil
	}
	for _, want := range planned.Services {
		for _, slice := range want.Slices {
			f.version++
			f.written = append(f.written, &discoveryv1.EndpointSlice{
				ObjectMeta: metav1.ObjectMeta{
					Name: slice.ID, Labels: slice.Labels, Annotations: slice.Annotations,
					ResourceVersion: strconv.Itoa(f.version),
				},
				AddressType: slice.AddressType, Ports: slice.Ports, Endpoints: slice.Endpoints,
			})
		}
	}
	return planned
}

func (f *fixture) path(remote string) probe.PathState {
	if slices.Contains(f.lost, remote) {
		return probe.PathLost
	}
	return probe.PathAnswers
}

func (f *fixture) probe(target probe.Target) probe.Result {
	if slices.Contains(f.failing, target.Address.Addr().String()) {
		return probe.Result{Streak: -3}
	}
	return probe.Result{Streak: 3}
}

// summary counts the written endpoints of a port for each backend, as in "east=1 north=[2]". Those in
// brackets are not ready, but kube-proxy would fall back on them.
func (f *fixture) summary(port string) string {
	ready, fallback := map[string]int{}, map[string]int{}
	for _, slice := range f.written {
		if !slices.ContainsFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return *p.Name == port }) {
			continue
		}
		for _, e := range slice.Endpoints {
			if meta.IsReady(e) {
				ready[slice.Labels[meta.LabelBackend]]++
			} else if *e.Conditions.Serving {
				fallback[slice.Labels[meta.LabelBackend]]++
			}
		}
	}
	var texts []string
	for backend, count := range ready {
		texts = append(texts, fmt.Sprintf("%s=%d", backend, count))
	}
	for backend, count := range fallback {
		texts = append(texts, fmt.Sprintf("%s=[%d]", backend, count))
	}
	slices.Sort(texts)
	return strings.Join(texts, " ")
}

// ready returns the sorted addresses that are written as ready for a backend.
func (f *fixture) ready(backend string) (list []string) {
	for _, slice := range f.written {
		for _, e := range slice.Endpoints {
			if slice.Labels[meta.LabelBackend] == backend && meta.IsReady(e) {
				list = append(list, e.Addresses[0])
			}
		}
	}
	slices.Sort(list)
	return slices.Compact(list)
}
