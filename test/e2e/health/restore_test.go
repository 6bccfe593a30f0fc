package health

import (
	"errors"
	"fmt"
	"testing"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
)

// advance raises a cluster's resource version.
func (s *site) advance(cluster *lab.TestCluster, writes int) {
	for i := range writes {
		cluster.SetAddresses(lab.Service(s.ns, "filler"), fmt.Sprint("10.9.0.", i+1))
	}
}

// recovers is await with the time that the docs promise after a restore.
func (s *site) recovers(conditions ...func() error) {
	s.t.Helper()
	lab.EventuallyWithin(s.t, time.Minute, func() (err error) {
		for _, condition := range conditions {
			err = errors.Join(err, condition())
		}
		return err
	})
}

func TestARestoredRemoteIsReadAgain(t *testing.T) {
	t.Parallel()
	s := newSiteIn(t, shared[0].For(t), ownCluster(t, "east"), "clusterset")
	web := s.serve(s.east, "web", "10.1.0.1", exported, global)
	link := s.east.NewLink(s.reader)
	daemon := s.start(link.Kubeconfig, "--controllers=mirror,clusterset", "--cluster-name=west")
	snapshot := s.east.Backup()

	// First the server's version stays behind the daemon's.
	s.advance(s.east, 100)
	s.east.SetAddresses(web, "10.1.0.2")
	for i := range 6 {
		s.serve(s.east, fmt.Sprint("late", i), "10.1.0.9", exported)
		s.await(s.leadsTo(fmt.Sprint("late", i, "-east"), "10.1.0.9"))
	}
	s.await(s.leadsTo("web-east", "10.1.0.2"), s.leadsTo("web-global", "10.1.0.2"))
	s.east.Restore(snapshot)
	s.recovers(s.leadsTo("web-east", "10.1.0.1"), s.leadsTo("web-global", "10.1.0.1"),
		daemon.HasMetric(6, "svcbridge_objects", "state=held"))
	lab.Check(t, s.leadsTo("late0-east", "10.1.0.9")())

	// Then it has passed the daemon's by the time that the daemon is back.
	s.east.SetAddresses(web, "10.1.0.3")
	s.await(s.leadsTo("web-east", "10.1.0.3"), isHealthy(daemon, "east"))
	link.Refuse()
	s.east.Restore(snapshot)
	s.advance(s.east, 50)
	link.Heal()
	s.recovers(s.leadsTo("web-east", "10.1.0.1"), s.leadsTo("web-global", "10.1.0.1"),
		s.hasState(daemon, "east", "web", plan.StateSynced))
}

func TestARestoredLocalClusterIsWrittenAgain(t *testing.T) {
	t.Parallel()
	s := newSiteIn(t, ownCluster(t, "west"), shared[1].For(t))
	web := s.serve(s.east, "web", "10.1.0.1", exported)
	s.start(s.reader.Kubeconfig)
	s.await(s.leadsTo("web-east", "10.1.0.1"))
	snapshot := s.west.Backup()
	s.advance(s.west, 100)
	s.east.SetAddresses(web, "10.1.0.2")
	s.serve(s.east, "late", "10.1.0.9", exported)
	s.await(s.leadsTo("web-east", "10.1.0.2"), s.leadsTo("late-east", "10.1.0.9"))

	s.west.Restore(snapshot)
	s.recovers(s.leadsTo("web-east", "10.1.0.2"), s.leadsTo("late-east", "10.1.0.9"))
	// The watches work again too, though their versions are lower than before.
	s.west.EditSlice(s.ns, s.west.Slices(s.ns, "web-east")[0].Name,
		func(slice *discoveryv1.EndpointSlice) { slice.Endpoints = nil })
	s.await(s.leadsTo("web-east", "10.1.0.2"))
}
