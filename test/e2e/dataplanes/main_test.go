// Package dataplanes tests where other programs send traffic, given what the daemon writes. kube-proxy,
// CoreDNS and Traefik are run. The others' rules are restated from their source.
package dataplanes

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// west and south read east, and have the API groups of Envoy Gateway. south also has that of OVN-Kubernetes.
var west, south, east *lab.Cluster

func TestMain(m *testing.M) {
	rig.Main(m, func(clusters []*lab.Cluster) { west, south, east = clusters[0], clusters[1], clusters[2] },
		lab.ClusterOptions{Name: "west", IPv4Only: true, Controllers: []string{"endpointslice"}},
		lab.ClusterOptions{Name: "south", IPv4Only: true}, lab.ClusterOptions{Name: "east", IPv4Only: true})
}

// anyCRD takes a group, a kind and its plural.
const anyCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: %[3]s.%[1]s
  annotations: {api-approved.kubernetes.io: unapproved}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[2]s, plural: %[3]s}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---`

const importRoute = `
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {namespace: %s, name: %s}
spec:
  rules: [{backendRefs: [{group: multicluster.x-k8s.io, kind: ServiceImport, name: %[2]s, port: 80}]}]
`

var installCRDs = sync.OnceValue(func() error {
	ctx := context.Background()
	if err := south.ApplyYAML(ctx, fmt.Sprintf(anyCRD, "k8s.ovn.org", "EgressIP", "egressips")); err != nil {
		return err
	}
	for _, cluster := range []*lab.Cluster{west, south} {
		if err := cluster.ApplyYAML(ctx, fmt.Sprintf(anyCRD, "gateway.envoyproxy.io", "Backend", "backends")+
			fmt.Sprintf(anyCRD, "gateway.networking.k8s.io", "HTTPRoute", "httproutes")); err != nil {
			return err
		}
	}
	for _, cluster := range []*lab.Cluster{west, south, east} {
		if err := rig.InstallMCS(ctx, cluster); err != nil {
			return err
		}
	}
	return nil
})

var (
	exported = lab.WithLabel(meta.LabelExport, "true")
	global   = lab.WithLabel("svcbridge.io/global", "true")
	standby  = lab.WithAnnotation("svcbridge.io/remote-endpoints", "standby")
)

// site is a daemon that reads east, confined to one namespace.
type site struct {
	*rig.Installation
	t          *testing.T
	ns         string
	home, away *lab.TestCluster
	daemon     *lab.TestDaemon
	args       []string
}

func newSite(t *testing.T, home *lab.Cluster) *site {
	t.Parallel()
	lab.Check(t, installCRDs())
	s := &site{t: t, home: home.For(t), away: east.For(t)}
	s.Installation, s.ns = rig.New(t, s.home, "clusterset", "zone-hints"), lab.NewNamespace(s.home, s.away)
	s.args = []string{
		"--controllers=clusterset,mirror,external", "--cluster-name=" + home.Name, "--failback-after=0",
		"--watch-namespace=" + s.ns, "--remote-kubeconfig=east=" + rig.Reader(s.away).Kubeconfig,
	}
	return s
}

// start replaces the daemon with one that has further flags.
func (s *site) start(args ...string) {
	if s.daemon != nil {
		s.daemon.Stop()
	}
	s.daemon = s.Start(slices.Concat(s.args, args)...)
}

// serve creates a Service whose endpoint is in place before it.
func (s *site) serve(cluster *lab.TestCluster, name, address string, edits ...lab.ServiceEdit) *corev1.Service {
	return cluster.CreateServing(s.ns, name, []string{address}, edits...)
}

func (s *site) export(cluster *lab.TestCluster, name string) {
	s.t.Helper()
	lab.Check(s.t, rig.Export(s.t.Context(), cluster.Cluster, s.ns, name, mcs.ServiceExportSpec{}))
}

// routeTo gives a ServiceImport a route.
func (s *site) routeTo(name string) { s.home.ApplyYAML(fmt.Sprintf(importRoute, s.ns, name)) }

func (s *site) origin(source, name string) string { return source + "/" + s.ns + "/" + name }

// objects are all that a data plane could read of the namespace.
type objects struct {
	services map[string]corev1.Service
	imports  map[string]mcs.ServiceImport
	slices   []discoveryv1.EndpointSlice
}

func (s *site) read() (objects, error) {
	ctx, all := s.t.Context(), metav1.ListOptions{}
	found := objects{services: map[string]corev1.Service{}, imports: map[string]mcs.ServiceImport{}}
	services, err := s.home.Client.CoreV1().Services(s.ns).List(ctx, all)
	if err != nil {
		return found, err
	}
	for _, svc := range services.Items {
		found.services[svc.Name] = svc
	}
	imports, err := rig.MCS(s.home.Cluster).ServiceImports(s.ns).List(ctx, all)
	if err != nil {
		return found, err
	}
	for _, imported := range imports.Items {
		found.imports[imported.Name] = imported
	}
	list, err := s.home.Client.DiscoveryV1().EndpointSlices(s.ns).List(ctx, all)
	found.slices = list.Items
	return found, err
}

// expect waits until a data plane would send a name's traffic to exactly these destinations.
func (s *site) expect(reader rule, name string, want ...string) {
	s.t.Helper()
	lab.Eventually(s.t, func() error {
		found, err := s.read()
		got := slices.Compact(slices.Sorted(slices.Values(reader(found, name))))
		if err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("the traffic of %s goes to %q, want %q", name, got, want)
		}
		return err
	})
}

func (s *site) hasSliceOfEast(service string) func() error {
	return func() error {
		all, err := s.home.Cluster.Slices(s.t.Context(), s.ns, service)
		if err == nil && !slices.ContainsFunc(all, func(slice discoveryv1.EndpointSlice) bool {
			return slice.Labels[mcs.LabelSourceCluster] == "east"
		}) {
			return fmt.Errorf("%s has no slice from east", service)
		}
		return err
	}
}

func (s *site) expectProblem(origin, reason string, values ...string) {
	s.t.Helper()
	lab.Eventually(s.t, rig.HasRow(s.daemon, origin, plan.StateDegraded, rig.Problem(reason, values...)))
}
