package mirror_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// forceAffinity is a webhook that overrides a field which the writer owns.
func forceAffinity(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Allowed: true, PatchType: ptr.To(admissionv1.PatchTypeJSONPatch),
		Patch: []byte(`[{"op": "add", "path": "/spec/sessionAffinity", "value": "ClientIP"}]`),
	}
	_ = json.NewEncoder(w).Encode(review)
}

func TestBacksOffFromAWebhook(t *testing.T) {
	s := newScene(t)
	webhook := httptest.NewTLSServer(http.HandlerFunc(forceAffinity))
	t.Cleanup(webhook.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})
	s.west.ApplyYAML(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: affinity.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  clientConfig: {url: "%s", caBundle: %s}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [services], operations: [CREATE, UPDATE]}]
`, s.ns, webhook.URL, base64.StdEncoding.EncodeToString(ca)))
	s.await(func() error {
		probe, err := s.west.Client.CoreV1().Services(s.ns).
			Create(t.Context(), lab.Service(s.ns, "probe"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return err
		}
		return equal("affinity", probe.Spec.SessionAffinity, corev1.ServiceAffinityClientIP)
	})

	web := s.export("web", "10.1.0.1")
	requests, began := s.Audit(), time.Now()
	daemon := s.start()
	s.await(rig.HasRow(daemon, s.origin("web"), plan.StateDegraded, rig.Problem("Overridden")))
	for i := range 20 {
		address := fmt.Sprint("10.1.1.", i+1)
		s.east.SetAddresses(web, address)
		s.await(s.mirrors("web", address))
	}
	// The first wait is a second, and each later one is longer.
	if updates := requests().Verbs("update").On("services"); float64(len(updates)) > time.Since(began).Seconds() {
		t.Errorf("the Service was written %d times in %v", len(updates), time.Since(began))
	}
	s.await(s.hasEvents(s.ns, "Overridden", s.origin("web"), 1))
}
