package addresses

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// The slices store the last answer for the next daemon, so once they are deleted only this one has it.
func TestDeletedSlicesAreRepairedFromTheLastAnswer(t *testing.T) {
	t.Parallel()
	const name = "db.example.com"
	external := func(w *world) {
		w.west.CreateService(w.ns, "db", hosts(name))
		w.start("--controllers=external")
	}
	balanced := func(w *world) {
		w.east.SetAddresses(w.east.CreateService(w.ns, "db", exported, global, loadBalancer), "10.1.0.1")
		w.east.SetIngress(w.ns, "db", corev1.LoadBalancerIngress{Hostname: name})
		w.readEast("east=external")
		w.start()
	}
	for _, c := range []struct {
		controller, source, service, route string
		start                              func(*world)
	}{
		{"external", "local", "db", "192.0.2.7:8080", external},
		{"mirror", "east", "db-east", "192.0.2.7:80", balanced},
		{"clusterset", "local", "db-global", "192.0.2.7:80", balanced},
	} {
		t.Run(c.controller, func(t *testing.T) {
			w := sharedWorld(t)
			w.dns.Set(name, "192.0.2.7")
			c.start(w)
			w.routesTo(c.service, c.route)

			w.dns.Fail(name, lab.DNSServerFailure)
			fails := rig.HasProblem(w.daemon, c.source+"/"+w.ns+"/db", "DNSFailed")
			lab.Eventually(t, fails)
			w.west.DeleteSlices(w.ns, c.service)
			w.routesTo(c.service, c.route)
			lab.Eventually(t, fails)
		})
	}
}
