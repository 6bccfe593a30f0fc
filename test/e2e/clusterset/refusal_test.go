package clusterset

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// probeService tries to create a Service in west, as a dry run.
func (w *world) probeService() error {
	_, err := w.west.Client.CoreV1().Services(w.ns).Create(w.t.Context(), lab.Service(w.ns, "probe"), rig.DryRun)
	return err
}

// fillQuota leaves west no room for a second Service. It writes the quota's status too, since
// no controller does that here.
func (w *world) fillQuota() {
	w.west.Kubectl("-n", w.ns, "create", "quota", "few", "--hard=services=1")
	w.west.Kubectl("-n", w.ns, "patch", "quota", "few", "--subresource=status", "--type=merge",
		"-p", `{"status":{"hard":{"services":"1"},"used":{"services":"1"}}}`)
	lab.Eventually(w.t, func() error { return equal(apierrors.IsForbidden(w.probeService()), true) })
}

// getsNoTraffic is the condition that the status has a cluster serving none of a key's Services.
func (w *world) getsNoTraffic(daemon *lab.TestDaemon, name, cluster string) func() error {
	return func() error {
		rows, err := rig.Rows(daemon, w.origin(name))
		for _, row := range rows {
			if slices.Contains(rig.Serving(row), cluster) {
				err = errors.Join(err, fmt.Errorf("the status says that %s serves: %+v", cluster, row))
			}
		}
		return err
	}
}

func TestEndpointsInPlaceGoWhileTheMergedServiceIsRefused(t *testing.T) {
	t.Parallel()
	policy := func(answer metav1.StatusReason) func(*world) {
		return func(w *world) { rig.DenyCreates(w.t, w.west, w.ns, "services", answer, w.probeService) }
	}
	refusals := []struct {
		name, reason string
		begin        func(*world)
	}{
		{"quota", "Forbidden", (*world).fillQuota},
		{"policy with 403", "Forbidden", policy(metav1.StatusReasonForbidden)},
		{"policy with 422", "Rejected", policy(metav1.StatusReasonInvalid)},
	}
	for _, refusal := range refusals {
		begin := func(t *testing.T) (*world, *lab.TestDaemon) {
			w := newWorld(t)
			w.serve(w.west, "web", "10.1.0.1", global, inPlace("active"))
			w.serve(w.east, "web", "10.2.0.1", global)
			refusal.begin(w)
			daemon := w.install(w.west, w.east).start()
			lab.Eventually(t, w.west.HasAddresses(w.ns, "web", "10.1.0.1", "10.2.0.1"))
			lab.Eventually(t, rig.HasProblem(daemon, w.origin("web"), refusal.reason))
			return w, daemon
		}
		t.Run(refusal.name+", source deleted", func(t *testing.T) {
			w, daemon := begin(t)
			w.east.DeleteService(w.ns, "web")
			lab.Eventually(t, w.west.HasRoutes(w.ns, "web", "http>10.1.0.1"))
			lab.Eventually(t, w.getsNoTraffic(daemon, "web", "east"))
			lab.Eventually(t, rig.HasProblem(daemon, w.origin("web"), refusal.reason))
		})
		t.Run(refusal.name+", annotation removed", func(t *testing.T) {
			w, daemon := begin(t)
			w.west.EditService(w.ns, "web", func(svc *corev1.Service) { clear(svc.Annotations) })
			lab.Eventually(t, w.west.HasRoutes(w.ns, "web", "http>10.1.0.1"))
			lab.Eventually(t, rig.HasProblem(daemon, w.origin("web"), refusal.reason))
		})
	}
}

// forbidWrites answers 403 to the writes whose path matches.
func forbidWrites(matches func(path string) bool) lab.Interceptor {
	return func(rw http.ResponseWriter, r *http.Request) bool {
		forbidden := r.Method != http.MethodGet && matches(r.URL.Path)
		if forbidden {
			rw.WriteHeader(http.StatusForbidden)
		}
		return forbidden
	}
}

// East's departure changes every output of the key, and one of them can't be written.
func TestOnlyTheRefusedOutputWaits(t *testing.T) {
	t.Parallel()
	containing := func(text string) func(*world) lab.Interceptor {
		return func(*world) lab.Interceptor {
			return forbidWrites(func(target string) bool { return strings.Contains(target, text) })
		}
	}
	slicesOf := func(service string) func(*world) lab.Interceptor {
		return func(w *world) lab.Interceptor {
			names := map[string]bool{}
			for _, slice := range w.west.Slices(w.ns, service) {
				names[slice.Name] = true
			}
			return forbidWrites(func(target string) bool { return names[path.Base(target)] })
		}
	}
	for _, c := range []struct {
		refused string
		refuse  func(*world) lab.Interceptor
		// following are the Services whose slices can still be written.
		following []string
	}{
		{"merged Service", containing("/services/web-global"), []string{"web", "web-global"}},
		{"ServiceImport", containing("/serviceimports"), []string{"web", "web-global"}},
		{"merged slices", slicesOf("web-global"), []string{"web"}},
		{"slices in place", slicesOf("web"), []string{"web-global"}},
	} {
		t.Run(c.refused, func(t *testing.T) {
			w := newWorld(t)
			w.serve(w.west, "web", "10.1.0.1", inPlace("active"))
			w.serve(w.east, "web", "10.2.0.1")
			w.serve(w.north, "web", "10.3.0.1")
			for _, cluster := range []*lab.TestCluster{w.west, w.east, w.north} {
				w.export(cluster, "web", mcs.ServiceExportSpec{})
			}
			home := w.install(w.west, w.east, w.north)
			link := w.west.NewLink(home.Account)
			daemon := home.start("--kubeconfig=" + link.Kubeconfig)
			outputs := []string{"web", "web-global"}
			for _, name := range outputs {
				lab.Eventually(t, w.west.HasAddresses(w.ns, name, "10.1.0.1", "10.2.0.1", "10.3.0.1"))
			}
			lab.Eventually(t, w.imports(w.west, "web", "ClusterSetIP http:80 from east,north,west"))

			link.Intercept(c.refuse(w))
			w.east.DeleteService(w.ns, "web")
			for _, name := range c.following {
				lab.Eventually(t, w.west.HasRoutes(w.ns, name, "http>10.1.0.1", "http>10.3.0.1"))
				lab.Eventually(t, rig.IsServedBy(daemon, w.origin("web"), name, "west", "north"))
			}
			lab.Eventually(t, rig.HasProblem(daemon, w.origin("web"), "Forbidden"))

			link.Heal()
			for _, name := range outputs {
				lab.Eventually(t, w.west.HasRoutes(w.ns, name, "http>10.1.0.1", "http>10.3.0.1"))
			}
			lab.Eventually(t, w.imports(w.west, "web", "ClusterSetIP http:80 from north,west"))
		})
	}
}
