package expose

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestDeploymentReachesWest(t *testing.T) {
	s := newSite(t)
	s.deployment("web")
	s.pod("web", 0, "10.1.0.1")
	s.link()

	s.annotate("deployments/web", "expose", "http")
	s.await(s.routes(s.west, "web-east", "8080>10.1.0.1:8080", "9090>10.1.0.1:9090"))
	if got := s.west.Service(s.ns, "web-east").Spec.Ports[0].AppProtocol; got == nil || *got != "http" {
		t.Errorf("appProtocol is %v", got)
	}
	s.annotate("deployments/web", "port", "80:http")
	s.pod("web", 1, "10.1.0.2")
	s.await(s.routes(s.west, "web-east", "80>10.1.0.1:8080", "80>10.1.0.2:8080"))
	s.annotate("deployments/web", "address", "front")
	s.await(s.hasServices(s.west, "front-east"), s.hasServices(s.east, "front"))

	s.annotate("deployments/web", "expose", "")
	s.await(s.west.HasNoService(s.ns, "front-east"), s.east.HasNoService(s.ns, "front"), s.hasNoConfigMap)
}

func TestHeadlessStatefulSetReachesWest(t *testing.T) {
	s := newSite(t)
	s.statefulSet("db", "expose=tcp", "headless=true", "port=8080")
	governing := s.east.Service(s.ns, "db")
	s.pod("db", 0, "10.1.0.1")
	s.link()
	s.await(s.routes(s.west, "db-east", "db-0 8080>10.1.0.1:8080"), s.hasServices(s.east, "db", "db-exposed"))

	s.patch("statefulsets/db", `{"spec":{"replicas":2}}`)
	s.pod("db", 1, "10.1.0.2")
	s.await(s.routes(s.west, "db-east", "db-0 8080>10.1.0.1:8080", "db-1 8080>10.1.0.2:8080"),
		s.hasEntry("db", `"size":2`))
	s.patch("statefulsets/db", `{"spec":{"replicas":1}}`)
	s.east.DeletePod(s.ns, "db-1")
	s.await(s.routes(s.west, "db-east", "db-0 8080>10.1.0.1:8080"), s.hasEntry("db", `"size":1`))

	s.annotate("statefulsets/db", "expose", "")
	s.await(s.west.HasNoService(s.ns, "db-east"), s.east.HasNoService(s.ns, "db-exposed"), s.hasNoConfigMap)
	if s.east.Service(s.ns, "db").ResourceVersion != governing.ResourceVersion {
		t.Error("the governing Service was written")
	}
}

func TestServiceReachesWest(t *testing.T) {
	s := newSite(t)
	s.pod("a", 0, "10.1.0.1")
	s.pod("b", 0, "10.1.0.2")
	own := s.east.CreateService(s.ns, "web", lab.WithSelector("app", "a"),
		lab.WithAnnotation("svcbridge.io/expose", "http"))
	backend := s.east.CreateService(s.ns, "backend", lab.WithPorts(lab.TCP("sql", 5432, 6432)))
	s.east.SetAddresses(backend, "10.2.0.1")
	s.link()
	s.await(s.routes(s.west, "web-east", "80>10.1.0.1:8080"), s.hasServices(s.east, "backend", "web", "web-exposed"))
	if s.east.Service(s.ns, "web").ResourceVersion != own.ResourceVersion {
		t.Error("the user's Service was written")
	}

	s.east.EditService(s.ns, "web", lab.WithSelector("app", "b"))
	s.await(s.routes(s.west, "web-east", "80>10.1.0.2:8080"))
	s.east.EditService(s.ns, "web", lab.WithAnnotation("svcbridge.io/target", "backend"))
	s.await(s.routes(s.west, "web-east", "80>10.2.0.1:6432"))
	s.east.SetAddresses(backend, "10.2.0.2")
	s.await(s.routes(s.west, "web-east", "80>10.2.0.2:6432"))

	s.east.EditService(s.ns, "web", func(svc *corev1.Service) { delete(svc.Annotations, "svcbridge.io/expose") })
	s.await(s.west.HasNoService(s.ns, "web-east"), s.east.HasNoService(s.ns, "web-exposed"), s.hasNoConfigMap)
}

