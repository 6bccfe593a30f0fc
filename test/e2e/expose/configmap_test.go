package expose

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func (s *site) deleteConfigMap() {
	lab.Check(s.t, s.east.Client.CoreV1().ConfigMaps(s.ns).Delete(s.t.Context(), s.configMap, metav1.DeleteOptions{}))
}

func handWritten(address string) string {
	return fmt.Sprintf(`{ "address": %q, "protocol": "tcp", "port": 80, "note": "mine", "targets": [{"selector": `+
		`"app=web", "targetPort": 8080}] }`, address)
}

func TestHandEditsAreNeverLost(t *testing.T) {
	s := newSite(t)
	s.pod("web", 0, "10.1.0.1")
	link := s.east.NewLink(s.install.Account)
	daemon := s.start("--kubeconfig=" + link.Kubeconfig)
	edits := map[string]string{
		"junk": "{ not JSON", "far": `{"address":"far","protocol":"tcp","port":80,"origin":"f00"}`,
	}
	for address, text := range edits {
		s.writeEntry(address, text)
	}
	for i := range 15 {
		address := fmt.Sprint("hand-", i)
		edits[address] = handWritten(address)
		s.deployment(fmt.Sprint("app-", i), "expose=tcp")
		s.writeEntry(address, edits[address])
	}
	s.await(s.hasEntry("app-14", "annotation"))

	// This edit falls between the daemon's read and its write for certain.
	edits["late"] = handWritten("late")
	s.beforeNextWrite(link, func() { s.deployment("junk", "expose=tcp", "address=last") }, func() {
		s.writeEntry("late", edits["late"])
	})
	s.await(s.hasEntry("last", "annotation"), s.routes(s.east, "late", "80>10.1.0.1:8080"),
		s.east.HasNoService(s.ns, "far"),
		rig.HasRow(daemon, "local/"+s.ns+"/junk", plan.StateBlocked, rig.Problem("Invalid", `"junk"`, "JSON")))
	for address, text := range edits {
		lab.Check(t, s.hasEntry(address, text)())
	}
	if daemon.Metrics().Sum("svcbridge_writes_total", "resource=configmaps", "result=conflict") == 0 {
		t.Error("no write met a conflict")
	}
}

// beforeNextWrite calls cause, and then edit while the daemon's next update of
// the ConfigMap waits in the link.
func (s *site) beforeNextWrite(link *lab.TestLink, cause, edit func()) {
	arrived, release := make(chan struct{}, 1), make(chan struct{})
	defer close(release)
	link.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, s.configMap) {
			select {
			case arrived <- struct{}{}:
			default:
			}
			<-release
		}
		return false
	})
	cause()
	select {
	case <-arrived:
	case <-time.After(lab.Patience):
		s.t.Fatal("the daemon didn't write")
	}
	edit()
}

func TestDeletedConfigMapComesBack(t *testing.T) {
	s := newSite(t)
	s.deployment("web", "expose=tcp")
	s.statefulSet("db", "expose=tcp", "headless=true")
	s.writeEntry("hand", handWritten("hand"))
	daemon := s.start()
	s.await(s.hasServices(s.east, "db", "db-exposed", "hand", "web"))
	before := s.east.Service(s.ns, "web")
	requests := s.install.Audit()

	s.deleteConfigMap()
	s.await(s.hasEntry("web", "annotation"), s.hasEntry("db", "headless"),
		s.hasServices(s.east, "db", "db-exposed", "web"))
	daemon.Terminate()
	s.deleteConfigMap()
	s.await(rig.IsIdle(s.start(), 2), s.hasEntry("web", "annotation"))

	if s.east.Service(s.ns, "web").Spec.ClusterIP != before.Spec.ClusterIP {
		t.Error("the ClusterIP changed")
	}
	if writes := requests().On("services").Writes(); len(writes) != 1 || writes[0].Name != "hand" {
		t.Errorf("only the hand-written entry's Service should be touched:\n%s", writes)
	}
}

func TestConfigMapThatWasMadeAndDeletedUnseenComesBack(t *testing.T) {
	s := newSite(t)
	link := s.east.NewLink(s.install.Account)
	s.deployment("web", "expose=tcp")
	link.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/configmaps") {
			link.Intercept(nil)
			link.HoldWatches()
		}
		return false
	})
	s.start("--kubeconfig=" + link.Kubeconfig)
	s.await(s.hasEntry("web", "annotation"))
	s.deleteConfigMap()
	link.ExpireWatches()
	s.await(s.hasEntry("web", "annotation"), s.hasServices(s.east, "web"))
}

