package inplace

import (
	"testing"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestTheOnlyStandbyServesWithoutTheDaemonThoughItIsDrained(t *testing.T) {
	s := sharedSite(t)
	web := s.serve(s.home, "web", "10.2.0.1", standby)
	s.serve(s.away, "web", "10.1.0.1", global, lab.WithAnnotation("svcbridge.io/drain", "true"))
	s.start()
	s.expect("web", "10.2.0.1", "10.1.0.1 standby")
	lab.Eventually(t, rig.IsServedBy(s.daemon, "local/"+s.ns+"/web", "web", "west"))

	s.daemon.Stop()
	s.home.SetAddresses(web)
	lab.Check(t, s.home.HasRoutes(s.ns, "web", "http>10.1.0.1")())
}
