package health

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestACredentialPluginThatHangsIsNamed(t *testing.T) {
	s := newSite(t)
	web := s.serve(s.east, "web", "10.1.0.1", exported)
	plugin := lab.NewPlugin(t, s.reader.Config)
	daemon := s.start(plugin.Kubeconfig)
	s.await(s.leadsTo("web-east", "10.1.0.1"))
	plugin.Hang()
	lab.EventuallyWithin(t, time.Minute, s.isUnhealthy(daemon, "east", "credential plugin", plugin.Command))
	s.await(s.hasState(daemon, "east", "web", plan.StateWaiting, rig.Says("credential plugin")))
	s.east.SetAddresses(web, "10.1.0.2")
	plugin.Heal()
	s.await(isHealthy(daemon, "east"), s.leadsTo("web-east", "10.1.0.2"))
}

func TestALeaderThatWasPausedPastItsLeaseWritesNothing(t *testing.T) {
	s := newSite(t)
	web := s.serve(s.east, "web", "10.1.0.1", exported)
	link := s.west.NewLink(s.Account)
	leader := s.start(s.reader.Kubeconfig, "--leader-elect", "--kubeconfig="+link.Kubeconfig)
	s.await(s.leadsTo("web-east", "10.1.0.1"), s.hasState(leader, "east", "web", plan.StateSynced))
	standby := s.start(s.reader.Kubeconfig, "--leader-elect")

	leader.Signal(syscall.SIGSTOP)
	s.await(standby.HasMetric(1, "svcbridge_leader"))
	var writes atomic.Int32
	link.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "/leases") {
			writes.Add(1)
		}
		return false
	})
	// These wait in the old leader's socket, and it won't see what the new one makes of them.
	link.HoldWatches()
	for i := range 5 {
		s.east.SetAddresses(web, fmt.Sprint("10.1.1.", i+1))
	}
	leader.Signal(syscall.SIGCONT)
	if code := leader.Wait(); code != 1 || writes.Load() > 0 {
		t.Errorf("the old leader made %d writes and ended with %d, want none and 1", writes.Load(), code)
	}
	s.await(s.leadsTo("web-east", "10.1.1.5"))
}