func TestHandWrittenHeadlessOutlivesItsStatefulSet(t *testing.T) {
	s := newSite(t)
	s.writeEntry("db",
		`{"address":"db","protocol":"tcp","port":5432,"headless":{"name":"db","size":3},"targets":null,"note":"mine"}`)
	s.statefulSet("db")
	s.pod("db", 0, "10.1.0.1")
	s.start()
	s.await(s.hasEntry("db", `"size":1`), s.routes(s.east, "db-exposed", "db-0 5432>10.1.0.1:5432"))
	s.remove("statefulsets/db")
	s.await(s.hasEntry("db", `"size":0`), s.hasEntry("db", `"note":"mine"`), s.routes(s.east, "db-exposed"))
	s.writeEntry("db", "")
	s.await(s.hasServices(s.east, "db"))
}

func TestNearlyFullConfigMap(t *testing.T) {
	s := newSite(t)
	s.deployment("old", "expose=tcp")
	s.pod("old", 0, "10.1.0.1")
	daemon := s.start()
	s.east.Service(s.ns, "old")
	s.writeEntry("pad", strings.Repeat("x", 1<<20-2000))
	s.await(rig.HasState(daemon, "local/"+s.ns+"/pad", plan.StateBlocked))

	s.deployment("new", "expose=tcp")
	s.annotate("deployments/old", "port", "1:8080,2:8080,3:8080")
	s.await(s.east.HasEvent(s.ns, "new", "ConfigMapFull"),
		s.routes(s.east, "old", "1>10.1.0.1:8080", "2>10.1.0.1:8080", "3>10.1.0.1:8080"))
	s.writeEntry("pad", "")
	s.await(s.hasServices(s.east, "new", "old"))
}

func TestRestart(t *testing.T) {
	s := newSite(t)
	s.deployment("solo", "expose=http2")
	s.deployment("blue", "expose=http", "address=web", "port=80:http")
	s.deployment("green", "expose=http", "address=web", "port=80:8080")
	s.statefulSet("db", "expose=tcp", "headless=true", "port=8080")
	s.east.CreateService(s.ns, "alias", lab.DualStack, lab.WithSelector("app", "blue"),
		lab.WithAnnotation("svcbridge.io/expose", "tcp"))
	s.writeEntry("hand", `{"address":"hand","protocol":"tcp","ports":[80],"targets":[{"service":"alias"}]}`)
	for i, app := range []string{"blue", "green", "db"} {
		s.pod(app, 0, fmt.Sprint("10.1.0.", i+1))
	}
	daemon := s.start()
	s.await(s.routes(s.east, "web", "80>10.1.0.1:8080", "80>10.1.0.2:8080"),
		s.routes(s.east, "db-exposed", "db-0 8080>10.1.0.3:8080"),
		s.routes(s.east, "hand", "80>10.1.0.1:8080"), s.routes(s.east, "alias-exposed", "80>10.1.0.1:8080"),
		s.routes(s.east, "solo"), rig.IsIdle(daemon, 5))
	daemon.Terminate()

	requests := s.install.Audit()
	daemon = s.start()
	s.await(rig.IsIdle(daemon, 5))
	lab.Consistently(t, 500*time.Millisecond, func() error {
		if writes := requests().Writes(); len(writes) > 0 {
			return fmt.Errorf("the restart wrote:\n%s", writes)
		}
		return nil
	})
	daemon.Terminate()

	s.remove("deployments/solo")
	s.remove("deployments/green")
	s.annotate("statefulsets/db", "expose", "")
	s.writeEntry("hand", "")
	s.start()
	s.await(s.hasServices(s.east, "alias", "alias-exposed", "db", "web"), s.routes(s.east, "web", "80>10.1.0.1:8080"))
}

func TestChangesAreBatched(t *testing.T) {
	s := newSite(t)
	const count = 30
	for i := range count {
		s.deployment(fmt.Sprint("app-", i), "expose=tcp")
	}
	requests := s.install.Audit()
	s.start()
	for i := range count {
		s.east.Service(s.ns, fmt.Sprint("app-", i))
	}
	made := requests().Writes().Where(func(r lab.Request) bool { return r.Code < 300 })
	if len(made.On("configmaps")) != 1 || len(made.On("services")) != count || len(made.On("endpointslices")) > 0 {
		t.Errorf("want one write of the ConfigMap and one for each Service:\n%s", made)
	}
	lab.Check(t, s.east.Client.AppsV1().Deployments(s.ns).
		DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	s.await(s.hasServices(s.east), s.hasNoConfigMap)
}
