package health

import (
	"fmt"
	"testing"
	"time"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// The tests of kube/informers have the exact time limits, on a fake clock.

func TestAnAPIServerWithoutEtcdIsLeftForAnother(t *testing.T) {
	s := newSite(t)
	// The account has the shipped role in one namespace only.
	reader := s.east.NewAccount(rig.Namespace)
	s.east.Grant(reader, s.ns, "svcbridge-reader")
	server := s.east.NewSecondAPIServer(reader)
	web := s.serve(s.east, "web", "10.1.0.1", exported)
	daemon := s.start(server.Kubeconfig)
	s.await(s.hasState(daemon, "east", "web", plan.StateSynced))

	server.LoseEtcd()
	lost := time.Now()
	s.east.SetAddresses(web, "10.1.0.2")
	lab.EventuallyWithin(t, 90*time.Second, s.isUnhealthy(daemon, "east", "etcd"))
	t.Log("unhealthy after", time.Since(lost).Round(time.Second))
	s.await(s.hasState(daemon, "east", "web", plan.StateWaiting), s.leadsTo("web-east", "10.1.0.1"))

	server.TakeOut()
	s.recovers(s.leadsTo("web-east", "10.1.0.2"), s.hasState(daemon, "east", "web", plan.StateSynced))
}

func TestAProxyThatDisturbsEachWatchCausesOneAudit(t *testing.T) {
	t.Parallel()
	for name, disturb := range map[string]func(*lab.Link){
		"accepted late": func(link *lab.Link) { link.Slow(1200 * time.Millisecond) },
		"cut":           func(link *lab.Link) { link.CutResponses(15 * time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			web := s.serve(s.east, "web", "10.1.0.1", exported)
			link := s.east.NewLink(s.reader)
			disturb(link.Link)
			daemon := s.start(link.Kubeconfig)
			s.await(s.hasState(daemon, "east", "web", plan.StateSynced))

			requests, changes := s.east.Audit(s.reader), 0
			// Each of the two informers renews its watch at least three times.
			lab.EventuallyWithin(t, 3*time.Minute, func() error {
				if watches := len(requests().Verbs("watch")); watches > changes {
					changes = watches
					address := fmt.Sprint("10.1.1.", changes)
					s.east.SetAddresses(web, address)
					s.await(s.leadsTo("web-east", address))
				}
				if changes < 10 {
					return fmt.Errorf("only %d watches", changes)
				}
				return nil
			})
			if lists := requests().Reads().Verbs("list"); len(lists) > 2 {
				t.Errorf("%d full lists, want at most one for each informer:\n%v", len(lists), lists)
			}
			if daemon.HasLogged("Source is unhealthy", `source="east"`)() == nil {
				t.Error("east was unhealthy in between")
			}
		})
	}
}