func TestTargetInAnotherNamespace(t *testing.T) {
	s := newLoneSite(t)
	other := lab.NewNamespace(s.east)
	s.east.SetAddresses(s.east.CreateService(other, "api"), "10.2.0.1")
	s.east.CreateService(s.ns, "web", lab.WithAnnotation("svcbridge.io/expose", "tcp"),
		lab.WithAnnotation("svcbridge.io/target", "api."+other))
	s.start("--watch-namespace=")
	s.await(s.east.HasEvent(s.ns, "web", "TargetUnusable"), s.routes(s.east, "web-exposed"))

	s.east.EditService(other, "api", lab.WithLabel("svcbridge.io/export", "true"))
	s.await(s.routes(s.east, "web-exposed", "80>10.2.0.1:8080"))
	s.east.EditService(other, "api", lab.WithoutLabel("svcbridge.io/export"))
	s.await(s.routes(s.east, "web-exposed"))
}

func TestSharedAddress(t *testing.T) {
	s := newSite(t)
	s.deployment("blue", "expose=http", "address=web", "port=80:8080")
	s.pod("blue", 0, "10.1.0.1")
	s.pod("green", 0, "10.1.0.2")
	s.link()
	s.await(s.routes(s.west, "web-east", "80>10.1.0.1:8080"))
	before := s.east.Service(s.ns, "web")
	checkNoGap := s.watchForGap("web", "10.1.0.1")

	s.deployment("green", "expose=http", "address=web", "port=80:9090")
	s.deployment("red", "expose=tcp", "address=web", "port=80")
	s.await(s.routes(s.west, "web-east", "80>10.1.0.1:8080", "80>10.1.0.2:9090"), s.hasServices(s.west, "web-east"),
		s.east.HasEvent(s.ns, "red", "Disagreement"))
	s.east.SetPodReady(s.ns, "green-0", false)
	s.await(s.routes(s.west, "web-east", "80>10.1.0.1:8080"))
	s.east.SetPodReady(s.ns, "green-0", true)

	s.remove("deployments/green")
	s.await(s.hasServices(s.east, "web"), s.routes(s.west, "web-east", "80>10.1.0.1:8080"))
	if s.east.Service(s.ns, "web").UID != before.UID {
		t.Error("the Service was made anew")
	}
	checkNoGap()
}

// watchForGap returns a function that replays each change of a Service's slices
// in east since this call, and fails the test if an address was ever missing.
func (s *site) watchForGap(service, address string) func() {
	client := s.east.Client.DiscoveryV1().EndpointSlices(s.ns)
	options := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service}
	start := lab.Must(client.List(s.t.Context(), options))(s.t)
	return func() {
		const marker = "end-of-replay"
		s.east.PutSlice(lab.Slice(lab.Service(s.ns, service), marker, "10.9.9.9"))
		has := map[string]bool{}
		note := func(slice *discoveryv1.EndpointSlice) {
			delete(has, slice.Name)
			if slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool {
				return e.Addresses[0] == address
			}) {
				has[slice.Name] = true
			}
		}
		for i := range start.Items {
			note(&start.Items[i])
		}
		options.ResourceVersion = start.ResourceVersion
		events := lab.Must(client.Watch(s.t.Context(), options))(s.t)
		defer events.Stop()
		for event := range events.ResultChan() {
			slice := event.Object.(*discoveryv1.EndpointSlice)
			note(slice)
			if event.Type == watch.Deleted {
				delete(has, slice.Name)
			}
			if len(has) == 0 {
				s.t.Fatalf("%s was missing after %s %s", address, event.Type, slice.Name)
			}
			if slice.Name == marker {
				return
			}
		}
		s.t.Fatal("the replay broke off")
	}
}

