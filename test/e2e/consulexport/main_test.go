// Package consulexport tests the consul-export controller on a real Consul and a real API server.
package consulexport

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var shared *lab.Cluster

func TestMain(m *testing.M) {
	rig.Main(m, func(clusters []*lab.Cluster) { shared = clusters[0] }, lab.ClusterOptions{})
}

const (
	prefix   = "consul.hashicorp.com/service-"
	nodeName = "k8s-sync"
)

var exported = lab.WithAnnotation(prefix+"sync", "true")

// site is one test's agent, namespace and installation. The daemon reaches the agent through a link
// that records its writes.
type site struct {
	*rig.Installation
	t         *testing.T
	consul    *lab.TestConsul
	link      *lab.TestLink
	namespace string

	mu     sync.Mutex
	writes []string
}

func newSite(t *testing.T, options lab.ConsulOptions) *site {
	t.Parallel()
	return siteAt(t, lab.NewConsul(t, options))
}

func siteAt(t *testing.T, consul *lab.TestConsul) *site {
	cluster := shared.For(t)
	s := &site{
		Installation: rig.New(t, cluster, "consul-export"), t: t, consul: consul, link: consul.NewLink(),
		namespace: lab.NewNamespace(cluster),
	}
	s.link.Intercept(s.record)
	return s
}

// record notes each write: a transaction as its operations, such as "set service, set check".
func (s *site) record(_ http.ResponseWriter, r *http.Request) bool {
	if r.Method == http.MethodGet {
		return false
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	write := r.URL.Path
	var ops []map[string]struct{ Verb string }
	if json.Unmarshal(body, &ops) == nil {
		var names []string
		for _, op := range ops {
			for object, action := range op {
				names = append(names, action.Verb+" "+strings.ToLower(object))
			}
		}
		write = strings.Join(names, ", ")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes = append(s.writes, write)
	return false
}

// takeWrites returns the writes since the last call.
func (s *site) takeWrites() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	writes := s.writes
	s.writes = nil
	return writes
}

func (s *site) expectWrites(want ...string) {
	s.t.Helper()
	if got := s.takeWrites(); !slices.Equal(got, want) {
		s.t.Errorf("the writes to Consul are %q, want %q", got, want)
	}
}

func (s *site) flags(args ...string) []string {
	return append([]string{
		"--controllers=consul-export", "--consul-address=" + s.link.URL, "--watch-namespace=" + s.namespace,
	}, args...)
}

func (s *site) start(args ...string) *lab.TestDaemon { return s.Start(s.flags(args...)...) }

func (s *site) startWithEnv(env []string, args ...string) *lab.TestDaemon {
	return lab.LaunchDaemon(s.t, lab.DaemonOptions{
		Args: s.Args(s.flags(append(args, "--leader-elect=false")...)...), Env: env,
	})
}

// run runs a command that takes the daemon's flags, and checks its exit code and its output.
func (s *site) run(env []string, command string, args []string, code int, texts ...string) {
	s.t.Helper()
	lab.Expect(s.t, lab.RunSvcbridge(s.t, lab.Command{
		Args: append([]string{command}, s.Args(s.flags(args...)...)...), Env: env,
	}), code, texts...)
}

// export makes an exported Service with one slice, which has its name.
func (s *site) export(name string, addresses []string, edits ...lab.ServiceEdit) *corev1.Service {
	svc := s.Cluster.CreateService(s.namespace, name, append([]lab.ServiceEdit{exported}, edits...)...)
	s.Cluster.PutSlice(lab.Slice(svc, name, addresses...))
	return svc
}

func (s *site) setReady(slice string, endpoint int, ready bool) {
	s.Cluster.EditSlice(s.namespace, slice, func(slice *discoveryv1.EndpointSlice) {
		slice.Endpoints[endpoint].Conditions.Ready = &ready
	})
}

func (s *site) expect(service string, instances ...string) {
	s.t.Helper()
	lab.Eventually(s.t, s.consul.HasInstances(service, instances...))
}

func (s *site) expectState(daemon *lab.TestDaemon, service string, state plan.State, checks ...rig.RowCheck) {
	s.t.Helper()
	lab.Eventually(s.t, rig.HasRow(daemon, "consul-export/"+service, state, checks...))
}

// expectSource waits until the status says a text of Consul, as a reason or as a warning.
func (s *site) expectSource(daemon *lab.TestDaemon, healthy bool, text string) {
	s.t.Helper()
	lab.Eventually(s.t, func() error {
		status, err := rig.Status(s.t.Context(), daemon.Daemon)
		if err == nil && !slices.ContainsFunc(status.Sources, func(source report.SourceStatus) bool {
			return source.Name == "consul-export" && source.Healthy == healthy &&
				strings.Contains(fmt.Sprint(source.Reason, source.Warnings), text)
		}) {
			err = fmt.Errorf("no %q in %+v", text, status.Sources)
		}
		return err
	})
}

// awaitPolls returns once the daemon has looked at Consul twice more, and has done what follows.
func (s *site) awaitPolls(daemon *lab.TestDaemon) {
	s.t.Helper()
	const requests = "svcbridge_consul_requests_total"
	// One poll makes up to two such requests.
	lab.EventuallyWithin(s.t, 2*time.Minute,
		daemon.HasMetricAtLeast(daemon.Metrics().Sum(requests, "endpoint=node-services")+3, requests,
			"endpoint=node-services"))
	lab.Eventually(s.t, rig.IsIdle(daemon, 0))
}

func (s *site) entries(service string) []*api.ServiceEntry {
	s.t.Helper()
	entries, _, err := s.consul.Client.Health().Service(service, "", false, nil)
	lab.Check(s.t, err)
	return entries
}

// passing describes instances as [lab.Consul.Instances] does.
func passing(addresses ...string) (instances []string) {
	for _, address := range addresses {
		instances = append(instances, fmt.Sprintf("%s:%d passing", address, lab.TargetPort))
	}
	return instances
}
