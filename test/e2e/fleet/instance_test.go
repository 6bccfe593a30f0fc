package fleet

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// helmArgs returns what follows helm's command for a release in north that mirrors the Services with a
// label of the instance's name.
func helmArgs(release, namespace, instance string, args ...string) []string {
	return append([]string{
		release, "manifests/chart", "--kube-context=north", "-n", namespace,
		"--set=replicaCount=1,instance=" + instance + ",extraArgs.mirror-selector=" + instance,
	}, args...)
}

// installFirst returns a new instance's name, and the namespace of its first release, which leads.
func (f fleet) installFirst() (instance, namespace string) {
	instance, namespace = lab.UniqueName("instance"), lab.NewNamespace(f.cluster("north"))
	f.helm("north", append([]string{"install"}, helmArgs(namespace, namespace, instance)...)...)
	f.leader("north", namespace)
	// A creation time has whole seconds, so a Lease of the same second would not be the younger one.
	led := time.Now().Unix()
	lab.Eventually(f.t, func() error {
		if time.Now().Unix() == led {
			return errors.New("the second in which the first release began to lead has not ended")
		}
		return nil
	})
	return instance, namespace
}

func testHelmRefusesASecondReleaseOfAnInstance(f fleet) {
	instance, first := f.installFirst()
	for _, second := range [][]string{
		helmArgs("second", lab.NewNamespace(f.cluster("north")), instance),
		helmArgs("second", first, instance, "--set=namespaced=true"),
	} {
		lab.Expect(f.t, rig.Helm(f.t, f.kubeconfig, append([]string{"install"}, second...)...), 1,
			"svcbridge-instance-"+instance)
	}
}

// Argo CD and kustomize apply objects without asking whose they are.
func testASecondDaemonOfAnInstanceIsRefused(f fleet) {
	t, north := f.t, f.cluster("north")
	instance, first := f.installFirst()
	second := lab.NewNamespace(north)
	north.ApplyYAML(lab.Expect(t,
		rig.Helm(t, "", append([]string{"template"}, helmArgs(second, second, instance)...)...), 0).Stdout)
	var refused *lab.Daemon
	lab.Eventually(t, func() error {
		for _, refused = range f.kubelets["north"].Daemons(second) {
			select {
			case <-refused.Done():
				return nil
			default:
			}
		}
		return errors.New("the second daemon has not ended")
	})
	lease := first + "/svcbridge-" + instance
	lab.Expect(t, lab.Result{Code: lab.Must(refused.Wait(t.Context()))(t), Stderr: refused.Logs()}, 1, lease)
	f.leader("north", first)

	check := func(namespace string) lab.Result {
		return f.svcbridge("check", "--context=north", "-n", namespace, "--deployment", namespace+"-svcbridge")
	}
	lab.Expect(t, check(second), 1, lease)
	lab.Expect(t, check(first), 0, second+"/svcbridge-"+instance)
}

// An uninstall takes the daemon's role away before its pod has ended, so the Lease stays until it expires.
func testAReleaseMovesToAnotherNamespace(f fleet) {
	north := f.cluster("north")
	instance, old := f.installFirst()
	next := lab.NewNamespace(north)
	f.helm("north", "uninstall", old, "-n", old)
	f.helm("north", append([]string{"install"}, helmArgs(next, next, instance)...)...)
	lab.Eventually(f.t, func() error {
		for _, d := range f.kubelets["north"].Daemons(next) {
			select {
			case <-d.Done():
				north.Kubectl("delete", "pods", "--all", "-n", next) // The lab's kubelet restarts no container.
				return fmt.Errorf("the daemon has ended:\n%s", d.Logs())
			default:
				// A daemon that will be refused holds its Lease for a moment, but starts no worker.
				if status, err := rig.Status(f.t.Context(), d); err == nil && status.Leader {
					return nil
				}
			}
		}
		return errors.New("there is no leader")
	})
}

// A namespaced release can't see the other's Lease, so the other has to keep out.
func testANamespacedReleaseOfAnInstanceStaysApart(f fleet) {
	t, north, east := f.t, f.cluster("north"), f.cluster("east")
	instance, wide := f.installFirst()
	confined := lab.NewNamespace(north)
	f.helm("north", append([]string{"install"}, helmArgs(confined, confined, instance, "--set=namespaced=true")...)...)
	for _, namespace := range []string{wide, confined} {
		lab.Expect(t, installation{f, "north", instance, namespace}.run("link"), 0)
	}
	d := &lab.TestDaemon{Daemon: f.leader("north", wide)}
	lab.Eventually(t, func() error {
		status, err := rig.Status(t.Context(), d.Daemon)
		if err == nil && !slices.ContainsFunc(status.Sources, func(source report.SourceStatus) bool {
			return len(source.Problems) == 1 && source.Problems[0].Reason == "InstanceInUse"
		}) {
			return fmt.Errorf("the sources are %+v", status.Sources)
		}
		return err
	})

	shop := lab.NewNamespace(north, east)
	web := east.CreateService(shop, "web", lab.WithLabel(instance, "true"))
	flat := meta.FlatName("east", shop, "web")
	lab.Eventually(t, north.HasService(confined, flat))
	before := north.Service(confined, flat).UID
	for _, address := range []string{"10.2.3.1", "10.2.3.2"} {
		east.SetAddresses(web, address)
		lab.Eventually(t, north.HasAddresses(shop, "web-east", address))
		lab.Eventually(t, north.HasAddresses(confined, flat, address))
	}
	lab.Eventually(t, rig.HasProblem(d, "east/"+shop+"/web", "InstanceInUse"))
	if north.Service(confined, flat).UID != before {
		t.Error("the namespaced release's mirror was deleted")
	}
}
