package clusterset

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// routes is the condition that a merged Service's ports lead to exactly these
// ready endpoints, such as "http>10.1.0.1", in sorted order.
func (w *world) routes(name string, want ...string) func() error {
	return func() error {
		list, err := w.west.Cluster.Slices(w.t.Context(), w.ns, name+"-global")
		if err != nil {
			return err
		}
		var got []string
		for _, slice := range list {
			for _, port := range slice.Ports {
				for _, e := range slice.Endpoints {
					if meta.IsReady(e) {
						got = append(got, fmt.Sprint(*port.Name, ">", e.Addresses[0]))
					}
				}
			}
		}
		slices.Sort(got)
		return equal(got, want)
	}
}

func TestUnknownClusterInAnOrderIsNamed(t *testing.T) {
	w := newWorld(t)
	w.serve(w.west, "web", "10.1.0.1", global, failover("west,esat,east"))
	w.serve(w.east, "web", "10.2.0.1", global)
	home := w.install(w.west, w.east, w.north)
	home.links["north"].Refuse()
	daemon := home.start()
	lab.Eventually(t, w.hasState(daemon, "web", plan.StateDegraded, rig.Problem("Invalid", "esat")))
	lab.Eventually(t, w.leadsTo("web", "10.1.0.1"))
	w.setReady(w.west, "web", false)
	lab.Eventually(t, w.leadsTo("web", "10.2.0.1"))

	w.west.EditService(w.ns, "web", failover("west,north,east"))
	lab.Eventually(t, w.hasState(daemon, "web", plan.StateSynced, rig.Says("west,north,east")))
}

func TestFailoverWithPublishNotReadyAddresses(t *testing.T) {
	w := newWorld(t)
	w.serve(w.west, "web", "10.1.0.1", global, failover("local-first"), func(svc *corev1.Service) {
		svc.Spec.PublishNotReadyAddresses = true
	})
	w.serve(w.east, "web", "10.2.0.1", global)
	w.install(w.west, w.east).start("--failback-after=0")
	for _, step := range []struct {
		serving, terminating bool
		want                 string
	}{{true, false, "10.1.0.1"}, {false, false, "10.2.0.1"}, {true, false, "10.1.0.1"}, {true, true, "10.2.0.1"}} {
		w.west.EditSlice(w.ns, "web", func(slice *discoveryv1.EndpointSlice) {
			slice.Endpoints[0].Conditions = discoveryv1.EndpointConditions{
				Ready: new(true), Serving: &step.serving, Terminating: &step.terminating,
			}
		})
		lab.Eventually(t, w.leadsTo("web", step.want))
	}
}

func TestAClusterContributesOnlyItsOwnEndpoints(t *testing.T) {
	w := newWorld(t)
	attach := func(to *lab.TestCluster, svc *corev1.Service, from, address string) {
		slice := lab.Slice(svc, "from-"+from, address)
		slice.Labels[mcs.LabelSourceCluster] = from
		to.PutSlice(slice)
	}
	local := w.serve(w.west, "web", "10.1.0.1", global, failover("local-first"))
	remote := w.serve(w.east, "web", "10.2.0.1", global)
	attach(w.west, local, "east", "10.2.0.9")
	attach(w.east, remote, "east", "10.2.0.2")
	attach(w.east, remote, "west", "10.1.0.9")
	daemon := w.install(w.west, w.east).start()
	lab.Eventually(t, w.leadsTo("web", "10.1.0.1"))
	w.setReady(w.west, "web", false)
	lab.Eventually(t, w.leadsTo("web", "10.2.0.1", "10.2.0.2"))
	lab.Eventually(t, w.hasState(daemon, "web", plan.StateSynced, rig.Says("without its slices from east")))
}

func TestPortThatOnlyTheStandbyHas(t *testing.T) {
	w := newWorld(t)
	w.serve(w.west, "web", "10.1.0.1", global, failover("local-first"))
	w.serve(w.east, "web", "10.2.0.1", global, lab.WithPorts(lab.TCP("http", 80, 8080), lab.TCP("admin", 9090, 9090)))
	home := w.install(w.west, w.east)
	daemon := home.start("--failback-after=100ms")
	split := w.routes("web", "admin>10.2.0.1", "http>10.1.0.1")
	lab.Eventually(t, split)
	w.setReady(w.west, "web", false)
	lab.Eventually(t, w.routes("web", "admin>10.2.0.1", "http>10.2.0.1"))
	w.setReady(w.west, "web", true)
	lab.Eventually(t, split)

	// A daemon that starts while the standby is away doesn't take it for the serving cluster.
	daemon.Terminate()
	home.links["east"].Refuse()
	daemon = home.start("--failback-after=1h")
	lab.Eventually(t, w.hasState(daemon, "web", plan.StateWaiting,
		rig.Serves("west"), rig.Serves("east"), rig.Says("east stands by, but serves the port admin")))
	lab.Check(t, split())
}

func TestExportedAnnotationWithUpperCase(t *testing.T) {
	w := newWorld(t)
	w.serve(w.west, "web", "10.1.0.1")
	w.export(w.west, "web", mcs.ServiceExportSpec{ExportedAnnotations: map[string]string{"Example.com/Owner": "shop"}})
	daemon := w.install(w.west).start()
	lab.Eventually(t, func() error {
		imported, err := w.getImport(w.west, "web")
		if err != nil {
			return err
		}
		return equal(imported.Annotations["Example.com/Owner"], "shop")
	})
	lab.Eventually(t, w.hasState(daemon, "web", plan.StateSynced))
}

func TestImportIsWrittenWhenAPolicyGoes(t *testing.T) {
	w := newWorld(t)
	lift := rig.DenyWrites(t, w.west, w.ns, "serviceimports", func() error {
		probe := &mcs.ServiceImport{
			ObjectMeta: metav1.ObjectMeta{Name: "probe"},
			Spec:       mcs.ServiceImportSpec{Type: mcs.Headless, Ports: []mcs.ServicePort{}},
		}
		_, err := rig.MCS(w.west.Cluster).ServiceImports(w.ns).Create(t.Context(), probe, rig.DryRun)
		return err
	})
	w.serve(w.west, "web", "10.1.0.1")
	w.export(w.west, "web", mcs.ServiceExportSpec{})
	daemon := w.install(w.west).start()
	lab.Eventually(t, w.hasState(daemon, "web", plan.StateDegraded, rig.Problem("Rejected", rig.Denial)))
	lift()
	lab.EventuallyWithin(t, time.Minute, w.imports(w.west, "web", "ClusterSetIP http:80 from west"))
	lab.Eventually(t, w.hasState(daemon, "web", plan.StateSynced))
}
