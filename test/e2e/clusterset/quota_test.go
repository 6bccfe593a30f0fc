package clusterset

import (
	"errors"
	"strings"
	"testing"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestAnExportSaysThatAQuotaRefusesItsMergedService(t *testing.T) {
	w := newWorld(t)
	w.serve(w.west, "web", "10.1.0.1")
	w.fillQuota()
	w.export(w.west, "web", mcs.ServiceExportSpec{})
	w.install(w.west).start()

	lab.Eventually(t, w.hasCondition(w.west, "web", "Ready", "False Failed"))
	export := lab.Must(rig.MCS(w.west.Cluster).ServiceExports(w.ns).Get(t.Context(), "web", metav1.GetOptions{}))(t)
	if message := apimeta.FindStatusCondition(export.Status.Conditions, "Ready").Message; !strings.Contains(message,
		"exceeded quota: few") {
		t.Errorf("the condition says %q", message)
	}
	w.west.Kubectl("-n", w.ns, "delete", "quota", "few")
	lab.Eventually(t, func() error {
		return errors.Join(w.hasCondition(w.west, "web", "Ready", "True Ready")(), w.leadsTo("web", "10.1.0.1")())
	})
}