func TestInvalidAnnotationKeepsTheLastGoodDefinition(t *testing.T) {
	s := newSite(t)
	s.daemonSet("web", "expose=tcp", "port=80:8080")
	s.pod("web", 0, "10.1.0.1")
	daemon := s.start()
	before := s.east.Service(s.ns, "web")

	s.annotate("daemonsets/web", "port", "eighty")
	s.await(s.east.HasEvent(s.ns, "web", "Invalid"),
		rig.HasRow(daemon, "local/"+s.ns+"/DaemonSet:web", plan.StateBlocked,
			rig.Problem("Invalid", `"eighty"`, "80:8080")))
	s.deleteConfigMap()
	s.await(s.hasEntry("web", `"ports":[80]`), s.routes(s.east, "web", "80>10.1.0.1:8080"))

	s.annotate("daemonsets/web", "port", "81:8080")
	s.await(s.routes(s.east, "web", "81>10.1.0.1:8080"), func() error {
		status, err := rig.Status(t.Context(), daemon.Daemon)
		if err == nil &&
			(len(status.Services) != 1 || status.Services[0].State != plan.StateSynced ||
				status.Services[0].ReadyEndpoints != 1) {
			return fmt.Errorf("the status has %+v", status.Services)
		}
		return err
	})
	if s.east.Service(s.ns, "web").UID != before.UID {
		t.Error("the Service was made anew")
	}
}

func TestUsersServiceKeepsItsName(t *testing.T) {
	s := newSite(t)
	own := s.east.CreateService(s.ns, "web")
	s.deployment("web", "expose=tcp")
	s.await(rig.HasRow(s.start(), "local/"+s.ns+"/web", plan.StateBlocked,
		rig.Problem("NameConflict", "another address")))
	if s.east.Service(s.ns, "web").ResourceVersion != own.ResourceVersion {
		t.Error("the user's Service was written")
	}
}

func TestSkupperAnnotations(t *testing.T) {
	s := newSite(t)
	s.configMap = "skupper-services"
	s.writeEntry("web", `{"address":"web","protocol":"tcp","port":1,"targets":[{"name":"web","selector":"app=web"}],`+
		`"origin":"annotation"}`)
	s.deployment("web", "skupper.io/proxy=tcp")
	s.deployment("api", "expose=tcp")
	s.pod("web", 0, "10.1.0.1")
	s.start("--expose-skupper")
	s.await(s.routes(s.east, "web", "8080>10.1.0.1:8080", "9090>10.1.0.1:9090"),
		s.hasEntry("api", `"ports":[8080,9090]`))
}

func TestCheckKnowsTheRole(t *testing.T) {
	s := newSite(t)
	check := func(install *rig.Installation) lab.Result {
		return lab.Svcbridge(t,
			append([]string{"check"}, install.Args("--controllers=expose", "--expose-skupper")...)...)
	}
	if result := check(s.install); result.Code != 0 {
		t.Errorf("with the shipped role: %+v", result)
	}
	if result := check(rig.New(t, s.east)); result.Code == 0 || !strings.Contains(result.Stdout, "statefulsets") ||
		!strings.Contains(result.Stdout, "configmaps") {
		t.Errorf("without it: %+v", result)
	}
}

func TestPortOfANativeSidecar(t *testing.T) {
	s := newSite(t)
	s.deployment("web", "expose=http")
	s.daemonSet("agent", "expose=http")
	s.statefulSet("db", "expose=http", "address=data")
	for _, workload := range []string{"deployments/web", "daemonsets/agent", "statefulsets/db"} {
		s.patch(workload, `{"spec":{"template":{"spec":{
			"containers":[{"name":"app","image":"app.invalid/app"}],
			"initContainers":[
				{"name":"setup","image":"app.invalid/setup","ports":[{"containerPort":7000}]},
				{"name":"proxy","image":"app.invalid/proxy","restartPolicy":"Always",
				"ports":[{"name":"proxy","containerPort":4180}]}]}}}}`)
	}
	s.pod("web", 0, "10.1.0.1")
	s.pod("agent", 0, "10.1.0.2")
	s.pod("db", 0, "10.1.0.3")
	s.start()
	s.await(s.routes(s.east, "web", "4180>10.1.0.1:4180"), s.routes(s.east, "agent", "4180>10.1.0.2:4180"),
		s.routes(s.east, "data", "4180>10.1.0.3:4180"))

	s.annotate("deployments/web", "port", "80:proxy")
	s.await(s.routes(s.east, "web", "80>10.1.0.1:4180"))
}
