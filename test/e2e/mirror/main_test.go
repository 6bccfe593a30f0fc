// Package mirror_test runs the mirror controller between real API servers.
package mirror_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var clusters []*lab.Cluster

func TestMain(m *testing.M) {
	rig.Main(m, func(started []*lab.Cluster) { clusters = started },
		lab.ClusterOptions{Name: "west", Controllers: lab.ServiceControllers},
		lab.ClusterOptions{Name: "east", Controllers: lab.ServiceControllers},
		lab.ClusterOptions{Name: "north", IPv4Only: true},
	)
}

// scene is one installation in west that mirrors a namespace of east.
type scene struct {
	*rig.Installation
	t                 *testing.T
	west, east, north *lab.TestCluster
	ns                string
	reader            *lab.Account
	// exported gives a Service the label that only this installation selects.
	exported lab.ServiceEdit
}

func newScene(t *testing.T, components ...string) *scene {
	t.Helper()
	t.Parallel()
	s := &scene{t: t, west: clusters[0].For(t), east: clusters[1].For(t), north: clusters[2].For(t)}
	s.Installation = rig.New(t, s.west, components...)
	s.ns = lab.NewNamespace(s.west, s.east, s.north)
	s.reader = rig.Reader(s.east)
	s.exported = lab.WithLabel("export", s.Name)
	return s
}

func (s *scene) start(args ...string) *lab.TestDaemon {
	s.t.Helper()
	return s.startVia(s.reader.Kubeconfig, args...)
}

func (s *scene) startVia(east string, args ...string) *lab.TestDaemon {
	s.t.Helper()
	return s.Start(slices.Concat([]string{"--mirror-selector=export=" + s.Name, "--remote-kubeconfig=east=" + east},
		args)...)
}

// export makes a Service in east, with one hand-written slice.
func (s *scene) export(name string, addresses ...string) *corev1.Service {
	s.t.Helper()
	svc := s.east.CreateService(s.ns, name, s.exported)
	s.east.SetAddresses(svc, addresses...)
	return svc
}

// exportMany exports svc-0 and so on, each with the address 10.1.0.1.
func (s *scene) exportMany(count int) (names []string) {
	s.t.Helper()
	for i := range count {
		names = append(names, s.export(fmt.Sprintf("svc-%d", i), "10.1.0.1").Name)
	}
	return names
}

func (s *scene) origin(name string) string { return "east/" + s.ns + "/" + name }

func (s *scene) await(conditions ...func() error) {
	s.t.Helper()
	for _, condition := range conditions {
		lab.Eventually(s.t, condition)
	}
}

// mirrors is the condition that the mirror of a Service has these addresses.
func (s *scene) mirrors(name string, addresses ...string) func() error {
	return s.west.HasAddresses(s.ns, name+"-east", addresses...)
}

func (s *scene) awaitAll(names []string) {
	s.t.Helper()
	for _, name := range names {
		s.await(s.mirrors(name, "10.1.0.1"))
	}
}

// hasEvents is the condition that a reason was given that often about an origin.
func (s *scene) hasEvents(namespace, reason, origin string, want int32) func() error {
	return func() error {
		events, err := s.west.Client.CoreV1().Events(namespace).
			List(s.t.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})
		if err != nil {
			return err
		}
		var got int32
		for _, event := range events.Items {
			if strings.HasPrefix(event.Message, origin+":") {
				got += event.Count
			}
		}
		return equal(reason+" Events", got, want)
	}
}

func equal[T any](what string, got, want T) error {
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("%s (-want +got):\n%s", what, diff)
	}
	return nil
}

// summary lists requests as "verb resource name".
func summary(requests lab.Requests) (lines []string) {
	for _, r := range requests {
		lines = append(lines, r.Verb+" "+r.Resource+" "+r.Name)
	}
	return lines
}

func hasPorts(want ...corev1.ServicePort) func(*corev1.Service) error {
	return func(svc *corev1.Service) error { return equal("ports", svc.Spec.Ports, want) }
}

func isSame(before *corev1.Service) func(*corev1.Service) error {
	identity := func(svc *corev1.Service) string { return string(svc.UID) + " " + svc.Spec.ClusterIP }
	return func(svc *corev1.Service) error { return equal("UID and ClusterIP", identity(svc), identity(before)) }
}
