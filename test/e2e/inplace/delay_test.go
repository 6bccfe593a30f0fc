package inplace

import (
	"testing"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestAReturningSourceGetsItsServiceBackAtTheLimit(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		controller, source, service string
		joins                       lab.ServiceEdit
	}{{"mirror", "east", "web-east", exported}, {"clusterset", "local", "web-global", global}} {
		t.Run(c.controller, func(t *testing.T) {
			s := sharedSite(t)
			s.serve(s.away, "web", "10.1.0.1", c.joins)
			s.start("--removal-delay=1h", "--max-services-per-source=1")
			s.expect(c.service, "10.1.0.1")
			before := s.home.Service(s.ns, c.service)
			s.away.DeleteService(s.ns, "web")
			s.expect(c.service)
			s.expectState(c.source, "web", plan.StateWaiting)

			// With this one, east offers more than its limit once web is back.
			s.serve(s.away, "other", "10.1.0.9", c.joins)
			s.serve(s.away, "web", "10.1.0.2", c.joins)
			s.expectState(c.source, "web", plan.StateSynced)
			s.expect(c.service, "10.1.0.2")
			if now := s.home.Service(s.ns, c.service); now.UID != before.UID {
				t.Errorf("the Service was made anew: it was %+v, and is %+v", before, now)
			}
		})
	}
}

func TestADelayedRemovalYieldsItsNameToAnotherSource(t *testing.T) {
	t.Parallel()
	asWeb := lab.WithAnnotation("svcbridge.io/export-as", "web")
	begin := func(t *testing.T) *site {
		s := sharedSite(t)
		s.serve(s.away, "blue", "10.1.0.1", exported, asWeb)
		s.start("--removal-delay=1h")
		s.expect("web-east", "10.1.0.1")
		return s
	}
	t.Run("that was waiting", func(t *testing.T) {
		s := begin(t)
		s.serve(s.away, "green", "10.1.0.2", exported, asWeb)
		s.expectState("east", "green", plan.StateBlocked, rig.Problem("NameConflict"))
		s.away.DeleteService(s.ns, "blue")
		s.expect("web-east", "10.1.0.2")
		s.expectState("east", "green", plan.StateSynced)
	})
	t.Run("that comes later", func(t *testing.T) {
		s := begin(t)
		s.away.DeleteService(s.ns, "blue")
		s.expectState("east", "blue", plan.StateWaiting)
		s.serve(s.away, "green", "10.1.0.2", exported, asWeb)
		s.expect("web-east", "10.1.0.2")
		s.expectState("east", "green", plan.StateSynced)
	})
}
