package clusterset

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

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

func TestAServiceImportKeepsItsLastEndpointsWhileTheirReplacementIsRefused(t *testing.T) {
	w := newWorld(t)
	w.serve(w.east, "web", "10.2.0.1")
	w.export(w.east, "web", mcs.ServiceExportSpec{})
	s := w.install(w.west, w.east, w.north)
	link := w.west.NewLink(s.Account)
	s.start("--kubeconfig=" + link.Kubeconfig)
	lab.Eventually(t, w.importLeadsTo("web", "10.2.0.1"))
	link.Intercept(func(writer http.ResponseWriter, request *http.Request) bool {
		body, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
		return bytes.Contains(body, []byte("import-web")) &&
			lab.Deny(http.MethodPost, "/endpointslices")(writer, request)
	})
	w.serve(w.north, "web", "10.3.0.1", global)
	lab.Eventually(t, w.leadsTo("web", "10.2.0.1", "10.3.0.1"))
	w.east.EditService(w.ns, "web", lab.WithAnnotation("svcbridge.io/drain", "true"))
	lab.Eventually(t, w.leadsTo("web", "10.3.0.1"))
	lab.Consistently(t, time.Second, w.importLeadsTo("web", "10.2.0.1"))
	link.Intercept(nil)
	lab.Eventually(t, w.importLeadsTo("web", "10.3.0.1"))
}
