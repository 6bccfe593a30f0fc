package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
	"github.com/svcbridge/svcbridge/kube/writer"
)

// AdoptionSummary says what --adopt would do. Each entry starts with a Service's name.
type AdoptionSummary struct {
	Adopted, Created, LeftBehind, Rerouted, Blocked []string
	// LosesEndpoints is true if an old tool's Endpoints object would go without a successor.
	LosesEndpoints bool
}

// SummarizeAdoption compares the plans with the cluster. It fails until every
// source has been read, since a part could pass for the whole.
func (i *Inspector) SummarizeAdoption(
	ctx context.Context, controllers []controller.Definition,
) (AdoptionSummary, error) {
	if healthy, err := i.sourcesHealthy(); !healthy || err != nil {
		return AdoptionSummary{}, cmp.Or(err, errors.New("not all sources have loaded"))
	}
	var s AdoptionSummary
	wanted, taken := sets.New[plan.Key](), map[plan.Key]meta.DesiredService{}
	for _, runner := range i.manager.Runners() {
		if runner.Output != controller.Services {
			continue
		}
		for _, key := range runner.AllKeys() {
			planned := runner.Reconciler.Describe(key).Plan()
			if planned.Verdict == plan.Skip && len(planned.Problems) == 0 && len(planned.Notes) == 0 {
				return AdoptionSummary{}, fmt.Errorf("%s has not been read yet", runner.Origin(key))
			}
			if len(planned.Services) == 0 && len(planned.Problems) > 0 {
				s.Blocked = append(s.Blocked, runner.Origin(key).String()+": "+planned.Problems[0].Message())
			}
			for _, want := range planned.Services {
				name := cache.MetaObjectToName(want.Service)
				wanted.Insert(name)
				if s.classify(i.writer, want) {
					taken[name] = want
				}
			}
		}
	}
	s.findLeftBehind(i.writer.AllServices(), wanted, controllers)
	err := i.compareRouting(ctx, &s, taken)
	for _, list := range [][]string{s.Adopted, s.Created, s.LeftBehind, s.Rerouted, s.Blocked} {
		slices.Sort(list)
	}
	return s, err
}

// classify records what would become of a name, and reports whether a Service
// would be taken over.
func (s *AdoptionSummary) classify(w *writer.Writer, want meta.DesiredService) bool {
	name := cache.MetaObjectToName(want.Service)
	switch current := w.Service(name); {
	case current == nil:
		s.Created = append(s.Created, name.String())
	case writer.IsAdoptable(current, want), meta.IsOwnedBy(current, w.Instance) && w.HasOldEndpoints(current):
		s.Adopted = append(s.Adopted, name.String())
		return true
	case !meta.IsOwnedBy(current, w.Instance):
		s.Blocked = append(s.Blocked, name.String()+": another Service has the name, and lacks the old tool's labels")
	}
	return false
}

func (s *AdoptionSummary) findLeftBehind(
	all []*corev1.Service, wanted sets.Set[plan.Key], controllers []controller.Definition,
) {
	for _, svc := range all {
		if name := cache.MetaObjectToName(svc); !wanted.Has(name) && !meta.IsGenerated(svc) &&
			slices.ContainsFunc(controllers, func(c controller.Definition) bool {
				return c.OldToolLabel != "" && labels.Set(svc.Labels).Has(c.OldToolLabel)
			}) {
			s.LeftBehind = append(s.LeftBehind, name.String())
		}
	}
}

func (i *Inspector) compareRouting(
	ctx context.Context, s *AdoptionSummary, taken map[plan.Key]meta.DesiredService,
) error {
	stored := map[plan.Key][]*discoveryv1.EndpointSlice{}
	if err := remotes.EachListed(ctx,
		i.manager.Local.Client.DiscoveryV1().EndpointSlices(i.manager.Local.Namespace).List,
		func(slice *discoveryv1.EndpointSlice) {
			if _, matters := taken[meta.ServiceOf(slice)]; matters {
				stored[meta.ServiceOf(slice)] = append(stored[meta.ServiceOf(slice)], slice)
			}
		}); err != nil {
		return fmt.Errorf("list the local endpointslices: %w", err)
	}
	for name, want := range taken {
		current := i.writer.Service(name)
		if current == nil {
			continue
		}
		s.LosesEndpoints = s.LosesEndpoints ||
			!i.writer.WriteEndpoints && slices.ContainsFunc(stored[name], writer.IsFromEndpoints)
		if change := describeRerouting(routesOf(current, servedSlices(current, stored[name])),
			routesOf(want.Service, want.Slices)); change != "" {
			s.Rerouted = append(s.Rerouted, name.String()+": "+change)
		}
	}
	return nil
}

// servedSlices returns the endpoints that an old tool's Service sends traffic to.
// For a local-first Service, semaphore-service-mirror hints all but the local
// ones to a zone that no node is in.
func servedSlices(svc *corev1.Service, stored []*discoveryv1.EndpointSlice) []meta.DesiredSlice {
	var all, local []meta.DesiredSlice
	for _, slice := range stored {
		all = append(all, meta.DesiredSlice{Ports: slice.Ports, Endpoints: slice.Endpoints})
		if slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool {
			return meta.IsReady(e) && e.Hints != nil &&
				!slices.Contains(e.Hints.ForZones, discoveryv1.ForZone{Name: "remote"})
		}) {
			local = append(local, all[len(all)-1])
		}
	}
	if len(local) > 0 && strings.EqualFold(svc.Annotations[corev1.DeprecatedAnnotationTopologyAwareHints], "auto") {
		return local
	}
	return all
}

// routesOf describes each way in which a Service leads traffic somewhere.
func routesOf(svc *corev1.Service, list []meta.DesiredSlice) sets.Set[string] {
	routes := sets.New[string]()
	if svc.Spec.Type == corev1.ServiceTypeExternalName {
		return routes.Insert("alias " + svc.Spec.ExternalName)
	}
	if !meta.IsHeadless(svc) {
		routes.Insert("a ClusterIP")
	}
	if svc.Spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		routes.Insert("session affinity")
	}
	for _, port := range svc.Spec.Ports {
		routes.Insert(fmt.Sprintf("port %d/%s", port.Port, cmp.Or(port.Protocol, corev1.ProtocolTCP)))
	}
	if len(svc.Spec.Selector) > 0 {
		return routes.Insert("the Pods " + labels.FormatLabels(svc.Spec.Selector))
	}
	for _, slice := range list {
		for _, e := range slices.DeleteFunc(slices.Clone(slice.Endpoints),
			func(e discoveryv1.Endpoint) bool { return !meta.IsReady(e) }) {
			for _, port := range slice.Ports {
				routes.Insert(net.JoinHostPort(e.Addresses[0], fmt.Sprint(ptr.Deref(port.Port, 0))))
			}
			if len(slice.Ports) == 0 {
				routes.Insert(e.Addresses[0])
			}
		}
	}
	return routes
}

func describeRerouting(before, after sets.Set[string]) string {
	var parts []string
	if lost := before.Difference(after); len(lost) > 0 {
		parts = append(parts, "loses "+kube.Sample(lost.UnsortedList()))
	}
	if gained := after.Difference(before); len(gained) > 0 {
		parts = append(parts, "gains "+kube.Sample(gained.UnsortedList()))
	}
	return strings.Join(parts, "; ")
}
