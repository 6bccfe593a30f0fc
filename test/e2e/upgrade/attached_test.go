package upgrade

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// attachSlices asks for failover in place on a Service whose merge the release has stored.
// A restart while east is away must keep the new slices. The daemon is stopped afterwards.
func (w *world) attachSlices(d *lab.TestDaemon) {
	t := w.t
	merged := w.west.Service(shop, "search-global")
	w.west.EditService(shop, "search", lab.WithAnnotation("svcbridge.io/remote-endpoints", "active"))
	lab.Eventually(t, w.west.HasAddresses(shop, "search", "10.1.2.1", "10.2.2.1"))
	d.Terminate()

	checkGaps := w.watchForGaps()
	w.toEast.Refuse()
	d = lab.NewDaemon(t, w.flags()...)
	lab.Eventually(t, d.HasMetricAtLeast(1, "svcbridge_reconciles_total", "controller=clusterset"))
	w.toEast.Heal()
	lab.Eventually(t, rig.HasState(d, "local/"+shop+"/search", plan.StateSynced, "active endpoints in place"))
	checkGaps()
	if now := w.west.Service(shop, merged.Name); routing(now) != routing(merged) {
		t.Errorf("the merged Service went from %s to %s", routing(merged), routing(now))
	}
	d.Terminate()
}

// expectDetached starts the binary in use, which must not leave behind attached slices that
// it doesn't keep current.
func (w *world) expectDetached() {
	d := lab.NewDaemon(w.t, w.flags()...)
	lab.Eventually(w.t, func() error {
		if slices.ContainsFunc(w.west.Slices(shop, "search"), func(slice discoveryv1.EndpointSlice) bool {
			return meta.IsAttached(&slice)
		}) {
			return errors.New("search still has a slice of ours")
		}
		return w.west.HasAddresses(shop, "search", "10.2.2.1")()
	})
	d.Terminate()
	w.west.EditService(shop, "search", func(svc *corev1.Service) {
		delete(svc.Annotations, "svcbridge.io/remote-endpoints")
	})
}
