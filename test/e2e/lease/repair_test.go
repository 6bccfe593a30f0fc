package lease

import (
	"testing"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestDeletedSlicesAreRepairedFromTheLastAnswer(t *testing.T) {
	s := newSite(t)
	dns := lab.NewDNS(t, nil)
	dns.Set("db.example", "10.0.0.4")
	s.createLegacy("db", "db.example", "80", 3600)
	daemon := s.start("--dns-server="+dns.Address, "--dns-period=200ms")
	s.expect("db", "10.0.0.4")

	dns.Fail("db.example", lab.DNSServerFailure)
	lab.Eventually(t, rig.HasProblem(daemon, "local/"+s.namespace+"/db", "DNSFailed"))
	s.Cluster.DeleteSlices(s.namespace, "db")
	s.expect("db", "10.0.0.4")
}
