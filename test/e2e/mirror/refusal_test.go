package mirror_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestWritesResumeWhenAPolicyGoes(t *testing.T) {
	s := newScene(t)
	web := s.export("web", "10.1.0.1")
	daemon := s.start()
	s.await(s.mirrors("web", "10.1.0.1"))
	liftServices := rig.DenyWrites(t, s.west, s.ns, "services", func() error {
		_, err := s.west.Client.CoreV1().Services(s.ns).Create(t.Context(), lab.Service(s.ns, "probe"), rig.DryRun)
		return err
	})
	liftSlices := rig.DenyWrites(t, s.west, s.ns, "endpointslices", func() error {
		_, err := s.west.Client.DiscoveryV1().EndpointSlices(s.ns).
			Create(t.Context(), lab.Slice(web, "probe"), rig.DryRun)
		return err
	})
	s.export("db", "10.1.0.3")
	s.east.SetAddresses(web, "10.1.0.2")
	s.await(rig.HasRow(daemon, s.origin("db"), plan.StateBlocked, rig.Problem("Rejected", rig.Denial)),
		rig.HasRow(daemon, s.origin("web"), plan.StateDegraded, rig.Problem("Rejected", rig.Denial)))

	liftSlices()
	liftServices()
	lab.EventuallyWithin(t, time.Minute, s.mirrors("web", "10.1.0.2"))
	s.await(s.mirrors("db", "10.1.0.3"), rig.HasState(daemon, s.origin("db"), plan.StateSynced),
		rig.HasState(daemon, s.origin("web"), plan.StateSynced))
}

func TestEndpointsGoWhileTheServiceCannotBeUpdated(t *testing.T) {
	s := newScene(t)
	s.export("web", "10.1.0.1")
	link := s.west.NewLink(s.Account)
	daemon := s.start("--kubeconfig", link.Kubeconfig)
	s.await(s.mirrors("web", "10.1.0.1"))

	link.Intercept(lab.Deny(http.MethodPut, "/services/web-east"))
	s.east.EditService(s.ns, "web", lab.WithPorts(lab.TCP("http", 81, lab.TargetPort)))
	refused := rig.HasRow(daemon, s.origin("web"), plan.StateDegraded, rig.Problem("Forbidden"))
	s.await(refused)
	s.east.DeleteSlice(s.ns, "web")
	s.await(s.mirrors("web"), refused)
}

// prepareRecreation leaves a headless mirror of web whose source now has a
// ClusterIP, and no daemon running.
func (s *scene) prepareRecreation() (mirror *corev1.Service) {
	s.east.SetAddresses(s.east.CreateService(s.ns, "web", s.exported, lab.Headless), "10.1.0.1")
	daemon := s.start()
	s.await(s.mirrors("web", "10.1.0.1"))
	daemon.Terminate()
	s.east.DeleteService(s.ns, "web")
	s.export("web", "10.1.0.1")
	return s.west.Service(s.ns, "web-east")
}

// fillQuota writes the status too, so that the quota is full with no controller.
func (s *scene) fillQuota(services int64) {
	quotas := s.west.Client.CoreV1().ResourceQuotas(s.ns)
	limit := corev1.ResourceList{corev1.ResourceServices: *resource.NewQuantity(services, resource.DecimalSI)}
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: "full"}, Spec: corev1.ResourceQuotaSpec{Hard: limit},
	}
	quota = lab.Must(quotas.Create(s.t.Context(), quota, metav1.CreateOptions{}))(s.t)
	quota.Status = corev1.ResourceQuotaStatus{Hard: limit, Used: limit}
	lab.Must(quotas.UpdateStatus(s.t.Context(), quota, metav1.UpdateOptions{}))(s.t)
	s.await(func() error {
		_, err := s.west.Client.CoreV1().Services(s.ns).Create(s.t.Context(), lab.Service(s.ns, "probe"), rig.DryRun)
		return equal("the quota is in force", strings.Contains(fmt.Sprint(err), "exceeded quota"), true)
	})
}

func hasClusterIP(svc *corev1.Service) error {
	return equal("has a ClusterIP", strings.HasPrefix(svc.Spec.ClusterIP, "10.96."), true)
}

func TestServiceIsReplacedAtAFullQuota(t *testing.T) {
	s := newScene(t)
	s.prepareRecreation()
	s.fillQuota(1)
	daemon := s.start()
	s.await(s.west.HasService(s.ns, "web-east", hasClusterIP), s.mirrors("web", "10.1.0.1"),
		rig.HasState(daemon, s.origin("web"), plan.StateSynced))
	s.await(func() error {
		_, marked := s.west.Slices(s.ns, "web-east")[0].Labels[corev1.IsHeadlessService]
		return equal("the slice's headless label", marked, false)
	})
}

func TestServiceStaysWhileTheClusterIPRangeIsFull(t *testing.T) {
	s := newScene(t)
	s.west = lab.NewCluster(t, lab.ClusterOptions{
		Name: "small", IPv4Only: true, APIServerArgs: []string{"--service-cluster-ip-range=10.96.0.0/29"},
	})
	lab.Check(t, rig.Install(t.Context(), s.west.Cluster))
	s.west.CreateNamespace(s.ns)
	s.Installation = rig.New(t, s.west)
	s.exported = lab.WithLabel("export", s.Name)
	before := s.prepareRecreation()
	s.west.Service(metav1.NamespaceDefault, "kubernetes")
	for i := range 5 { // of the range's six addresses, the API server's Service has one
		s.west.CreateService(s.ns, fmt.Sprint("filler-", i))
	}

	daemon := s.start()
	stays := func() {
		t.Helper()
		s.await(rig.HasState(daemon, s.origin("web"), plan.StateDegraded, "range is full"))
		lab.Check(t, s.west.HasService(s.ns, "web-east", isSame(before))())
		lab.Check(t, s.mirrors("web", "10.1.0.1")())
	}
	stays()
	daemon.Terminate()
	s.fillQuota(6)
	daemon = s.start()
	stays()

	s.west.DeleteService(s.ns, "filler-0")
	s.await(s.west.HasService(s.ns, "web-east", hasClusterIP), s.mirrors("web", "10.1.0.1"))
}

func TestRetryAfterAsADateIsObeyed(t *testing.T) {
	for _, seconds := range []int{2, 5} {
		t.Run(fmt.Sprint(seconds, "s"), func(t *testing.T) {
			s := newScene(t)
			s.export("web", "10.1.0.1")
			link := s.west.NewLink(s.Account)
			attempts := make(chan time.Time, 100)
			link.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "/services") {
					return false
				}
				attempts <- time.Now()
				if len(attempts) > 1 {
					return false
				}
				serverTime := time.Now().UTC().Add(-time.Hour) // its clock is wrong
				w.Header().Set("Date", serverTime.Format(http.TimeFormat))
				w.Header().Set("Retry-After",
					serverTime.Add(time.Duration(seconds)*time.Second).Format(http.TimeFormat))
				w.WriteHeader(http.StatusServiceUnavailable)
				return true
			})
			s.start("--kubeconfig", link.Kubeconfig)
			s.await(s.mirrors("web", "10.1.0.1"))
			checkWaited(t, attempts, seconds)
		})
	}
}
