package chaos

import (
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// No garbage collector runs in the lab, so a deleted Service's slices stay while a quota keeps it from coming back.
func TestMissingServiceIsJudgedByTheOriginOfItsSlices(t *testing.T) {
	const controller, origin = "clusterset", "local/shop/web"
	slice := func(label, value string) discoveryv1.EndpointSlice {
		return discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{
			Namespace:   "shop",
			Labels:      map[string]string{meta.LabelController: controller, label: value},
			Annotations: map[string]string{meta.AnnotationOrigin: origin},
		}}
	}
	ofService, ofImport := slice(discoveryv1.LabelServiceName, "web-global"), slice(mcs.LabelServiceName, "web")
	name := cache.NewObjectName("shop", "web-global")
	wanted := claims{name: {{Controller: controller, Origin: origin, Ports: []string{"http:80/TCP"}}}}

	for order, left := range map[string][]discoveryv1.EndpointSlice{
		"the Service's slice first": {ofService, ofImport},
		"the import's slice first":  {ofImport, ofService},
		"only the import's slice":   {ofImport},
	} {
		for state, isMisreported := range map[plan.State]bool{plan.StateSynced: true, plan.StateBlocked: false} {
			var row report.ServiceStatus
			row.Controller, row.Origin, row.State = controller, origin, state
			status := report.Status{Leader: true, Services: []report.ServiceStatus{row}}
			got := misreported(wanted, snapshot{slices: left}.describe(), status)
			if _, found := got[name]; found != isMisreported {
				t.Errorf("with %s and the state %s, misreported is %t, want %t", order, state, found, isMisreported)
			}
		}
	}
}
