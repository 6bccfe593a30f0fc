package consul

import (
	"testing"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestDeletedSlicesAreRepairedFromTheLastAnswer(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	dns := lab.NewDNS(t, nil)
	dns.Set("db.example", "10.0.0.4")
	s.register("db", "db.example")
	daemon := s.start(endpoints, "--dns-server="+dns.Address, "--dns-period=200ms")
	s.expect("db", "10.0.0.4")

	dns.Fail("db.example", lab.DNSServerFailure)
	lab.Eventually(t, rig.HasProblem(daemon, "consul/db", "DNSFailed"))
	s.Cluster.DeleteSlices(s.namespace, "db")
	s.expect("db", "10.0.0.4")
}
