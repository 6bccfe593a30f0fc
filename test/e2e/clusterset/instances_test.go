package clusterset

import (
	"testing"

	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestOnlyTheInstanceWithTheImportWritesAnExportsConditions(t *testing.T) {
	w := newWorld(t)
	w.serve(w.west, "web", "10.1.0.1")
	w.export(w.west, "web", mcs.ServiceExportSpec{})
	lab.Eventually(t, w.hasState(w.install(w.west, w.east).start(), "web", plan.StateSynced))
	lab.Eventually(t, w.hasCondition(w.west, "web", "Ready", "True Ready"))

	second := w.install(w.west, w.east)
	second.ExpectNoWrite(func() {
		lab.Eventually(t, rig.HasProblem(second.start(), w.origin("web"), "NameConflict"))
	})
}
