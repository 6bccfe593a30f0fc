package planner

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/endpoints"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
)

var (
	epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	web   = plan.Key{Namespace: "shop", Name: "web"}
)

// site is the short form of a healthy cluster that has joined.
type site struct {
	created  int    // seconds after the epoch
	ports    string // as "http:80,admin:90", which is "http:80" by default
	ready    int
	byLabel  bool
	failover string
	minReady string
	edit     func(*corev1.Service, *mcs.ServiceExport)
}

func (s site) view(cluster string) View {
	meta := metav1.ObjectMeta{
		Namespace: web.Namespace, Name: web.Name,
		CreationTimestamp: metav1.NewTime(epoch.Add(time.Duration(s.created) * time.Second)),
	}
	svc, export := &corev1.Service{ObjectMeta: meta}, &mcs.ServiceExport{ObjectMeta: meta}
	svc.Annotations = map[string]string{AnnotationFailover: s.failover, AnnotationMinReady: s.minReady}
	svc.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}
	slice := &discoveryv1.EndpointSlice{ObjectMeta: meta, AddressType: discoveryv1.AddressTypeIPv4}
	if s.ports == "" {
		s.ports = "http:80"
	}
	for text := range strings.SplitSeq(s.ports, ",") {
		name, digits, _ := strings.Cut(text, ":")
		number, _ := strconv.Atoi(digits)
		target := int32(number + 8000)
		svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{
			Name: name, Protocol: corev1.ProtocolTCP, Port: int32(number),
		})
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &name, Port: &target})
	}
	for i := range s.ready {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{fmt.Sprintf("10.%d.0.%d", cluster[0], i+1)},
		})
	}
	if s.edit != nil {
		s.edit(svc, export)
	}
	v := absent()
	v.Candidate = Candidate{Service: svc, Export: export, Imported: svc.Labels["svcbridge.io/controller"] == "mirror"}
	v.Slices = []*discoveryv1.EndpointSlice{slice}
	v.SlicesLoaded = true
	if s.byLabel {
		v.Labelled, v.Export = true, nil
	}
	return v
}

func absent() View { return View{Health: informers.HealthState{Loaded: true, Healthy: true}} }

// bench feeds a planner's output back to it, as the writer does.
type bench struct {
	Planner
	caches endpoints.Caches
	in     Input
	now    time.Time
	last   plan.Plan
}

func newBench(localName string, sites map[string]site) *bench {
	b := &bench{
		Planner: Planner{LocalName: localName, FailbackAfter: 5 * time.Second},
		in:      Input{Key: web, Views: map[string]View{}}, now: epoch,
	}
	b.in.UnlinkedSince = func(string) time.Time { return epoch }
	for name, s := range sites {
		b.in.Views[name] = s.view(name)
	}
	return b
}

// cut makes a cluster unreachable. Its cache stays, unless the daemon restarts.
func (b *bench) cut(cluster string, restart bool) {
	v := b.in.Views[cluster]
	if restart {
		v = View{}
	}
	v.Health.Healthy, v.Health.Since = false, b.now
	b.in.Views[cluster] = v
}

// run plans twice, for an event and for the echo of its writes.
func (b *bench) run() plan.Plan {
	b.in.Local = b.in.Views[b.LocalName].Service
	b.in.LocalFailover = failoverAnnotationsOf(b.in.Local)
	b.in.Linked = sets.KeySet(b.in.Views)
	for range 2 {
		b.last, _ = b.Plan(b.pipeline(), b.in, b.now)
		if b.last.Verdict != plan.Skip {
			b.store()
		}
	}
	return b.last
}

func (b *bench) pipeline() *endpoints.Pipeline { return &endpoints.Pipeline{Caches: b.caches} }

// ranked returns the members in their order of precedence.
func (b *bench) ranked() []*Member {
	last := b.in.Record()
	ranked := b.in.rank(b.members(b.in, last, b.pipeline().Start(nil)), last, b.now)
	if len(ranked) > 0 {
		ranked, _ = b.in.succeed(ranked, last)
	}
	return ranked
}

func (b *bench) store() {
	b.in.Services, b.in.Slices, b.in.Attached = nil, nil, nil
	for _, want := range b.last.Services {
		written := &b.in.Attached
		if !want.Attach {
			b.in.Services, written = append(b.in.Services, want.Service), &b.in.Slices
		}
		for _, slice := range want.Slices {
			*written = append(*written, &discoveryv1.EndpointSlice{
				ObjectMeta: metav1.ObjectMeta{
					Namespace: want.Service.Namespace, Name: want.Service.Name + "/" + slice.ID,
					Annotations: slice.Annotations,
					Labels: labels.Merge(slice.Labels, labels.Set{
						discoveryv1.LabelServiceName: want.Service.Name,
					}),
				},
				AddressType: slice.AddressType, Ports: slice.Ports, Endpoints: slice.Endpoints,
			})
		}
	}
}

// serving names the clusters whose stored slices have a ready endpoint.
func (b *bench) serving() string {
	found := map[string]bool{}
	for _, slice := range b.in.Slices {
		if slices.ContainsFunc(slice.Endpoints, meta.IsReady) {
			found[slice.Labels[mcs.LabelSourceCluster]] = true
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(found)), ",")
}

func reasons(plan plan.Plan) string {
	var list []string
	for _, problem := range plan.Problems {
		list = append(list, problem.Reason)
	}
	return strings.Join(list, ",")
}
