package paths

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/test/lab"
)

// With this trust there is no merged Service, whose slices would list east's addresses.
func TestAPathWhoseEndpointsMayNotBeListedIsSeenToHeal(t *testing.T) {
	w := newWorld(t).withoutKubeProxy()
	w.serve(w.east, "web", []string{eastPod}, global)
	w.serve(w.west, "web", []string{westPod}, active, func(svc *corev1.Service) {
		svc.Spec.PublishNotReadyAddresses = true
	})
	w.start("--remote-trust=east=endpoints", "--failback-after=1s")
	lab.Eventually(t, w.west.HasAddresses(w.ns, "web", westPod, eastPod))
	w.expectPath("east", 1)
	w.firewall(cutEast)
	lab.Eventually(t, w.west.HasAddresses(w.ns, "web", westPod))
	w.firewall()
	lab.Eventually(t, w.west.HasAddresses(w.ns, "web", westPod, eastPod))
}
