// Package consul tests the consul controller on a real Consul and a real API server.
package consul

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var shared *lab.Cluster

func TestMain(m *testing.M) {
	rig.Main(m, func(clusters []*lab.Cluster) { shared = clusters[0] }, lab.ClusterOptions{})
}

const (
	aliases   = "--consul-mode=externalname"
	endpoints = "--consul-mode=endpoints"
	// quiet is how long a test watches for what must not happen.
	quiet = time.Second
)

// site is one test's agent, namespace and installation.
type site struct {
	*rig.Installation
	t         *testing.T
	consul    *lab.TestConsul
	namespace string
}

func newSite(t *testing.T, options lab.ConsulOptions) *site {
	t.Parallel()
	cluster := shared.For(t)
	return &site{
		Installation: rig.New(t, cluster), t: t, consul: lab.NewConsul(t, options),
		namespace: lab.NewNamespace(cluster),
	}
}

func (s *site) flags(args ...string) []string {
	return append([]string{
		"--controllers=consul", "--consul-address=" + s.consul.URL, "--consul-write-namespace=" + s.namespace,
	}, args...)
}

func (s *site) start(args ...string) *lab.TestDaemon { return s.Start(s.flags(args...)...) }

func (s *site) startWithEnv(env []string, args ...string) *lab.TestDaemon {
	return lab.LaunchDaemon(s.t, lab.DaemonOptions{
		Args: s.Args(s.flags(append(args, "--leader-elect=false")...)...), Env: env,
	})
}

// register adds an instance at port 80, whose ID is the service and the address.
func (s *site) register(service, address string, tags ...string) lab.ConsulInstance {
	instance := lab.ConsulInstance{Service: service, ID: service + address, Address: address, Port: 80, Tags: tags}
	s.consul.Register(instance)
	return instance
}

func (s *site) expect(service string, addresses ...string) {
	s.t.Helper()
	lab.Eventually(s.t, s.Cluster.HasAddresses(s.namespace, service, addresses...))
}

func (s *site) expectAlias(service, target string) {
	s.t.Helper()
	lab.Eventually(s.t, s.Cluster.HasService(s.namespace, service, func(svc *corev1.Service) error {
		if svc.Spec.ExternalName != target || svc.Labels["consul"] != "true" ||
			svc.Annotations["consul.hashicorp.com/service-sync"] != "false" {
			return fmt.Errorf("got %v", svc)
		}
		return nil
	}))
}

// expectSynced waits until the mode has done all for a service with one instance.
func (s *site) expectSynced(mode, service, address string) {
	s.t.Helper()
	if mode == endpoints {
		s.expect(service, address)
	} else {
		s.expectAlias(service, service+".service.consul")
	}
}

func (s *site) expectNone(service string) {
	s.t.Helper()
	lab.Eventually(s.t, s.Cluster.HasNoService(s.namespace, service))
}

// isUnhealthy is the condition that the status gives a reason for distrusting Consul.
func (s *site) isUnhealthy(daemon *lab.TestDaemon, reason string) func() error {
	return func() error {
		status, err := rig.Status(s.t.Context(), daemon.Daemon)
		if err == nil && !slices.ContainsFunc(status.Sources, func(source report.SourceStatus) bool {
			return source.Name == "consul" && !source.Healthy && strings.Contains(source.Reason, reason)
		}) {
			err = fmt.Errorf("no %q in %+v", reason, status.Sources)
		}
		return err
	}
}

func inBothModes(t *testing.T, test func(t *testing.T, mode string)) {
	t.Parallel()
	for _, mode := range []string{aliases, endpoints} {
		t.Run(strings.TrimPrefix(mode, "--consul-mode="), func(t *testing.T) { test(t, mode) })
	}
}
